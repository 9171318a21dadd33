#include "db/mysql/table.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "db/mysql/condition.h"
#include "db/mysql/followable.h"
#include "db/mysql/indexes.h"
#include "db/mysql/names.h"
#include "key/text_rule.h"

namespace keysieve::mysql {
namespace {

// MariaDB's JSON is text with a check, which its information_schema hides from one who may only
// SELECT.
std::set<std::string> JsonColumns(const std::string& definition) {
  std::set<std::string> columns;
  for (SqlLexer sql(definition); sql.SkipPast("json_valid");) {
    if (sql.Take("(")) columns.insert(sql.TakeIdentifier());
  }
  return columns;
}

Column Serve(const ColumnInfo& column, const std::set<std::string>& json_columns,
             const TableSpec& spec) {
  Column served{column.name, Quote(column.name, '`'), ValueKind::kText};
  if (column.IsInteger() || column.IsAnyOf({"float", "double", "year", "bit"})) {
    served.kind = column.IsAnyOf({"float", "double"}) ? ValueKind::kNumber : IntegerKind(spec);
    if (column.IsAnyOf({"bit"})) served.expression += " + 0";
  } else if (column.type == "json" || json_columns.contains(column.name)) {
    served.kind = ValueKind::kJson;
  } else if (column.charset.empty() && !column.IsAnyOf({"decimal", "date", "time", "datetime",
                                                        "timestamp", "uuid", "inet4", "inet6"})) {
    served.kind = ValueKind::kBinary;
  }
  return served;
}

Storage StorageOf(const ColumnInfo& column, const ServerInfo& server) {
  constexpr size_t kShortCharacters = 1024;
  Storage storage{.transcoded = !column.charset.empty() && !IsUtf8Charset(column.charset),
                  .binary_json = column.type == "json" && !server.is_57()};
  if (column.IsAnyOf({"mediumtext", "longtext", "mediumblob", "longblob", "json", "geometry",
                      "linestring", "polygon", "multipoint", "multilinestring", "multipolygon",
                      "geomcollection", "geometrycollection"})) {
    storage.size = Storage::Size::kUnbounded;
  } else if (column.IsAnyOf({"text", "blob", "varchar", "varbinary"}) &&
             column.max_length > kShortCharacters) {
    storage.size = Storage::Size::kLong;
  }
  return storage;
}

// Before these versions, MariaDB compared UUIDs of different kinds wrongly (MDEV-35468), so that a
// condition on one could miss rows.
bool ComparesUuidsRightly(unsigned long version) {
  return version >= 110702 || (version / 100 == 1104 && version >= 110405) ||
         (version / 100 == 1011 && version >= 101111);
}

Status DescribeText(Connection& connection, const ColumnInfo& column, Collations& collations,
                    Table& table, Table::Part& part, KeyColumn& logged) {
  part.collation_name = FullCollationName(column.collation);
  if (!column.IsLob())
    part.wire_type = column.type == "char" ? WireType::kChar : WireType::kVarchar;
  if (Collation::IsSupported(column.collation)) {
    KS_ASSIGN(part.collation, collations.Get(connection, column.charset, column.collation));
  } else {
    table.bypass_reason =
        Cat("the collation ", column.collation, " of ", table.name.ToString(), ".", column.name,
            " cannot be reproduced soundly, so every absent key is read; utf8mb4_unicode_ci, ",
            "utf8mb4_general_ci and utf8mb4_bin are among those that can");
  }
  const auto collation = part.collation;
  TextRule rule{.order = TextRule::Order::kUnknown};
  if (collation) {
    rule = {.order = TextRule::Order::kWeights, .weights = collation->weights()};
    // CHAR drops trailing spaces, and its indexes and = then disagree about them under NO PAD.
    rule.inexact_with_trailing_space = column.type == "char" && !rule.weights->pads;
  }
  table.key.back().collation =
      part.collation_name + (rule.inexact_with_trailing_space ? " as CHAR" : "");
  logged.codec = KeyCodec(rule, column.max_length);
  if (!IsUtf8Charset(column.charset)) {
    logged.to_utf8 = [collation](std::string_view bytes) {
      return collation ? collation->ToUtf8(bytes) : std::nullopt;
    };
  }
  return {};
}

Status AddKeyPart(Connection& connection, const ColumnInfo& column, Collations& collations,
                  Table& table) {
  table.key.push_back({column.name, Quote(column.name, '`')});
  Table::Part& part =
      table.parts.emplace_back(Table::Part{Cat(column.full_type, " ", column.collation)});
  KeyColumn& logged = table.logged_key.parts.emplace_back(KeyColumn{column.position});
  if (column.IsInteger()) {
    part.wire_type = WireType::kInteger;
    logged.is_unsigned = column.full_type.find("unsigned") != std::string::npos;
  } else if (column.IsAnyOf({"binary", "varbinary"}) || column.type.ends_with("blob")) {
    const bool holds_uuids =
        column.type == "binary" ? column.max_length == kUuidBytes : column.max_length >= kUuidBytes;
    logged.codec = KeyCodec(holds_uuids ? table.spec.binary_keys : KeyType::kBinary);
    if (!column.IsLob()) part.wire_type = WireType::kBinary;
    logged.padded_bytes = column.type == "binary" ? column.max_length : 0;
  } else if (column.type == "uuid") {
    if (!ComparesUuidsRightly(connection.server().version)) {
      return Error{Cat("column ", table.name.ToString(), ".", column.name,
                       " is a UUID, and this version of MariaDB can miss rows when it compares "
                       "those (MDEV-35468); upgrade to 10.11.11, 11.4.5, 11.7.2 or later")};
    }
    logged.codec = KeyCodec(KeyType::kUuid);
    part.wire_type = WireType::kUuid;
    logged.padded_bytes = kUuidBytes;
  } else if (column.IsAnyOf({"char", "varchar"}) || column.IsLob()) {
    return DescribeText(connection, column, collations, table, part, logged);
  } else {
    return Error{
        Cat("column ", table.name.ToString(), ".", column.name, " has type ", column.type,
            "; a key must be an integer, CHAR, VARCHAR, TEXT, BINARY, VARBINARY, BLOB or UUID")};
  }
  return {};
}

std::vector<KeyCodec> PartCodecs(const Table& table) {
  std::vector<KeyCodec> codecs;
  for (size_t i = 0; i < table.parts.size(); ++i) {
    const Table::Part& part = table.parts[i];
    KeyCodec& codec = codecs.emplace_back(table.logged_key.parts[i].codec);
    if (part.prefix == 0 || !part.collation) continue;
    codec.SetIndexPrefix(part.prefix, codec.FromStored(std::string(part.prefix, 'a')).id.size());
  }
  return codecs;
}

}  // namespace

Result<Table> DescribeTable(Connection& connection, const CatalogEntry& entry,
                            const TableSpec& spec, Collations& collations) {
  const TableName& name = entry.name;
  const std::vector<ColumnInfo>& columns = entry.columns;
  KS_ASSIGN(const TableSpec resolved, ResolveColumns(connection, spec, NamesOf(columns)));
  KS_ASSIGN(const ChosenColumns chosen, ChooseColumns(NamesOf(columns), resolved, name.ToString()));
  Table table;
  table.spec = spec;
  table.name = name;
  table.bare_name = name.table;
  table.names_ignore_case = connection.server().names_ignore_case;
  table.row_error = chosen.row_error;
  table.stamp = entry.stamp;
  // The shared cache's rows of a table that has been restored must not be taken for this one's.
  table.origin = Cat(name.Quoted(), " on ", connection.identity(), " since ", table.stamp.created);
  for (const ColumnInfo& column : columns) {
    table.logged_key.types.resize(column.position);
    table.logged_key.types += LoggedTypeOf(column.type);
  }
  for (const size_t i : chosen.key) KS_TRY(AddKeyPart(connection, columns[i], collations, table));
  KS_TRY(DescribeCondition(connection, chosen.condition, columns, table));
  KS_TRY(DescribeIndex(connection, entry, table));
  table.logged_key.unique = table.unique;

  const std::set<std::string> json_columns = JsonColumns(entry.definition);
  for (const size_t i : chosen.served) {
    table.served.push_back(Serve(columns[i], json_columns, spec));
    table.storage.push_back(StorageOf(columns[i], connection.server()));
  }
  KS_TRY(SetCodec(PartCodecs(table), table));
  KS_TRY(DescribeForFeed(connection, entry, table));
  return table;
}

}  // namespace keysieve::mysql
