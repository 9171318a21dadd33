#include <array>
#include <atomic>
#include <bit>

#include "db/key_pager.h"
#include "db/row_lists.h"
#include "db/sql_source.h"
#include "db/sqlite/client.h"

namespace keysieve::sqlite {
namespace {

constexpr size_t kScanPage = 10'000;  // Small, because a reader blocks writers outside WAL mode.

constexpr Dialect<Value> kParameters{
    .integer =
        [](const Key& key) {
          const auto integer = KeyCodec::ToSigned(key);
          return integer ? Value(*integer) : Value();
        },
    .text = [](std::string_view text) { return Value(text); },
    .uuid = nullptr,  // SQLite has no such type.
    .bytes = [](std::string_view bytes) { return Value(Blob{bytes}); }};

// Any column can hold a value of any type.
void ReadField(const Value& value, ValueKind of_integers, Field& field) {
  const ValueKind number = field.kind == ValueKind::kText ? ValueKind::kText : ValueKind::kNumber;
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    field.kind = number == ValueKind::kText ? number : of_integers;
    field.value = field.buffer = std::to_string(*integer);
  } else if (const auto* real = std::get_if<double>(&value)) {
    std::array<char, 32> digits{};
    field.kind = number;
    field.value =
        field.buffer.assign(digits.data(), std::to_chars(digits.begin(), digits.end(), *real).ptr);
  } else if (const auto* text = std::get_if<std::string_view>(&value)) {
    field = {field.kind == ValueKind::kJson ? field.kind : ValueKind::kText, *text};
  } else if (const auto* blob = std::get_if<Blob>(&value)) {
    field = {IsBytes(field.kind) ? field.kind : ValueKind::kBinary, blob->bytes};
  }
}

// Stored with snapshots, as part of the schema.
std::string KeyTypes(const Table& table) {
  std::string types;
  for (const KeyCodec& part : table.codec.parts()) types += Cat(" ", static_cast<int>(part.type()));
  return types;
}

// The rows of one read, which may take a statement for each key.
struct Fetched {
  ReadResult result;
  size_t bytes = 0;
};

class SqliteSource final : public SqlSource<Table> {
 public:
  SqliteSource(Client& client, const Table& table, Client::LogEnd log_end)
      : SqlSource(table, table.from, KeyTypes(table), client.scanned_keys),
        client_(client),
        log_end_(log_end) {}

  Result<ReadResult> Read(std::span<const Key> keys) override {
    if (!table_.has_plain_key()) return ReadEach(keys);
    // Padded with NULLs, so that few statements need preparing.
    std::vector<Value> parameters(std::bit_ceil(keys.size()));
    for (size_t i = 0; i < keys.size(); ++i) parameters[i] = kParameters.ValueOf(codec(), keys[i]);
    std::string any = table_.key[0].expression + " IN (?";
    for (size_t i = 1; i < parameters.size(); ++i) any += ",?";
    return Select(Cat(select(), " WHERE ", table_.Matching(any + ")")), parameters);
  }

  Result<ReadResult> ReadRange(const std::optional<Key>& after, size_t limit) override {
    std::vector<Value> parameters(after ? 2 : 1, static_cast<int64_t>(limit));
    if (after) parameters[0] = kParameters.ValueOf(codec(), *after);
    const std::string rows = table_.RowsAfter(std::vector<std::string>(after ? 1 : 0, "?"), true);
    return Select(Cat(select(), " WHERE ", rows, " LIMIT ?"), parameters);
  }

  Result<uint64_t> CountRows(const std::stop_token& stop) override {
    if (table_.skips_rows() || table_.partial_index)
      return Scan([&](auto) { return !stop.stop_requested(); }, stop);
    KS_ASSIGN(const auto connection, client_.Take());
    const std::string& first = table_.key[0].expression;
    // A bare count(*) adds up the entries of each page, without stepping through the rows. But it
    // takes the smallest index, which may by now be one whose collation only the application has.
    const auto quick =
        connection->Integer(Cat("SELECT (SELECT count(*) FROM ", table_.unhinted_from,
                                ") - count(*) FROM ", table_.from, " WHERE ", first, " IS NULL"));
    if (quick.ok()) return static_cast<uint64_t>(*quick);
    KS_ASSIGN(const int64_t count,
              connection->Integer(Cat("SELECT count(", first, ") FROM ", table_.from)));
    return static_cast<uint64_t>(count);
  }

  Result<uint64_t> VisitKeys(const KeyVisitor& visit, const std::stop_token& /*stop*/) override {
    const size_t parts = table_.key.size();
    const std::vector<std::string> marks(parts, "?");
    KeyPager pager(table_, visit, kScanPage);
    for (std::vector<Key> last(parts); pager.NextPage();) {
      const std::vector<Key> bound = last;  // The parameters point into it.
      std::vector<Value> after;
      for (const OrderColumn& column : std::span(table_.order).first(pager.bound_columns())) {
        after.push_back(
            kParameters.ValueOf(codec().parts()[column.selected], bound[column.selected]));
      }
      KS_ASSIGN(const auto connection, client_.Take());
      KS_TRY(connection->Query(pager.Statement(marks), after, [&](const Row& row) {
        pager.slot() = KeyOf(row);
        pager.Add(table_.where.empty() || row.integer(static_cast<int>(parts)) == 1);
        for (size_t i = 0; pager.page_full() && i < parts; ++i) last[i] = PartOf(row, i);
      }));
    }
    return pager.Finish();
  }

 private:
  void Describe(NamedTable& named) const override {
    named.server = table_.file;
    named.schema = "main";
    named.names_ignore_case = true;
    for (NamedTable::KeyColumn& column : named.key) {
      column.holds_any_type = std::ranges::none_of(table_.indexes, [&](const Index& index) {
        return index.name.empty() && index.parts[0].column == column.name;  // The rowid.
      });
    }
  }

  // A file that is written without SQLite's locks, or read without them, may have given a mixture
  // of two states. Then it is read again.
  Result<ReadResult> Reading(const std::function<Result<ReadResult>(Connection&)>& read) {
    const auto checked = [&](Connection& connection) -> Result<ReadResult> {
      KS_ASSIGN(ReadResult result, read(connection));
      KS_TRY(CheckKey(connection));
      return result;
    };
    Client::Lease connection = client_.TakeAtRest();
    if (!connection) {
      KS_ASSIGN(connection, client_.Take());
    }
    if (auto result = checked(*connection); connection->reusable()) return result;
    connection.reset();
    KS_ASSIGN(connection, client_.Take());
    return checked(*connection);
  }

  Result<ReadResult> Select(const std::string& sql, std::span<const Value> parameters) {
    return Reading([&](Connection& connection) -> Result<ReadResult> {
      Fetched fetched;
      KS_TRY(Fetch(connection, sql, parameters, fetched));
      return std::move(fetched.result);
    });
  }

  // In a transaction, so that one position in the log holds for all statements.
  Result<ReadResult> ReadEach(std::span<const Key> keys) {
    return Reading([&](Connection& connection) -> Result<ReadResult> {
      const ReadPicked read = std::bind_front(&SqliteSource::FetchEach, this, std::ref(connection));
      Result<ReadResult> result = ReadResult();
      KS_TRY(connection.InTransaction("BEGIN", [&] {
        result = table_.unique ? read(keys, Pick::kFirst) : ReadLists(table_, keys, read);
        return result.status();
      }));
      return result;
    });
  }

  Result<ReadResult> FetchEach(Connection& connection, std::span<const Key> keys, Pick pick) {
    std::vector<std::string> columns;
    std::vector<std::string> tests;
    for (const KeyPart& part : table_.key) {
      columns.push_back(part.expression);
      tests.push_back(Cat(part.expression, " = ?", tests.size() + 1));
    }
    for (const Column& column : table_.served) columns.push_back(column.expression);
    const std::string sql = table_.RowsOfKey(columns, Join(tests, " AND "), pick);
    Fetched fetched;
    for (const Key& key : keys) {
      const std::vector<Key> parts = SplitKey(key, table_.key.size());
      std::vector<Value> values(parts.size());
      for (size_t i = 0; i < parts.size(); ++i)
        values[i] = kParameters.ValueOf(codec().parts()[i], parts[i]);
      KS_TRY(Fetch(connection, sql, values, fetched));
    }
    return std::move(fetched.result);
  }

  Status Fetch(Connection& connection, const std::string& sql, std::span<const Value> parameters,
               Fetched& fetched) {
    ReadResult& result = fetched.result;
    return connection.QueryWhile(sql, parameters, [&](const Row& row) {
      result.cut_short = fetched.bytes >= kMaxReadBytes;
      if (result.cut_short) return false;
      // While a statement runs, others on its connection see the same state.
      if (log_end_ != nullptr && result.rows.empty()) result.position = log_end_(connection);
      const auto read = [&](size_t i, Field& field) {
        ReadField(row.value(static_cast<int>(table_.key.size() + i)), IntegerKind(table_.spec),
                  field);
      };
      const auto primary = [&](size_t i) {
        return row.text(static_cast<int>(table_.key.size() + table_.served.size() + i));
      };
      result.rows.push_back({KeyOf(row), RowToJson(table_, read), RankOf(table_, primary)});
      if (const auto& json = result.rows.back().json; json.ok()) fetched.bytes += json->size();
      return true;
    });
  }

  // Fails if the read before it may have compared keys in another way than the codec does.
  Status CheckKey(Connection& connection) {
    KS_ASSIGN(const int64_t version, connection.Integer("PRAGMA schema_version"));
    if (version == checked_version_) return {};
    TableSpec key_only = table_.spec;
    key_only.columns.clear();
    KS_ASSIGN(const Table now, DescribeTable(connection, key_only));
    if (KeyTypes(now) != KeyTypes(table_) || now.collations != table_.collations)
      return KeyHasChanged(table_.name, table_.key);
    checked_version_ = version;
    return {};
  }

  // A value of another type matches if the column's type has changed since it was described.
  Key PartOf(const Row& row, size_t part) const {
    return table_.PartOf(part, row.value(static_cast<int>(part))).value_or(Key{.exact = false});
  }

  Key KeyOf(const Row& row) const {
    Key key;
    ReadKey(table_.key.size(), key, [&](size_t i, Key& part) {
      part = PartOf(row, i);
      return true;
    });
    return key;
  }

  Client& client_;
  const Client::LogEnd log_end_;
  std::atomic<int64_t> checked_version_ = -1;
};

}  // namespace

Result<std::vector<std::string>> Client::ListTables(std::span<const std::string> patterns) {
  KS_ASSIGN(const auto connection, Take());
  KS_ASSIGN(auto tables, AllTables(*connection));
  return Matching(std::move(tables), ParsePatterns(patterns));
}

Result<Table> Client::Describe(const TableSpec& spec) {
  KS_ASSIGN(const auto connection, Take());
  return DescribeTable(*connection, spec);
}

std::shared_ptr<Source> Client::NewSource(const Table& table, LogEnd log_end) {
  return std::make_shared<SqliteSource>(*this, table, log_end);
}

}  // namespace keysieve::sqlite
