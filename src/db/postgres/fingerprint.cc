#include "db/postgres/fingerprint.h"

#include "base/text.h"

namespace keysieve::postgres {
namespace {

// A query's start that defines `types`: those that `first` selects, and all within them, through
// domains, arrays, composite types and ranges. Built-in types have ids below 16384.
std::string WithTypes(std::string_view first) {
  return Cat("WITH RECURSIVE types(oid) AS (", first, R"sql( UNION
    SELECT unnest((SELECT ARRAY[typbasetype, typelem]
        || ARRAY(SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0)
        || ARRAY(SELECT rngsubtype FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid))
      FROM pg_type t WHERE t.oid = types.oid))
    FROM types WHERE oid >= 16384))sql");
}

// Over the rows of `types`: the versions of enums' labels, and of composite types' attributes.
constexpr std::string_view kVersionOfTypes = R"sql(
  SELECT concat_ws(' ',
    sum((SELECT sum(xmin::text::int8) FROM pg_enum WHERE enumtypid = types.oid)),
    sum((SELECT sum(xmin::text::int8) FROM pg_attribute WHERE attnum > 0
      AND attrelid = (SELECT typrelid FROM pg_type WHERE oid = types.oid)))) FROM )sql";

}  // namespace

// Each part is a subquery by a key, so that no plan can read a whole catalog. Citus makes a table
// depend on its extension when it takes it over. The names of the tables above a partition decide
// whether it is a shard, and a publication's exception for one of them holds for it too.
std::string FingerprintOf(std::string_view name) {
  constexpr const char* kParts = R"sql(
    SELECT concat_ws(';',
      (SELECT string_agg(concat_ws(' ', tree.oid,
          (SELECT concat_ws(' ', xmin, relfilenode, relpersistence) FROM pg_class
            WHERE oid = tree.oid),
          (SELECT sum(oid::int8) FROM pg_publication_rel WHERE prrelid = tree.oid)),
        ',' ORDER BY tree.oid) FROM tree),
      (SELECT string_agg(concat_ws(' ', relid,
          (SELECT sum(oid::int8) FROM pg_publication_rel WHERE prrelid = relid)), ',')
        FROM pg_partition_ancestors(c.oid)),
      (SELECT sum(xmin::text::int8) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0),
      (SELECT sum(refobjid::int8) FROM pg_depend WHERE classid = 'pg_class'::regclass
        AND objid = c.oid AND refclassid = 'pg_extension'::regclass),
      (SELECT sum(oid::int8) FROM pg_publication_namespace WHERE pnnspid = c.relnamespace),
      (SELECT concat_ws(' ', oid, xmin) FROM pg_publication WHERE pubname = 'keysieve'),)sql";
  return Cat("(", WithTree(name), kParts, " (",
             WithTypes("SELECT atttypid FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0"),
             kVersionOfTypes, "types)) FROM pg_class c WHERE c.oid = to_regclass(", name, "))");
}

Status DescribeTypes(Connection& connection, std::span<const std::string> types, Table& table) {
  constexpr const char* kMutable =
      " SELECT oid FROM types WHERE (SELECT typtype IN ('e', 'c') FROM pg_type t"
      " WHERE t.oid = types.oid)";
  KS_ASSIGN(const Rows rows,
            connection.Select(WithTypes("SELECT unnest($1::oid[])") + kMutable, {ArrayOf(types)}));
  for (const auto& row : rows) table.mutable_types.insert(row[0]);
  return {};
}

std::string StampOfTypes(const std::set<std::string>& types) {
  if (types.empty()) return "''";
  return Cat("(", kVersionOfTypes, "unnest(",
             Literal(ArrayOf(std::vector(types.begin(), types.end()))), "::oid[]) types(oid))");
}

}  // namespace keysieve::postgres
