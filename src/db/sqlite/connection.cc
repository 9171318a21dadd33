#include "db/sqlite/connection.h"

#include <sqlite3.h>

#include <algorithm>
#include <thread>

#include "base/text.h"

namespace keysieve::sqlite {
namespace {

// Statements name their tables, and shards come and go.
constexpr size_t kMostPrepared = 64;

int Bind(sqlite3_stmt* statement, int index, const Value& value) {
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    return sqlite3_bind_int64(statement, index, *integer);
  }
  if (const auto* real = std::get_if<double>(&value)) {
    return sqlite3_bind_double(statement, index, *real);
  }
  if (const auto* text = std::get_if<std::string_view>(&value)) {
    return sqlite3_bind_text64(statement, index, text->data(), text->size(), SQLITE_STATIC,
                               SQLITE_UTF8);
  }
  if (const auto* blob = std::get_if<Blob>(&value)) {
    return sqlite3_bind_blob64(statement, index, blob->bytes.data(), blob->bytes.size(),
                               SQLITE_STATIC);
  }
  return sqlite3_bind_null(statement, index);
}

// SQLite finds a journal by the file's name, and takes it for a crash's if the file is not locked.
// Once the file has been replaced, the journal is the new one's, and SQLite would delete it under
// the application. So a file that has moved counts as locked.
void LeaveOtherFilesJournals(sqlite3_file& file) {
  static const sqlite3_io_methods* const kUsual = file.pMethods;
  static const sqlite3_io_methods kCareful = [] {
    sqlite3_io_methods methods = *kUsual;
    methods.xCheckReservedLock = [](sqlite3_file* opened, int* locked) {
      const int code = kUsual->xFileControl(opened, SQLITE_FCNTL_HAS_MOVED, locked);
      return code != SQLITE_OK || *locked != 0 ? code : kUsual->xCheckReservedLock(opened, locked);
    };
    return methods;
  }();
  if (file.pMethods == kUsual) file.pMethods = &kCareful;
}

}  // namespace

// The size is asked for after the data, since asking for that may convert the value.
std::string_view Row::Bytes(const void* data, int column) const {
  const auto size = static_cast<size_t>(sqlite3_column_bytes(statement_, column));
  return {data == nullptr ? "" : static_cast<const char*>(data), size};
}

Value Row::value(int column) const {
  const int type = sqlite3_column_type(statement_, column);
  if (type == SQLITE_INTEGER) return integer(column);
  if (type == SQLITE_FLOAT) return sqlite3_column_double(statement_, column);
  if (type == SQLITE_TEXT) return Bytes(sqlite3_column_text(statement_, column), column);
  if (type == SQLITE_BLOB) return Blob{Bytes(sqlite3_column_blob(statement_, column), column)};
  return {};
}

int64_t Row::integer(int column) const { return sqlite3_column_int64(statement_, column); }

std::string Row::text(int column) const {
  return std::string(Bytes(sqlite3_column_text(statement_, column), column));
}

void Connection::Closer::operator()(sqlite3* db) const { sqlite3_close(db); }
void Connection::Closer::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

Result<std::unique_ptr<Connection>> Connection::Open(const std::string& path, Duration timeout) {
  KS_ASSIGN(const FileStamp stamp, FileStamp::Of(path));
  std::unique_ptr<Connection> connection(new Connection(path, stamp, timeout));
  KS_TRY(connection->Start(path, SQLITE_OPEN_READWRITE));
  if (connection->file().pMethods != nullptr) LeaveOtherFilesJournals(connection->file());
  return connection;
}

Result<std::unique_ptr<Connection>> Connection::OpenAtRest(const std::string& path) {
  KS_ASSIGN(const FileStamp stamp, FileStamp::Of(path));
  const Error in_use{Cat("the SQLite file ", path, " is being written")};
  if (!stamp.settled) return in_use;
  std::string uri = "file:";
  for (const char& each : path) uri += Cat("%", ToHex({&each, 1}));
  std::unique_ptr<Connection> connection(new Connection(path, stamp, Duration()));
  KS_TRY(connection->Start(uri + "?immutable=1", SQLITE_OPEN_READONLY | SQLITE_OPEN_URI));
  connection->at_rest_ = true;
  if (!connection->reusable()) return in_use;
  return connection;
}

Result<std::unique_ptr<Connection>> Connection::OpenUnlessEmpty(const std::string& path,
                                                                Duration timeout) {
  KS_ASSIGN(const FileStamp stamp, FileStamp::Of(path));
  if (stamp.size > 0) return Open(path, timeout);
  std::unique_ptr<Connection> connection(new Connection(path, stamp, timeout));
  KS_TRY(connection->Start(":memory:", SQLITE_OPEN_READWRITE));
  connection->wal_path_ = path + "-wal";
  connection->at_rest_ = true;
  return connection;
}

Status Connection::Start(const std::string& name, int flags) {
  sqlite3* db = nullptr;
  const int code = sqlite3_open_v2(name.c_str(), &db, flags | SQLITE_OPEN_NOMUTEX, nullptr);
  db_.reset(db);
  if (code != SQLITE_OK) return LastError();
  sqlite3_busy_handler(db, OnBusy, this);
  // Otherwise a quoted name that is no longer a column is read as a string, and matches no key.
  sqlite3_db_config(db, SQLITE_DBCONFIG_DQS_DML, 0, nullptr);
  header_ = ReadHeader();
  wal_path_ = Cat(sqlite3_db_filename(db, "main"), "-wal");
  return {};
}

// SQLite's own handler sleeps for up to 100 ms, and so starves beside a busy writer.
int Connection::OnBusy(void* self, int attempts) {
  auto& connection = *static_cast<Connection*>(self);
  const TimePoint now = SystemClock().Now();
  if (attempts == 0) connection.busy_since_ = now;
  if (now - connection.busy_since_ >= connection.timeout_) return 0;
  std::this_thread::sleep_for(std::chrono::microseconds(attempts < 100 ? 50 : 1000));
  return 1;
}

bool Connection::read_only() const { return sqlite3_db_readonly(db_.get(), "main") == 1; }

sqlite3_file& Connection::file() const {
  sqlite3_file* file = nullptr;
  sqlite3_file_control(db_.get(), "main", SQLITE_FCNTL_FILE_POINTER, static_cast<void*>(&file));
  return *file;
}

// Zeros where the file has none.
Connection::Header Connection::ReadHeader() const {
  Header header{};
  sqlite3_file& opened = file();
  if (opened.pMethods != nullptr) opened.pMethods->xRead(&opened, header.data(), header.size(), 0);
  return header;
}

// SQLite keeps its cached pages when another file is copied over this one. In WAL mode, its own
// change is a checkpoint, which follows a commit. Otherwise it goes by the count of changes.
bool Connection::IsBySqlite(const FileStamp& change) {
  const Header header = ReadHeader();
  if (header[kModeAt] != header_[kModeAt]) return false;
  if (opened_in_wal_mode()) {
    const Result<FileStamp> wal = FileStamp::Of(wal_path_);
    return wal.ok() && wal->size > 0 &&
           change.changed_at < wal->changed_at + std::chrono::milliseconds(400);
  }
  const Header before = std::exchange(header_, header);
  return !std::equal(header.begin() + kChangesAt, header.end(), before.begin() + kChangesAt);
}

// The WAL is looked at first, because a commit leaves it only after it has reached the file.
bool Connection::reusable() {
  if (at_rest_ && !IsEmptyOrMissing(wal_path_)) return false;
  const Result<FileStamp> now = FileStamp::Of(path_);
  outdated_ = outdated_ || !now.ok() || now->id != stamp_.id ||
              (*now != stamp_ && (at_rest_ || !IsBySqlite(*now)));
  if (!outdated_) stamp_ = *now;
  return !outdated_;
}

Error Connection::LastError() const {
  return Error{Cat("SQLite file ", path_, ": ", sqlite3_errmsg(db_.get()))};
}

Status Connection::Execute(const std::string& sql) {
  if (sqlite3_exec(db_.get(), sql.c_str(), nullptr, nullptr, nullptr) == SQLITE_OK) return {};
  return LastError();
}

Status Connection::Query(const std::string& sql, std::span<const Value> parameters,
                         const RowVisitor& visit) {
  return QueryWhile(sql, parameters, [&visit](const Row& row) {
    visit(row);
    return true;
  });
}

Status Connection::QueryWhile(const std::string& sql, std::span<const Value> parameters,
                              const std::function<bool(const Row&)>& visit) {
  if (prepared_.size() >= kMostPrepared && !prepared_.contains(sql)) {
    // One that is busy has a visitor that made this call.
    std::erase_if(prepared_,
                  [](const auto& each) { return !sqlite3_stmt_busy(each.second.get()); });
  }
  auto& prepared = prepared_[sql];
  if (!prepared) {
    sqlite3_stmt* made = nullptr;
    if (sqlite3_prepare_v2(db_.get(), sql.c_str(), -1, &made, nullptr) != SQLITE_OK) {
      return LastError();
    }
    prepared.reset(made);
  }
  sqlite3_stmt* statement = prepared.get();
  int code = SQLITE_OK;
  for (size_t i = 0; i < parameters.size() && code == SQLITE_OK; ++i) {
    code = Bind(statement, static_cast<int>(i + 1), parameters[i]);
  }
  if (code == SQLITE_OK) {
    do {
      code = sqlite3_step(statement);
    } while (code == SQLITE_ROW && visit(Row(statement)));
  }
  Status status = code == SQLITE_DONE || code == SQLITE_ROW ? Status() : LastError();
  sqlite3_reset(statement);
  sqlite3_clear_bindings(statement);
  return status;
}

Result<std::vector<std::string>> Connection::Strings(const std::string& sql,
                                                     const std::vector<Value>& parameters) {
  std::vector<std::string> strings;
  KS_TRY(Query(sql, parameters, [&](const Row& row) { strings.push_back(row.text(0)); }));
  return strings;
}

Result<int64_t> Connection::Integer(const std::string& sql) {
  int64_t value = 0;
  KS_TRY(Query(sql, {}, [&](const Row& row) { value = row.integer(0); }));
  return value;
}

Status Connection::InTransaction(const std::string& begin, const std::function<Status()>& body) {
  KS_TRY(Query(begin, {}, nullptr));
  Status status = body();
  if (status.ok()) status = Query("COMMIT", {}, nullptr);
  if (sqlite3_get_autocommit(db_.get()) == 0) KS_TRY(Execute("ROLLBACK"));
  return status;
}

Result<std::string> Connection::CollationOf(const std::string& table, const std::string& column) {
  const char* collation = nullptr;
  if (sqlite3_table_column_metadata(db_.get(), "main", table.c_str(), column.c_str(), nullptr,
                                    &collation, nullptr, nullptr, nullptr) != SQLITE_OK) {
    return LastError();
  }
  return std::string(collation);
}

}  // namespace keysieve::sqlite
