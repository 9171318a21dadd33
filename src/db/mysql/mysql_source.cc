#include <mysqld_error.h>

#include <algorithm>
#include <unordered_set>

#include "db/mysql/client.h"
#include "db/mysql/key_literal.h"
#include "db/mysql/names.h"
#include "db/mysql/row_reader.h"
#include "db/mysql/scan.h"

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

class MysqlSource final : public SqlSource<Table> {
 public:
  MysqlSource(Client& client, const Table& table)
      : SqlSource(table, "SELECT ", table.from, " " + table.key_type),
        client_(client),
        reader_(table_) {}

  Result<ReadResult> Read(std::span<const Key> keys) override {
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
    const std::string rows = table_.RowsAfter(after ? kLiterals.ValueOf(codec(), *after) : "");
    KS_ASSIGN(auto outcome, reader_.ReadRange(*connection, rows, limit));
    if (!client_.IsFollowed(*connection)) return Error{kNotFollowed};
    outcome.read.statements = static_cast<int>(connection->statements() - statements);
    return std::move(outcome.read);
  }

  Result<uint64_t> CountRows(const std::stop_token& stop) override {
    KS_ASSIGN(const auto connection, client_.ConnectPatiently());
    const std::stop_callback interrupt(stop, [&] { connection->Interrupt(); });
    return mysql::CountRows(*connection, table_);
  }

  Result<uint64_t> Scan(const KeyVisitor& visit, const std::stop_token& stop) override {
    KS_ASSIGN(const auto connection, client_.ConnectPatiently());
    if (!client_.IsFollowed(*connection)) return Error{kNotFollowed};
    const std::stop_callback interrupt(stop, [&] { connection->Interrupt(); });
    return ScanKeys(*connection, table_, visit, 30 * client_.endpoint().timeout);
  }

  int scan_passes() const override { return 2; }

 private:
  Result<ReadResult> Select(Connection& connection, std::span<const Key> keys) {
    if (keys.empty()) return ReadResult();
    std::string condition = table_.key_expression + " IN (";
    for (const Key& key : keys)
      condition += kLiterals.ValueOf(codec(), key) + (&key == &keys.back() ? ")" : ",");
    KS_ASSIGN(auto outcome, reader_.Read(connection, condition, keys.size()));
    UnsettleAbsences(keys, outcome);
    return std::move(outcome.read);
  }

  // After `failure`, reads again without the keys that the column cannot hold, and so lacks.
  Result<ReadResult> SelectConvertible(Connection& connection, std::span<const Key> all,
                                       Error failure) {
    // Without its weights no key is exact, so each is read alone and no null is cached.
    if (!table_.collation) {
      if (codec().type() != KeyType::kText) return reader_.KeyChanged();
      return all.size() == 1 ? Result<ReadResult>(ReadResult()) : std::move(failure);
    }
    std::vector<Key> keys;
    std::ranges::copy_if(all, std::back_inserter(keys), [this](const Key& key) {
      return table_.collation->weights()->CanHold(key.spelling);
    });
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
  KS_ASSIGN(const TableName written, NameOf(spec.table));
  KS_ASSIGN(const auto connection, Connect(5 * endpoint().timeout));
  KS_TRY(connection->Query("SET lock_wait_timeout = 1"));  // Other guards may be waiting to start.
  const auto describe = [&]() -> Result<Table> {
    KS_ASSIGN(const TableName name, ResolveTable(*connection, written));
    return DescribeTable(*connection, name, spec, collations);
  };
  Result<Table> table = describe();
  if (!table.ok() && connection->ran_out_of_time()) return TableIsLocked(written.ToString());
  return table;
}

std::shared_ptr<Source> Client::NewSource(const Table& table) {
  return std::make_shared<MysqlSource>(*this, table);
}

}  // namespace keysieve::mysql
