#include "db/postgres/harm.h"

#include "base/text.h"

namespace keysieve::postgres {

// As the server's CheckCmdReplicaIdentity(). The column pubgencols is new in PostgreSQL 18.
Result<std::vector<Harm>> FindHarms(Connection& connection) {
  constexpr const char* kHarms = R"sql(
    SELECT * FROM (
      SELECT format('%I.%I', schemaname, tablename) AS name,
        CASE WHEN identity.columns IS NULL THEN 'it has no replica identity'
          WHEN NOT identity.columns @> ARRAY(
              SELECT (regexp_matches(prqual::text, ':varattno (\d+)', 'g'))[1]::int2)
            THEN 'its row filter uses a column outside its replica identity'
          WHEN prattrs IS NOT NULL AND (relreplident = 'f' OR NOT prattrs::int2[] @> identity.columns)
            THEN 'its column list does not cover its replica identity'
          WHEN prattrs IS NULL AND to_jsonb(p) ? 'pubgencols' AND EXISTS (SELECT FROM pg_attribute
              WHERE attrelid = c.oid AND attnum = ANY (identity.columns)
              AND attgenerated <> '' AND attgenerated::text <> to_jsonb(p) ->> 'pubgencols')
            THEN 'its replica identity has a generated column' END AS cause,
        identity.columns IS NULL AND NOT to_jsonb(p) ? 'pubgencols' AND NOT EXISTS (
          SELECT FROM pg_publication_rel WHERE prrelid = c.oid AND prattrs IS NOT NULL),
        relreplident = 'f' AND EXISTS (SELECT FROM pg_index
          WHERE indrelid = c.oid AND indisprimary AND indimmediate AND NOT EXISTS (
            SELECT FROM pg_attribute
            WHERE attrelid = c.oid AND attnum = ANY (indkey) AND attgenerated <> '')),
        (SELECT format('%s.%I', relnamespace::regnamespace, relname)
          FROM pg_publication_rel JOIN pg_class listed ON listed.oid = prrelid
          WHERE prpubid = p.oid AND prrelid = ANY (
            c.oid || ARRAY(SELECT relid::oid FROM pg_partition_ancestors(c.oid))) LIMIT 1)
      FROM pg_publication p JOIN pg_publication_tables USING (pubname)
      JOIN pg_namespace n ON nspname = schemaname
      JOIN pg_class c ON relnamespace = n.oid AND relname = tablename AND relkind = 'r'
      LEFT JOIN pg_publication_rel ON prpubid = p.oid AND prrelid = c.oid,
      LATERAL (SELECT CASE WHEN relreplident = 'f' THEN ARRAY(SELECT attnum FROM pg_attribute
          WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped)
        ELSE (SELECT (indkey::int2[])[:indnkeyatts - 1] FROM pg_index
          WHERE indrelid = c.oid AND indimmediate AND indisvalid
          AND (relreplident = 'd' AND indisprimary OR relreplident = 'i' AND indisreplident))
        END OFFSET 0) identity(columns)
      WHERE pubname = 'keysieve' AND (pubupdate OR pubdelete)) tables
    WHERE cause IS NOT NULL ORDER BY name)sql";
  KS_ASSIGN(const Rows rows, connection.Select(kHarms));
  std::vector<Harm> harms;
  for (const auto& row : rows) {
    Harm& harm = harms.emplace_back(Harm{.table = row[0], .cause = row[1]});
    if (!row[4].empty())
      harm.withdrawal = Cat("ALTER PUBLICATION keysieve DROP TABLE ", row[4], ";");
    if (row[2] == "t" || row[3] == "t") {
      harm.fix =
          Cat("ALTER TABLE ", row[0], " REPLICA IDENTITY ", row[2] == "t" ? "FULL;" : "DEFAULT;");
    } else {
      harm.fix = row[4].empty() ? "DROP PUBLICATION keysieve;" : harm.withdrawal;
    }
  }
  return harms;
}

Status CheckHarms(Connection& connection, Findings& findings) {
  KS_ASSIGN(const auto harms, FindHarms(connection));
  for (const Harm& harm : harms) {
    findings.Warn(Cat("the publication keysieve makes UPDATE and DELETE fail on ", harm.table,
                      ", as ", harm.cause, "; run: ", harm.fix));
  }
  constexpr const char* kIsOpenEnded = R"sql(
    SELECT 1 FROM pg_publication p WHERE pubname = 'keysieve'
      AND (puballtables OR EXISTS (SELECT FROM pg_publication_namespace WHERE pnpubid = p.oid)))sql";
  KS_ASSIGN(const Rows open_ended, connection.Select(kIsOpenEnded));
  if (!open_ended.empty()) {
    findings.Warn(
        "the publication keysieve takes in new tables, so one without a primary key will refuse "
        "UPDATE and DELETE; drop the publication, and publish the guarded tables by name");
  }
  constexpr const char* kBetterOwner = R"sql(
    SELECT min(relowner::regrole::text) FROM pg_publication p
    JOIN pg_publication_rel ON prpubid = p.oid JOIN pg_class c ON c.oid = prrelid
    WHERE pubname = 'keysieve' AND has_database_privilege(relowner, current_database(), 'CREATE')
    HAVING NOT bool_or(pg_has_role(relowner, pubowner, 'USAGE')))sql";
  KS_ASSIGN(const Rows owners, connection.Select(kBetterOwner));
  for (const auto& owner : owners) {
    findings.Warn(Cat(owner[0], " cannot restore a dump with --clean, as it may not drop the ",
                      "publication; run: ALTER PUBLICATION keysieve OWNER TO ", owner[0], ";"));
  }
  return {};
}

}  // namespace keysieve::postgres
