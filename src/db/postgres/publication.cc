#include "db/postgres/publication.h"

#include "base/text.h"

namespace keysieve::postgres {
namespace {

// A row for each table and each schema in the publication, or one for all tables.
constexpr std::string_view kMarks = R"sql(
  SELECT concat_ws(' ', p.oid, p.xmin, part.oid) FROM pg_publication p LEFT JOIN (
      SELECT oid, prpubid, prrelid, NULL::oid FROM pg_publication_rel UNION ALL
      SELECT oid, pnpubid, NULL, pnnspid FROM pg_publication_namespace
    ) part(oid, publication, relation, namespace) ON publication = p.oid
  WHERE pubname = 'keysieve')sql";

Result<std::set<std::string>> Marks(Connection& connection, std::string_view condition,
                                    const Parameters& parameters) {
  KS_ASSIGN(const Rows rows, connection.Select(Cat(kMarks, condition), parameters));
  std::set<std::string> marks;
  for (const auto& row : rows) marks.insert(row[0]);
  return marks;
}

}  // namespace

Result<std::string> StatementToPublish(Connection& connection, const Table& table) {
  constexpr const char* kFacts = R"sql(
    SELECT p.oid IS NOT NULL,
      pubinsert AND pubupdate AND pubdelete AND pubtruncate AND NOT pubviaroot
        AND NOT EXISTS (SELECT FROM pg_publication_rel JOIN tree ON prrelid = tree.oid
          WHERE prpubid = p.oid AND (prqual IS NOT NULL OR prattrs IS NOT NULL)),
      puballtables OR EXISTS (SELECT FROM pg_publication_rel
        WHERE prpubid = p.oid AND prrelid = c.oid)
        OR EXISTS (SELECT FROM pg_publication_namespace
          WHERE pnpubid = p.oid AND pnnspid = relnamespace),
      pg_has_role(relowner, 'USAGE') AND coalesce(pg_has_role(pubowner, 'USAGE'),
        has_database_privilege(current_database(), 'CREATE'))
    FROM pg_class c LEFT JOIN pg_publication p ON pubname = 'keysieve'
    WHERE c.oid = to_regclass($1))sql";
  KS_ASSIGN(const auto facts, connection.SelectOne(WithTree("$1") + kFacts, {table.name}));
  const bool exists = facts[0] == "t";
  if (exists && facts[1] != "t") {
    return Error{
        "the publication keysieve leaves changes out, or publishes via the partition root; run: "
        "DROP PUBLICATION keysieve;"};
  }
  if (facts[2] == "t") return "";
  std::string statement =
      Cat(exists ? "ALTER PUBLICATION keysieve ADD" : "CREATE PUBLICATION keysieve FOR", " TABLE ",
          table.name, ";");
  if (facts[3] == "t") return statement;
  if (table.spec.is_shard) {
    return Error{
        "this role may not publish the shards; have a superuser run, with their schema: CREATE "
        "PUBLICATION keysieve FOR TABLES IN SCHEMA public; or, if it exists: ALTER PUBLICATION "
        "keysieve ADD TABLES IN SCHEMA public;"};
  }
  // Each table's advice must work whichever is run first.
  const char* create =
      "DO $$BEGIN CREATE PUBLICATION keysieve; EXCEPTION WHEN duplicate_object THEN END$$; ";
  return Error{Cat("this role may not publish ", table.name, "; have its owner run: ",
                   exists ? "" : create, "ALTER PUBLICATION keysieve ADD TABLE ", table.name, ";")};
}

Result<std::set<std::string>> PublishedAs(Connection& connection, const std::string& table) {
  constexpr const char* kCovers = R"sql(
    AND (puballtables OR relation = to_regclass($1)
      OR namespace = (SELECT relnamespace FROM pg_class WHERE oid = to_regclass($1))))sql";
  return Marks(connection, kCovers, {table});
}

Result<std::set<std::string>> AllPublished(Connection& connection) {
  return Marks(connection, "", {});
}

// Each part is a subquery by a key, so that no plan can read a whole catalog. Citus makes a table
// depend on its extension when it takes it over.
std::string FingerprintOf(std::string_view name) {
  constexpr const char* kParts = R"sql(
    SELECT concat_ws(';',
      (SELECT string_agg(concat_ws(' ', tree.oid,
          (SELECT concat_ws(' ', xmin, relfilenode, relpersistence) FROM pg_class
            WHERE oid = tree.oid),
          (SELECT sum(oid::int8) FROM pg_publication_rel WHERE prrelid = tree.oid)),
        ',' ORDER BY tree.oid) FROM tree),
      (SELECT sum(xmin::text::int8) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0),
      (SELECT sum((SELECT sum(hashtext(concat(oid, enumlabel))) FROM pg_enum
        WHERE enumtypid = atttypid)) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0),
      (SELECT sum(refobjid::int8) FROM pg_depend WHERE classid = 'pg_class'::regclass
        AND objid = c.oid AND refclassid = 'pg_extension'::regclass),
      (SELECT sum(oid::int8) FROM pg_publication_namespace WHERE pnnspid = c.relnamespace),
      (SELECT concat_ws(' ', oid, xmin) FROM pg_publication WHERE pubname = 'keysieve'))
    FROM pg_class c WHERE c.oid = )sql";
  return Cat("(", WithTree(name), kParts, "to_regclass(", name, "))");
}

}  // namespace keysieve::postgres
