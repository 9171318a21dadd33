#include "db/postgres/table.h"

#include <algorithm>

#include "base/text.h"
#include "db/postgres/key_index.h"
#include "db/postgres/relations.h"
#include "db/sql_source.h"
#include "key/text_rule.h"

namespace keysieve::postgres {
namespace {

struct ColumnInfo {
  bool IsAnyOf(std::initializer_list<std::string_view> types) const {
    return std::ranges::count(types, type) > 0;
  }

  std::string name;
  std::string type;  // Behind all domains. With its schema, unless it is built in or citext.
  std::string full_type;
  bool deterministic;
  bool generated;
  bool unique;
  bool primary;
  bool readable;
  std::string type_schema;  // Quoted.
  std::string own_type_id;
  std::string collation_id;
  std::string stored_name;  // In the server's encoding.
};

// As it is written, or else in lower case, as SQL would take it. The server cuts long names short.
Result<std::string> FindTable(Connection& connection, const std::string& wanted) {
  const size_t dot = wanted.find('.');
  std::string quoted = Quote(wanted.substr(0, dot), '"');
  if (dot != std::string::npos) quoted += "." + Quote(wanted.substr(dot + 1), '"');
  constexpr const char* kTable = R"sql(
    SELECT format('%s.%I', relnamespace::regnamespace, relname), relkind FROM pg_class
    WHERE oid = coalesce(to_regclass($1), to_regclass($2), to_regclass($3)))sql";
  KS_ASSIGN(const Rows rows,
            connection.Select(kTable, {quoted, Lower(quoted), Quote(wanted, '"')}));
  if (rows.empty()) {
    return Error{Cat("the database has no table ", Quote(wanted, '"'),
                     "; outside the search path, write SCHEMA.NAME")};
  }
  if (rows[0][1] != "r" && rows[0][1] != "p")
    return Error{rows[0][0] + " is a view or a foreign table; guard a table"};
  return rows[0][0];
}

Result<std::vector<ColumnInfo>> ReadColumns(Connection& connection, const std::string& table) {
  constexpr const char* kColumns = R"sql(
    SELECT attname,
      CASE WHEN base.typnamespace <> 'pg_catalog'::regnamespace AND base.typname <> 'citext'
        THEN base.typnamespace::regnamespace || '.' ELSE '' END || base.typname,
      format_type(base.oid, -1), collisdeterministic,
      attgenerated <> '', i.is_primary IS NOT NULL, i.is_primary,
      has_column_privilege(attrelid, attnum, 'SELECT'), base.typnamespace::regnamespace,
      atttypid, attcollation, encode(convert_to(attname, getdatabaseencoding()), 'hex')
    FROM pg_attribute JOIN pg_type base ON base.oid = (
      WITH RECURSIVE types(oid, depth) AS (SELECT atttypid, 0 UNION ALL
        SELECT (SELECT typbasetype FROM pg_type WHERE oid = types.oid), depth + 1
        FROM types WHERE oid <> 0)
      SELECT oid FROM types WHERE oid <> 0 ORDER BY depth DESC LIMIT 1)
    LEFT JOIN pg_collation c ON c.oid = attcollation,
    LATERAL (SELECT bool_or(indisprimary) AS is_primary FROM pg_index WHERE indrelid = attrelid
      AND indisunique AND indisvalid AND indnkeyatts = 1 AND indkey[0] = attnum
      AND indpred IS NULL) i
    WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum)sql";
  KS_ASSIGN(const Rows rows, connection.Select(kColumns, {table}));
  std::vector<ColumnInfo> columns;
  for (const auto& row : rows) {
    columns.push_back({row[0], row[1], row[2], row[3] != "f", row[4] == "t", row[5] == "t",
                       row[6] == "t", row[7] == "t", row[8], row[9], row[10],
                       FromHex(row[11]).value_or("")});
  }
  return columns;
}

Status DescribeKey(const ColumnInfo& column, const std::string& encoding, Table& table) {
  table.key = column.name;
  table.key_expression = "t." + Quote(column.name, '"');
  table.stored_key_name = column.stored_name;
  table.key_signature = Cat("pg_typeof(", table.key_expression, ")::oid");
  table.described_signature = column.own_type_id;
  if (column.collation_id != "0") {
    table.key_signature +=
        Cat(" || ' ' || pg_collation_for(", table.key_expression, ")::regcollation::oid");
    table.described_signature += " " + column.collation_id;
  }
  table.key_type = column.type == "varchar" ? "text" : column.full_type;
  // Off the search path, a plain = would compare it as text.
  if (column.type == "citext") table.equals = Cat("OPERATOR(", column.type_schema, ".=)");
  const std::string full_name = Cat(table.name, ".", column.name);
  if (column.IsAnyOf({"int2", "int4", "int8"})) {
    table.key_type = "int8";
  } else if (column.IsAnyOf({"uuid", "bytea"})) {
    table.codec = KeyCodec(column.type == "uuid" ? KeyType::kUuid : KeyType::kBinary);
  } else if (!column.IsAnyOf({"text", "varchar", "bpchar", "citext"})) {
    return Error{Cat("column ", full_name, " has type ", column.type,
                     "; a key must be an integer, text, varchar, char, citext, uuid or bytea")};
  } else if (encoding != "UTF8" && encoding != "SQL_ASCII") {
    return Error{
        Cat("the database's encoding is ", encoding, "; a text key needs UTF8 or SQL_ASCII")};
  } else if (column.type == "citext" || !column.deterministic) {
    table.codec = KeyCodec(TextRule{.order = TextRule::Order::kUnknown});
    table.bypass_reason =
        Cat(full_name, column.deterministic ? " is citext" : " has a nondeterministic collation",
            ", whose comparison cannot be reproduced soundly, so every absent key is read");
  } else {
    table.codec = KeyCodec(TextRule{.order = column.type == "bpchar" ? TextRule::Order::kUnpadded
                                                                     : TextRule::Order::kBytes});
  }
  return {};
}

Column ServedAs(const ColumnInfo& column) {
  const std::string name = "t." + Quote(column.name, '"');
  if (column.type == "bool") return {column.name, name + "::text", ValueKind::kJson};
  if (column.IsAnyOf({"int2", "int4", "int8", "float4", "float8"}))
    return {column.name, name, ValueKind::kNumber};
  if (column.IsAnyOf({"json", "jsonb"})) return {column.name, name, ValueKind::kJson};
  return {column.name, name, column.type == "bytea" ? ValueKind::kBinary : ValueKind::kText};
}

// At least the bytes that the value is served in, if those are many. Empty for a type that is
// always small. Only a compressed value that could be too large is unpacked to tell: LZ4 packs 255
// to 1.
std::string SizeOf(const ColumnInfo& column) {
  const std::string name = "t." + Quote(column.name, '"');
  if (column.IsAnyOf({"text", "varchar"})) return Cat("octet_length(", name, "::text)");
  if (column.type == "bytea") return Cat("octet_length(", name, ")");
  if (column.IsAnyOf({"bool", "int2", "int4", "int8", "float4", "float8", "numeric", "uuid", "date",
                      "time", "timetz", "timestamp", "timestamptz", "interval"})) {
    return "";
  }
  const std::string stored = Cat("pg_column_size(", name, ")");
  return Cat("CASE WHEN ", stored, " BETWEEN 65536 AND ", kMaxServedRowBytes,
             " AND pg_column_compression(", name, ") IS NOT NULL THEN octet_length(", name,
             "::text) ELSE ", stored, " END");
}

// With its columns' names cut short as the server cuts them.
Result<TableSpec> WithStoredNames(Connection& connection, TableSpec spec) {
  const auto cut = [&connection](std::string& name) -> Status {
    if (name.size() < 32) return {};
    KS_ASSIGN(const auto row, connection.SelectOne("SELECT $1::text::name", {name}));
    name = row[0];
    return {};
  };
  KS_TRY(cut(spec.key));
  for (std::string& name : spec.columns) KS_TRY(cut(name));
  return spec;
}

}  // namespace

std::string WithTree(std::string_view name) {
  return Cat("WITH RECURSIVE tree(oid) AS (SELECT to_regclass(", name,
             ")::oid UNION ALL SELECT unnest(ARRAY(SELECT inhrelid FROM pg_inherits WHERE "
             "inhparent = tree.oid)) FROM tree)");
}

Result<TableOutline> OutlineTable(Connection& connection, const std::string& table) {
  KS_ASSIGN(const std::string name, FindTable(connection, table));
  KS_ASSIGN(const auto columns, ReadColumns(connection, name));
  TableOutline outline;
  for (const ColumnInfo& column : columns) {
    outline.columns.push_back(column.name);
    if (column.primary || (column.unique && outline.key.empty())) outline.key = column.name;
  }
  return outline;
}

Result<Table> DescribeTable(Connection& connection, const TableSpec& spec) {
  Table table;
  table.spec = spec;
  table.server = connection.identity();
  KS_ASSIGN(table.name, FindTable(connection, spec.table));
  table.origin = Cat(table.name, " on ", table.server);
  table.from = table.name + " t";
  KS_ASSIGN(const auto columns, ReadColumns(connection, table.name));
  constexpr const char* kFacts =
      "SELECT current_setting('server_encoding'), row_security_active($1), "
      "quote_ident(current_user)";
  KS_ASSIGN(const auto facts, connection.SelectOne(kFacts, {table.name}));
  std::vector<std::string> names(columns.size());
  std::ranges::transform(columns, names.begin(), &ColumnInfo::name);
  KS_ASSIGN(const TableSpec wanted, WithStoredNames(connection, spec));
  KS_ASSIGN(const ChosenColumns chosen, ChooseColumns(names, wanted, spec.table));
  const ColumnInfo& key = columns[chosen.key];
  KS_TRY(DescribeKey(key, facts[0], table));
  if (!key.unique) {
    return NoUniqueIndex(table.name.substr(table.name.find('.') + 1), table.key, table.name, '"');
  }
  KS_TRY(MatchKeyIndex(connection, key.type == "varchar" ? "text" : key.full_type, table));
  bool readable = key.readable;
  for (const size_t position : chosen.served) {
    table.served.push_back(ServedAs(columns[position]));
    table.sizes.push_back(SizeOf(columns[position]));
    readable &= columns[position].readable;
  }
  if (!readable) {
    return Error{Cat("this role may not read ", table.name, "; allow it with: GRANT SELECT ON ",
                     table.name, " TO ", facts[2], ";")};
  }
  if (facts[1] == "t") {
    return Error{Cat("row-level security would hide rows of ", table.name, "; run: ALTER ROLE ",
                     facts[2], " BYPASSRLS;")};
  }
  table.may_have_full_identity =
      connection.version() < 180000 || std::ranges::none_of(columns, &ColumnInfo::generated);
  KS_TRY(DescribeRelations(connection, table));
  if (key.generated)
    table.unfollowable =
        Cat(table.name, ".", table.key, " is a generated column, which the feed leaves out");
  return table;
}

}  // namespace keysieve::postgres
