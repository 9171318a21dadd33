#include "db/postgres/publication.h"

#include "base/text.h"
#include "db/postgres/table.h"

namespace keysieve::postgres {
namespace {

constexpr std::string_view kMarks =
    "SELECT concat_ws(' ', p.oid, p.xmin, r.oid) FROM pg_publication p"
    " LEFT JOIN pg_publication_rel r ON prpubid = p.oid WHERE pubname = 'keysieve'";

}  // namespace

Result<std::string> StatementToPublish(Connection& connection, const std::string& table) {
  constexpr const char* kFacts = R"sql(
    SELECT p.oid IS NOT NULL,
      pubinsert AND pubupdate AND pubdelete AND pubtruncate AND NOT pubviaroot
        AND NOT EXISTS (SELECT FROM pg_publication_rel JOIN tree ON prrelid = tree.oid
          WHERE prpubid = p.oid AND (prqual IS NOT NULL OR prattrs IS NOT NULL)),
      puballtables OR EXISTS (SELECT FROM pg_publication_rel
        WHERE prpubid = p.oid AND prrelid = c.oid),
      pg_has_role(relowner, 'USAGE') AND coalesce(pg_has_role(pubowner, 'USAGE'),
        has_database_privilege(current_database(), 'CREATE'))
    FROM pg_class c LEFT JOIN pg_publication p ON pubname = 'keysieve'
    WHERE c.oid = to_regclass($1))sql";
  KS_ASSIGN(const auto facts, connection.SelectOne(WithTree("$1") + kFacts, {table}));
  const bool exists = facts[0] == "t";
  if (exists && facts[1] != "t") {
    return Error{
        "the publication keysieve leaves changes out, or publishes via the partition root; run: "
        "DROP PUBLICATION keysieve;"};
  }
  if (facts[2] == "t") return "";
  std::string statement =
      Cat(exists ? "ALTER PUBLICATION keysieve ADD" : "CREATE PUBLICATION keysieve FOR", " TABLE ",
          table, ";");
  if (facts[3] == "t") return statement;
  // Each table's advice must work whichever is run first.
  const char* create =
      "DO $$BEGIN CREATE PUBLICATION keysieve; EXCEPTION WHEN duplicate_object THEN END$$; ";
  return Error{Cat("this role may not publish ", table, "; have its owner run: ",
                   exists ? "" : create, "ALTER PUBLICATION keysieve ADD TABLE ", table, ";")};
}

Result<std::string> PublishedAs(Connection& connection, const std::string& table) {
  const std::string sql = Cat(kMarks, " AND (puballtables OR prrelid = to_regclass($1))");
  KS_ASSIGN(const auto row, connection.SelectOne(sql, {table}));
  return row[0];
}

Result<std::set<std::string>> AllPublished(Connection& connection) {
  KS_ASSIGN(const Rows rows, connection.Select(std::string(kMarks)));
  std::set<std::string> marks;
  for (const auto& row : rows) marks.insert(row[0]);
  return marks;
}

// Each part is a subquery by a key, so that no plan can read a whole catalog.
std::string FingerprintOf(std::string_view name) {
  return Cat(
      "concat((", WithTree(name),
      " SELECT string_agg(concat_ws(' ', tree.oid,"
      "  (SELECT concat_ws(' ', xmin, relfilenode, relpersistence) FROM pg_class WHERE oid = "
      "tree.oid),"
      "  (SELECT sum(oid::int8) FROM pg_publication_rel WHERE prrelid = tree.oid)), ',' ORDER BY "
      "tree.oid) FROM tree),"
      " ' ', (SELECT sum(xmin::text::int8) FROM pg_attribute WHERE attrelid = to_regclass(",
      name,
      ") AND attnum > 0),"
      " ' ', (SELECT concat_ws(' ', oid, xmin) FROM pg_publication WHERE pubname = 'keysieve'))");
}

}  // namespace keysieve::postgres
