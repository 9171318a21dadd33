#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <variant>
#include <vector>

#include "base/clock.h"
#include "base/result.h"
#include "db/sqlite/file_stamp.h"

struct sqlite3;
struct sqlite3_file;  // NOLINT(readability-identifier-naming)
struct sqlite3_stmt;

namespace keysieve::sqlite {

struct Blob {
  std::string_view bytes;
};
// What it points to must outlive its use.
using Value = std::variant<std::monostate, int64_t, double, std::string_view, Blob>;

// A query's current row. Its values last until the next row.
class Row {
 public:
  explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
  Value value(int column) const;
  int64_t integer(int column) const;
  std::string text(int column) const;

 private:
  std::string_view Bytes(const void* data, int column) const;

  sqlite3_stmt* statement_;
};

// An open SQLite file, for this folder and the demo. For one thread at a time.
class Connection {
 public:
  using RowVisitor = std::function<void(const Row&)>;

  // `timeout` bounds each wait for a lock. An empty file is an empty database.
  static Result<std::unique_ptr<Connection>> Open(const std::string& path, Duration timeout);
  // For a file in WAL mode that has all its commits in itself. It takes no lock and makes no -wal
  // file, so what it reads counts only if it is reusable() afterwards.
  static Result<std::unique_ptr<Connection>> OpenAtRest(const std::string& path);
  // As Open(), but an empty file is not locked: a dump may be on its way into it, from a shell that
  // has no busy timeout. Such a connection is to an empty database in memory.
  static Result<std::unique_ptr<Connection>> OpenUnlessEmpty(const std::string& path,
                                                             Duration timeout);

  // Runs statements that return nothing.
  Status Execute(const std::string& sql);
  // Runs one statement, which stays prepared until many others have run.
  Status Query(const std::string& sql, std::span<const Value> parameters, const RowVisitor& visit);
  // The same, until `visit` returns false.
  Status QueryWhile(const std::string& sql, std::span<const Value> parameters,
                    const std::function<bool(const Row&)>& visit);
  // The first column of each row.
  Result<std::vector<std::string>> Strings(const std::string& sql,
                                           const std::vector<Value>& parameters = {});
  Result<int64_t> Integer(const std::string& sql);
  // Commits if `body` succeeds, and else rolls back. `begin` is a BEGIN statement.
  Status InTransaction(const std::string& begin, const std::function<Status()>& body);

  Result<std::string> CollationOf(const std::string& table, const std::string& column);
  bool read_only() const;
  void SetTimeout(Duration timeout) { timeout_ = timeout; }

  // As it was when this opened it.
  const FileId& file_id() const { return stamp_.id; }
  bool opened_in_wal_mode() const { return header_[kModeAt] == 2; }
  sqlite3_file& file() const;

  // False once the file has been replaced, or written in a way that SQLite would not notice.
  bool reusable();

 private:
  struct Closer {
    void operator()(sqlite3* db) const;
    void operator()(sqlite3_stmt* statement) const;
  };
  using Header = std::array<char, 28>;  // Up to the count of changes.
  static constexpr size_t kModeAt = 19;
  static constexpr size_t kChangesAt = 24;

  Connection(std::string path, FileStamp stamp, Duration timeout)
      : path_(std::move(path)), stamp_(std::move(stamp)), timeout_(timeout) {}
  Status Start(const std::string& name, int flags);
  Header ReadHeader() const;
  bool IsBySqlite(const FileStamp& change);
  static int OnBusy(void* self, int attempts);
  Error LastError() const;

  const std::string path_;
  FileStamp stamp_;
  Header header_{};
  std::string wal_path_;
  bool at_rest_ = false;
  bool outdated_ = false;
  Duration timeout_;
  TimePoint busy_since_;
  std::unique_ptr<sqlite3, Closer> db_;
  std::unordered_map<std::string, std::unique_ptr<sqlite3_stmt, Closer>> prepared_;
};

}  // namespace keysieve::sqlite
