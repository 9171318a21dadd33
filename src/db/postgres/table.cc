#include "db/postgres/table.h"

#include <algorithm>

#include "base/text.h"
#include "key/text_rule.h"

namespace keysieve::postgres {
namespace {

struct ColumnInfo {
  bool IsAnyOf(std::initializer_list<std::string_view> types) const {
    return std::ranges::count(types, type) > 0;
  }

  std::string name;
  std::string type;  // Behind a domain.
  std::string full_type;
  bool deterministic;
  bool generated;
  bool unique;
  bool primary;
  bool readable;
  std::string type_schema;  // Quoted.
};

// As it is written, or else in lower case, as SQL would take it.
Result<std::string> FindTable(Connection& connection, const std::string& wanted) {
  const size_t dot = wanted.find('.');
  std::string quoted = Quote(wanted.substr(0, dot), '"');
  if (dot != std::string::npos) quoted += "." + Quote(wanted.substr(dot + 1), '"');
  constexpr const char* kTable = R"sql(
    SELECT format('%s.%I', relnamespace::regnamespace, relname), relkind FROM pg_class
    WHERE oid = coalesce(to_regclass($1), to_regclass($2)))sql";
  KS_ASSIGN(const Rows rows, connection.Select(kTable, {quoted, Lower(quoted)}));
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
    SELECT attname, base.typname, format_type(base.oid, -1), collisdeterministic,
      attgenerated <> '', i.is_primary IS NOT NULL, i.is_primary,
      has_column_privilege(attrelid, attnum, 'SELECT'), base.typnamespace::regnamespace
    FROM pg_attribute JOIN pg_type own ON own.oid = atttypid
    JOIN pg_type base ON base.oid = coalesce(nullif(own.typbasetype, 0), own.oid)
    LEFT JOIN pg_collation c ON c.oid = attcollation,
    LATERAL (SELECT bool_or(indisprimary) AS is_primary FROM pg_index WHERE indrelid = attrelid
      AND indisunique AND indisvalid AND indnkeyatts = 1 AND indkey[0] = attnum
      AND indpred IS NULL) i
    WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum)sql";
  KS_ASSIGN(const Rows rows, connection.Select(kColumns, {table}));
  std::vector<ColumnInfo> columns;
  for (const auto& row : rows) {
    columns.push_back({row[0], row[1], row[2], row[3] != "f", row[4] == "t", row[5] == "t",
                       row[6] == "t", row[7] == "t", row[8]});
  }
  return columns;
}

Status DescribeKey(const ColumnInfo& column, const std::string& encoding, Table& table) {
  table.key = column.name;
  table.key_expression = "t." + Quote(column.name, '"');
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
  } else if (encoding != "UTF8") {
    return Error{Cat("the database's encoding is ", encoding, "; a text key needs UTF8")};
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

// Once a table is published, its UPDATEs and DELETEs fail unless it has a replica identity.
Status DescribeTree(Connection& connection, Table& table) {
  constexpr const char* kRelations = R"sql(
    SELECT c.oid, c.oid::regclass, relkind, relpersistence,
      relispartition OR c.oid = to_regclass($1), relreplident = 'f' OR i.indrelid IS NOT NULL,
      relreplident = 'f' OR a.attnum = ANY ((i.indkey::int2[])[:i.indnkeyatts - 1]),
      EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND indimmediate),
      EXISTS (SELECT FROM pg_attribute g
        WHERE g.attrelid = c.oid AND g.attgenerated <> '' AND NOT g.attisdropped
        AND (relreplident = 'f' OR g.attnum = ANY ((i.indkey::int2[])[:i.indnkeyatts - 1])))
    FROM tree JOIN pg_class c USING (oid)
    LEFT JOIN pg_attribute a ON attrelid = c.oid AND attname = $2
    LEFT JOIN pg_index i ON indrelid = c.oid AND indimmediate AND indisvalid
      AND (relreplident = 'd' AND indisprimary OR relreplident = 'i' AND indisreplident))sql";
  KS_ASSIGN(const Rows rows,
            connection.Select(Cat(WithTree("$1"), kRelations), {table.name, table.key}));
  for (const auto& row : rows) {
    table.relations.insert(ParseNumber<uint32_t>(row[0]).value_or(0));
    const std::string& name = row[1];
    std::string& why = table.unfollowable;
    if (row[2] == "p") {
      if (row[7] == "t") continue;
      why = Cat(name, " has no primary key, so new partitions would lack a replica identity and ",
                "refuse UPDATEs once it is published; add one");
    } else if (row[2] != "r" || row[3] != "p") {
      why = Cat(name,
                " is unlogged or foreign, so its changes are not in the WAL; run: ", "ALTER TABLE ",
                name, " SET LOGGED;");
    } else if (row[4] != "t") {
      why = Cat(name, " inherits from ", table.name,
                ", whose unique index does not cover it; use partitions");
    } else if (row[5] != "t") {
      why = Cat(name, " has no replica identity, so publishing it would make its UPDATEs fail; ",
                "add a primary key");
      if (table.may_have_full_identity)
        why += Cat(", or run: ALTER TABLE ", name, " REPLICA IDENTITY FULL;");
    } else if (row[8] == "t" && !table.may_have_full_identity) {
      why = Cat("the replica identity of ", name,
                " has a generated column, so publishing it would make its UPDATEs fail; give it a "
                "primary key without one, and run: ALTER TABLE ",
                name, " REPLICA IDENTITY DEFAULT;");
    } else {
      table.key_in_identity &= row[6] == "t";
    }
  }
  return {};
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
  KS_ASSIGN(const ChosenColumns chosen, ChooseColumns(names, spec, spec.table));
  const ColumnInfo& key = columns[chosen.key];
  KS_TRY(DescribeKey(key, facts[0], table));
  if (!key.unique) {
    return NoUniqueIndex(table.name.substr(table.name.find('.') + 1), table.key, table.name, '"');
  }
  bool readable = key.readable;
  for (const size_t position : chosen.served) {
    table.served.push_back(ServedAs(columns[position]));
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
  KS_TRY(DescribeTree(connection, table));
  if (key.generated)
    table.unfollowable =
        Cat(table.name, ".", table.key, " is a generated column, which the feed leaves out");
  return table;
}

}  // namespace keysieve::postgres
