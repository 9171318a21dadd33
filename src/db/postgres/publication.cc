#include "db/postgres/publication.h"

#include <thread>

#include "base/text.h"

namespace keysieve::postgres {
namespace {

using namespace std::chrono_literals;

// A row for each table and each schema in the publication, or one for all tables. Beside all
// tables, those that are listed are exceptions.
constexpr std::string_view kMarks = R"sql(
  SELECT concat_ws(' ', p.oid, p.xmin, CASE WHEN puballtables
    THEN (SELECT sum(oid::int8) FROM pg_publication_rel WHERE prpubid = p.oid)
    ELSE part.oid::int8 END)
  FROM pg_publication p LEFT JOIN (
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

// A dump has the publication, and only its owner can drop it for a restore. So it goes to the role
// that restores the tables, if `owner` names one.
void AddCreation(const std::string& owner, Unpublished& left) {
  left.sql = "CREATE PUBLICATION keysieve;";
  if (!owner.empty()) left.sql += Cat(" ALTER PUBLICATION keysieve OWNER TO ", owner, ";");
  left.advice.push_back("the publication keysieve does not exist; have a superuser run: " +
                        left.sql);
}

// A publication of all tables, or of a schema's, may have exceptions. From PostgreSQL 16, the
// server's list waits for a lock on any of them.
Result<bool> HasWholeTree(Connection& connection, const Table& table, bool may_have_exceptions) {
  constexpr const char* kLeftOut = R"sql(
    SELECT nspname, relname FROM tree JOIN pg_class c USING (oid)
    JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind = 'r'
    EXCEPT SELECT schemaname, tablename FROM pg_publication_tables WHERE pubname = 'keysieve')sql";
  const Result<Rows> left_out = connection.Select(WithTree("$1") + kLeftOut, {table.name});
  if (left_out.ok()) return left_out->empty();
  if (connection.error_code() != kLockTimeout) return left_out.error();
  if (may_have_exceptions) return TableIsLocked("a table in the publication of " + table.name);
  return true;
}

}  // namespace

Result<Unpublished> FindUnpublished(Connection& connection, const Table& table) {
  constexpr const char* kFacts = R"sql(
    SELECT p.oid IS NOT NULL,
      pubinsert AND pubupdate AND pubdelete AND pubtruncate AND NOT pubviaroot
        AND NOT EXISTS (SELECT FROM pg_publication_rel WHERE prrelid = ANY (ARRAY(TABLE tree))
          AND prpubid = p.oid AND (prqual IS NOT NULL OR prattrs IS NOT NULL)),
      EXISTS (SELECT FROM pg_publication_rel WHERE prpubid = p.oid AND prrelid = c.oid),
      puballtables OR EXISTS (SELECT FROM pg_publication_namespace
        WHERE pnpubid = p.oid AND pnnspid = relnamespace),
      EXISTS (SELECT FROM pg_publication_rel WHERE prpubid = p.oid),
      pg_has_role(relowner, 'USAGE') AND coalesce(pg_has_role(pubowner, 'USAGE'),
        has_database_privilege(current_database(), 'CREATE')),
      CASE WHEN has_database_privilege(relowner, current_database(), 'CREATE')
        THEN relowner::regrole END
    FROM pg_class c LEFT JOIN pg_publication p ON pubname = 'keysieve'
    WHERE c.oid = to_regclass($1))sql";
  KS_ASSIGN(const auto facts, connection.SelectOne(WithTree("$1") + kFacts, {table.name}));
  const bool exists = facts[0] == "t";
  const bool listed = facts[2] == "t";
  const bool in_a_group = facts[3] == "t";
  bool whole = !exists || facts[1] == "t";
  if (whole && in_a_group) {
    KS_ASSIGN(whole, HasWholeTree(connection, table, facts[4] == "t"));
  }
  if (!whole) {
    return Error{Cat("the publication keysieve leaves changes of ", table.name,
                     " out, or publishes via the partition root; run: DROP PUBLICATION keysieve;")};
  }
  Unpublished left{.allowed = facts[5] == "t"};
  if (listed || in_a_group) return left;
  if (!exists) AddCreation(facts[6], left);
  const std::string add = Cat("ALTER PUBLICATION keysieve ADD TABLE ", table.name, ";");
  left.sql += Cat(exists ? "" : " ", add);
  // Then its UPDATEs go on working while a migration has dropped its primary key.
  std::vector<std::string> steps;
  steps.reserve(table.could_have_full_identity.size() + 1);
  for (const std::string& name : table.could_have_full_identity)
    steps.push_back(Cat("ALTER TABLE ", name, " REPLICA IDENTITY FULL;"));
  left.full_identity = Join(steps, " ");
  steps.push_back(add);
  left.advice.push_back(
      Cat(table.name, " is not published; have a superuser run: ", Join(steps, " ")));
  return left;
}

Result<Unpublished> FindUnpublished(Connection& connection) {
  constexpr const char* kFacts = R"sql(
    SELECT EXISTS (SELECT FROM pg_publication WHERE pubname = 'keysieve'),
      pg_has_role(datdba, 'USAGE'), datdba::regrole, has_database_privilege(oid, 'CREATE')
    FROM pg_database WHERE datname = current_database())sql";
  KS_ASSIGN(const auto facts, connection.SelectOne(kFacts));
  Unpublished left{.allowed = facts[3] == "t"};
  if (facts[0] != "t") AddCreation(facts[1] == "t" || !left.allowed ? facts[2] : "", left);
  return left;
}

Result<std::set<std::string>> PublishedAs(Connection& connection, const std::string& table) {
  constexpr const char* kCovers = R"sql(
    AND (puballtables OR relation = (SELECT to_regclass($1))
      OR namespace = (SELECT relnamespace FROM pg_class WHERE oid = to_regclass($1))))sql";
  return Marks(connection, kCovers, {table});
}

Result<std::set<std::string>> AllPublished(Connection& connection) {
  return Marks(connection, "", {});
}

Status DropPublication(Connection& connection, const std::function<void(const std::string&)>& ran) {
  constexpr const char* kFacts = R"sql(
    SELECT (SELECT string_agg(slot_name, ', ') FROM pg_replication_slots
        WHERE temporary AND slot_name LIKE 'keysieve\_%' AND database = current_database()),
      (SELECT pg_has_role(pubowner, 'USAGE') FROM pg_publication WHERE pubname = 'keysieve'))sql";
  KS_ASSIGN(auto facts, connection.SelectOne(kFacts));
  for (int tries = 0; !facts[0].empty() && tries < 20; ++tries) {  // It may just have stopped.
    std::this_thread::sleep_for(50ms);
    KS_ASSIGN(facts, connection.SelectOne(kFacts));
  }
  if (!facts[0].empty()) {
    return Error{Cat("a keysieve node still streams from this database, through the slot ",
                     facts[0], "; stop every node first")};
  }
  if (facts[1].empty()) return {};
  const std::string drop = "DROP PUBLICATION keysieve;";
  if (facts[1] != "t")
    return Error{"this role may not drop the publication; have its owner run: " + drop};
  KS_TRY(connection.Select(drop));
  ran(drop);
  return {};
}

}  // namespace keysieve::postgres
