#include "db/postgres/table.h"

#include <algorithm>

#include "base/text.h"
#include "db/postgres/condition.h"
#include "db/postgres/fingerprint.h"
#include "db/postgres/key_index.h"
#include "db/postgres/relations.h"
#include "db/sql_source.h"
#include "key/text_rule.h"

namespace keysieve::postgres {
namespace {

Result<KeyCodec> CodecOf(const ColumnInfo& column, const std::string& encoding, Table& table) {
  const std::string full_name = Cat(table.name, ".", column.name);
  if (column.IsAnyOf({"int2", "int4", "int8"})) return KeyCodec(KeyType::kInteger);
  if (column.type == "uuid") return KeyCodec(KeyType::kUuid);
  if (column.type == "bytea") return KeyCodec(table.spec.binary_keys);
  if (!column.IsText()) {
    return Error{Cat("column ", full_name, " has type ", column.type,
                     "; a key must be an integer, text, varchar, char, citext, uuid or bytea")};
  }
  if (encoding != "UTF8" && encoding != "SQL_ASCII") {
    return Error{
        Cat("the database's encoding is ", encoding, "; a text key needs UTF8 or SQL_ASCII")};
  }
  if (column.type == "citext" || !column.deterministic) {
    table.bypass_reason =
        Cat(full_name, column.deterministic ? " is citext" : " has a nondeterministic collation",
            ", whose comparison cannot be reproduced soundly, so every absent key is read");
    return KeyCodec(TextRule{.order = TextRule::Order::kUnknown});
  }
  return KeyCodec(TextRule{.order = column.type == "bpchar" ? TextRule::Order::kUnpadded
                                                            : TextRule::Order::kBytes});
}

void AddKeyPart(const ColumnInfo& column, Table& table) {
  const std::string expression = "t." + Quote(column.name, '"');
  if (!table.key.empty()) {
    table.key_signature += " || ',' || ";
    table.described_signature += ",";
  }
  const char* const collation = column.type == "citext"   ? "citext"
                                : !column.deterministic   ? "a nondeterministic collation"
                                : column.type == "bpchar" ? "a char column"
                                                          : "a deterministic collation";
  table.key.push_back({column.name, expression, collation});
  table.key_signature += Cat("pg_typeof(", expression, ")::oid");
  table.described_signature += column.own_type_id;
  if (column.collation_id != "0") {
    table.key_signature += Cat(" || ' ' || pg_collation_for(", expression, ")::regcollation::oid");
    table.described_signature += " " + column.collation_id;
  }
  Table::Part& part = table.parts.emplace_back(Table::Part{column.stored_name});
  part.indexed_type = column.type == "varchar" ? "text" : column.full_type;
  part.type = column.IsAnyOf({"int2", "int4", "int8"}) ? "int8" : part.indexed_type;
  // Off the search path, a plain = would compare it as text.
  if (column.type == "citext") part.equals = Cat("OPERATOR(", column.type_schema, ".=)");
}

Column ServedAs(const ColumnInfo& column, const TableSpec& spec) {
  const std::string name = "t." + Quote(column.name, '"');
  if (column.type == "bool") return {column.name, name + "::text", ValueKind::kJson};
  if (column.type == "int8") return {column.name, name, IntegerKind(spec)};
  if (column.IsAnyOf({"int2", "int4", "float4", "float8"}))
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
  for (std::string& name : spec.key) KS_TRY(cut(name));
  for (std::string& name : spec.columns) KS_TRY(cut(name));
  return spec;
}

}  // namespace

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

std::string WithTree(std::string_view name) {
  return Cat("WITH RECURSIVE tree(oid) AS (SELECT to_regclass(", name,
             ")::oid UNION ALL SELECT unnest(ARRAY(SELECT inhrelid FROM pg_inherits WHERE "
             "inhparent = tree.oid)) FROM tree)");
}

Result<TableOutline> OutlineTable(Connection& connection, const std::string& table) {
  KS_ASSIGN(const std::string name, FindTable(connection, table));
  KS_ASSIGN(const auto columns, ReadColumns(connection, name));
  return OutlineOf(columns, ReadIndexes(connection, name));
}

Result<Table> DescribeTable(Connection& connection, const TableSpec& spec) {
  Table table;
  table.spec = spec;
  table.server = connection.identity();
  KS_ASSIGN(table.name, FindTable(connection, spec.table));
  table.origin = Cat(table.name, " on ", table.server);
  table.from = table.unhinted_from = table.name + " t";
  KS_ASSIGN(const auto columns, ReadColumns(connection, table.name));
  constexpr const char* kFacts =
      "SELECT current_setting('server_encoding'), row_security_active($1::text), "
      "quote_ident(current_user), (parse_ident($1))[1], (parse_ident($1))[2]";
  KS_ASSIGN(const auto facts, connection.SelectOne(kFacts, {table.name}));
  table.schema = facts[3];
  table.bare_name = facts[4];
  const std::vector<std::string> names = NamesOf(columns);
  KS_ASSIGN(const TableSpec wanted, WithStoredNames(connection, spec));
  KS_ASSIGN(const ChosenColumns chosen, ChooseColumns(names, wanted, spec.table));
  table.row_error = chosen.row_error;
  std::vector<KeyCodec> codecs;
  for (const size_t position : chosen.key) {
    KS_ASSIGN(KeyCodec codec, CodecOf(columns[position], facts[0], table));
    codecs.push_back(std::move(codec));
    AddKeyPart(columns[position], table);
  }
  for (const size_t position : chosen.served) {
    table.served.push_back(ServedAs(columns[position], spec));
    table.sizes.push_back(SizeOf(columns[position]));
  }
  KS_TRY(SetCodec(std::move(codecs), table));
  const auto is_readable = [&](size_t position) { return columns[position].readable; };
  const Error unreadable{Cat("this role may not read ", table.name,
                             "; allow it with: GRANT SELECT ON ", table.name, " TO ", facts[2],
                             ";")};
  if (!std::ranges::all_of(chosen.key, is_readable) ||
      !std::ranges::all_of(chosen.served, is_readable) ||
      !std::ranges::all_of(chosen.condition.columns(), is_readable)) {
    return unreadable;
  }
  if (facts[1] == "t") {
    return Error{Cat("row-level security would hide rows of ", table.name, "; run: ALTER ROLE ",
                     facts[2], " BYPASSRLS;")};
  }
  // Only a condition or a partial index makes these wait for the table.
  Status usable = DescribeCondition(connection, chosen.condition, columns, table);
  if (usable.ok()) usable = DescribeIndex(connection, table);
  if (connection.error_code() == kLockTimeout) return TableIsLocked(table.name);
  KS_TRY(usable);
  for (const ColumnInfo& column : columns) {
    if (!column.readable && std::ranges::count(table.primary, Quote(column.name, '"')) > 0)
      return unreadable;
  }
  std::set<size_t> used = chosen.condition.columns();
  used.insert(chosen.served.begin(), chosen.served.end());
  std::vector<std::string> types;
  types.reserve(used.size());
  for (const size_t position : used) types.push_back(columns[position].own_type_id);
  KS_TRY(DescribeTypes(connection, types, table));
  KS_TRY(DescribeRelations(connection, table));
  for (const size_t position : chosen.key) {
    if (!columns[position].generated) continue;
    table.unfollowable =
        Cat(table.name, ".", names[position], " is a generated column, which the feed leaves out");
  }
  return table;
}

}  // namespace keysieve::postgres
