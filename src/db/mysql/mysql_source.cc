#include <mysqld_error.h>

#include <algorithm>
#include <unordered_set>

#include "db/mysql/client.h"
#include "db/mysql/key_literal.h"
#include "db/mysql/names.h"
#include "db/mysql/row_reader.h"
#include "db/mysql/scan.h"
#include "db/row_lists.h"

namespace keysieve::mysql {
namespace {

// MySQL's own, which the MariaDB headers lack.
constexpr unsigned kImpossibleConversion = 3988;

constexpr const char* kNotFollowed =
    "the feed does not follow the server that the address now leads to";

// A literal has a character that the column's charset lacks.
bool IsUnconvertible(unsigned error) {
  return error == ER_CANT_AGGREGATE_2COLLATIONS || error == ER_CANT_AGGREGATE_3COLLATIONS ||
         error == ER_CANT_AGGREGATE_NCOLLATIONS || error == kImpossibleConversion ||
         error == ER_INVALID_CHARACTER_STRING;
}

// Adds the keys whose absence is in doubt. A row of either read that has none of their ids belongs
// to one of them all the same, since the database takes the two as equal.
void UnsettleAbsences(std::span<const Key> keys, RowReader::Outcome& outcome) {
  ReadResult& read = outcome.read;
  const auto is_asked = [keys](const std::string& id) {
    return std::ranges::find(keys, id, &Key::id) != keys.end();
  };
  if (outcome.absences_settled && std::ranges::all_of(read.unsettled, is_asked)) return;
  std::unordered_set<std::string_view> found;
  for (const StoredRow& row : read.rows) found.insert(row.key.id);
  for (const Key& key : keys) {
    if (!found.contains(key.id)) read.unsettled.push_back(key.id);
  }
}

// Stored with snapshots, as part of the schema.
std::string KeyTypes(const Table& table) {
  std::string types;
  for (const Table::Part& part : table.parts) {
    types += Cat(" ", part.type, part.prefix == 0 ? "" : Cat(" prefix ", part.prefix));
  }
  return types;
}

std::string IsKey(const Table& table, const Key& key) {
  std::vector<std::string> tests;
  for (const Key& part : SplitKey(key, table.key.size())) {
    const size_t i = tests.size();
    tests.push_back(
        Cat(table.key[i].expression, " = ", kLiterals.ValueOf(table.codec.parts()[i], part)));
  }
  return Join(tests, " AND ");
}

std::string IsAnyKey(const Table& table, std::span<const Key> keys) {
  const bool single = table.key.size() == 1;
  std::vector<std::string> each;
  for (const Key& key : keys)
    each.push_back(single ? kLiterals.ValueOf(table.codec, key) : IsKey(table, key));
  return single ? Cat(table.key[0].expression, " IN (", Join(each, ","), ")") : Join(each, " OR ");
}

// Whether the charsets of the key's columns have all its characters.
bool CanHold(const Table& table, const Key& key) {
  return std::ranges::equal(
      table.parts, SplitKey(key, table.key.size()), [](const Table::Part& column, const Key& part) {
        return !column.collation || column.collation->weights()->CanHold(part.spelling);
      });
}

class MysqlSource final : public SqlSource<Table> {
 public:
  MysqlSource(Client& client, const Table& table)
      : SqlSource(table, table.from, KeyTypes(table), client.scanned_keys),
        client_(client),
        reader_(table_) {}

  const Error* unreadable() const override {
    static const Error kNoIndex{"with indexed = false, the guard serves only checks and the gate"};
    return table_.spec.indexed ? nullptr : &kNoIndex;
  }

  Result<ReadResult> Read(std::span<const Key> keys) override {
    if (const Error* why = unreadable()) return *why;
    KS_ASSIGN(const auto connection, client_.Take());
    const uint64_t statements = connection->statements();
    Result<ReadResult> read = Select(*connection, keys);
    if (!read.ok() && IsUnconvertible(connection->last_error()))
      read = SelectConvertible(*connection, keys, read.error());
    if (!read.ok()) return read;
    read->statements = static_cast<int>(connection->statements() - statements);
    if (client_.demoted)
      read->may_lack_rows = Error{"the database is read-only, and may lack new rows"};
    if (!client_.IsFollowed(*connection)) {
      read->may_lack_rows = Error{kNotFollowed};
      for (const Key& key : keys) read->unsettled.push_back(key.id);
    }
    return read;
  }

  Result<ReadResult> ReadRange(const std::optional<Key>& after, size_t limit) override {
    KS_ASSIGN(const auto connection, client_.Take());
    const uint64_t statements = connection->statements();
    std::vector<std::string> last;
    if (after) last.push_back(kLiterals.ValueOf(codec(), *after));
    KS_ASSIGN(auto outcome, reader_.ReadRange(*connection, table_.RowsAfter(last, true), limit));
    if (!client_.IsFollowed(*connection)) return Error{kNotFollowed};
    outcome.read.statements = static_cast<int>(connection->statements() - statements);
    return std::move(outcome.read);
  }

  Result<uint64_t> CountRows(const std::stop_token& stop) override {
    if (const auto few = CountIfFew()) return *few;
    KS_ASSIGN(const auto connection, client_.Connect(client_.patience()));
    const std::stop_callback interrupt(stop, [&] { connection->Interrupt(); });
    return mysql::CountRows(*connection, table_, client_.patience());
  }

  Result<uint64_t> VisitKeys(const KeyVisitor& visit, const std::stop_token& stop) override {
    KS_ASSIGN(const auto connection, client_.Connect(client_.patience()));
    if (!client_.IsFollowed(*connection)) return Error{kNotFollowed};
    const std::stop_callback interrupt(stop, [&] { connection->Interrupt(); });
    return ScanKeys(*connection, table_, visit, client_.patience());
  }

  int scan_passes() const override { return 2; }

 private:
  void Describe(NamedTable& named) const override {
    named.server = client_.followed_instance();
    named.schema = table_.name.schema;
    named.names_ignore_case = table_.names_ignore_case;
    for (size_t i = 0; i < named.key.size(); ++i) {
      if (const auto& collation = table_.parts[i].collation)
        named.key[i].charset = collation->weights();
    }
  }

  // A new connection, and the threads of MySQL's plain COUNT(*), cost more than a small table does.
  std::optional<uint64_t> CountIfFew() {
    if (table_.skips_rows() || table_.stamp.rows > kMostCountedRows / 5) return std::nullopt;
    const auto connection = client_.Take();
    if (!connection.ok()) return std::nullopt;
    const auto counts = CountFewRows(**connection, {table_.name});
    if (!counts.ok() || counts->at(table_.name).most >= kMostCountedRows) return std::nullopt;
    return counts->at(table_.name).most;
  }

  Result<ReadResult> Select(Connection& connection, std::span<const Key> keys) {
    if (keys.empty()) return ReadResult();
    if (!table_.unique) {
      return ReadLists(table_, keys,
                       std::bind_front(&MysqlSource::SelectPicked, this, std::ref(connection)));
    }
    KS_ASSIGN(auto outcome, reader_.Read(connection, IsAnyKey(table_, keys), keys.size()));
    UnsettleAbsences(keys, outcome);
    return std::move(outcome.read);
  }

  Result<ReadResult> SelectPicked(Connection& connection, std::span<const Key> keys, Pick pick) {
    std::vector<std::string> tests;
    for (const Key& key : keys) tests.push_back(IsKey(table_, key));
    KS_ASSIGN(auto outcome, reader_.ReadPicked(connection, tests, pick));
    if (!outcome.absences_settled) {
      for (const Key& key : keys) outcome.read.unsettled.push_back(key.id);
    }
    return std::move(outcome.read);
  }

  // After `failure`, reads again without the keys that the column cannot hold, and so lacks.
  Result<ReadResult> SelectConvertible(Connection& connection, std::span<const Key> all,
                                       Error failure) {
    // Without its weights no key is exact, so each is read alone and no null is cached.
    if (!table_.bypass_reason.empty()) {
      return all.size() == 1 ? Result<ReadResult>(ReadResult()) : std::move(failure);
    }
    std::vector<Key> keys;
    std::ranges::copy_if(all, std::back_inserter(keys),
                         std::bind_front(CanHold, std::cref(table_)));
    if (keys.size() == all.size()) return reader_.KeyChanged();
    return Select(connection, keys);
  }

  Client& client_;
  RowReader reader_;
};

}  // namespace

Result<TableName> Client::NameOf(const std::string& table) const {
  const size_t dot = table.find('.');
  if (dot != std::string::npos) return TableName{table.substr(0, dot), table.substr(dot + 1)};
  if (!endpoint().name.empty()) return TableName{endpoint().name, table};
  return Error{
      "the URL names no database; end it in /DATABASE, or write the table as DATABASE.TABLE"};
}

Result<Table> Client::Describe(const TableSpec& spec) {
  return std::move(DescribeMany({&spec, 1})[0]);
}

std::vector<Result<Table>> Client::DescribeMany(std::span<const TableSpec> specs) {
  std::vector<Result<Table>> tables;
  std::vector<TableName> names;
  for (const TableSpec& spec : specs) {
    const Result<TableName> name = NameOf(spec.table);
    tables.push_back(name.ok() ? Result<Table>(Table()) : name.error());
    if (name.ok()) names.push_back(*name);
  }
  const auto describe = [&]() -> Status {
    KS_ASSIGN(const auto connection, Connect(5 * endpoint().timeout));
    KS_TRY(connection->Query("SET lock_wait_timeout = 1"));  // Other guards may be waiting.
    const std::vector<Result<CatalogEntry>> entries = ReadCatalog(*connection, names);
    for (size_t i = 0, next = 0; i < specs.size(); ++i) {
      if (!tables[i].ok()) continue;
      const Result<CatalogEntry>& entry = entries[next++];
      tables[i] =
          entry.ok() ? DescribeTable(*connection, *entry, specs[i], collations) : entry.error();
      if (entry.ok() && !tables[i].ok())
        tables[i] = LockedOr(*connection, entry->name, tables[i].error());
    }
    return {};
  };
  const Status described = names.empty() ? Status() : describe();
  for (Result<Table>& table : tables) {
    if (table.ok() && !described.ok()) table = described.error();
  }
  return tables;
}

std::shared_ptr<Source> Client::NewSource(const Table& table) {
  return std::make_shared<MysqlSource>(*this, table);
}

}  // namespace keysieve::mysql
