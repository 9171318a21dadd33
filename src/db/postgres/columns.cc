#include "db/postgres/columns.h"

#include "base/text.h"

namespace keysieve::postgres {

Result<std::vector<ColumnInfo>> ReadColumns(Connection& connection, const std::string& table) {
  // OFFSET 0 keeps the planner from reading all of a catalog for a join.
  constexpr const char* kColumns = R"sql(
    SELECT attname,
      CASE WHEN base.typnamespace <> 'pg_catalog'::regnamespace AND base.typname <> 'citext'
        THEN base.typnamespace::regnamespace || '.' ELSE '' END || base.typname,
      format_type(base.oid, -1), collisdeterministic,
      attgenerated <> '', NOT attnotnull, base.typtype = 'e' AND base.oid = atttypid,
      has_column_privilege(attrelid, attnum, 'SELECT'), base.typnamespace::regnamespace,
      atttypid, attcollation, encode(convert_to(attname, getdatabaseencoding()), 'hex'),
      (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = attrelid AND adnum = attnum),
      base.oid
    FROM pg_attribute CROSS JOIN LATERAL (SELECT * FROM pg_type WHERE oid = (
      WITH RECURSIVE types(oid, depth) AS (SELECT atttypid, 0 UNION ALL
        SELECT (SELECT typbasetype FROM pg_type WHERE oid = types.oid), depth + 1
        FROM types WHERE oid <> 0)
      SELECT oid FROM types WHERE oid <> 0 ORDER BY depth DESC LIMIT 1) OFFSET 0) base
    LEFT JOIN LATERAL (SELECT * FROM pg_collation WHERE oid = attcollation OFFSET 0) c ON true
    WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum)sql";
  KS_ASSIGN(const Rows rows, connection.Select(kColumns, {table}));
  std::vector<ColumnInfo> columns;
  for (const auto& row : rows) {
    columns.push_back({row[0], row[1], row[2], row[3] != "f", row[4] == "t", row[5] == "t",
                       row[6] == "t", row[7] == "t", row[8], row[9], row[10],
                       FromHex(row[11]).value_or(""), row[12], row[13]});
  }
  return columns;
}

}  // namespace keysieve::postgres
