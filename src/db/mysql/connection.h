#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "db/server_connection.h"

struct st_mysql;

namespace keysieve::mysql {

struct ServerInfo {
  bool is_57() const { return !mariadb && version < 80000; }

  bool mariadb = false;
  unsigned long version = 0;  // 80402 for 8.4.2.
  std::string account;        // As GRANT wants it.
  bool names_ignore_case = false;
};

enum class Isolation { kCommitted, kUncommitted };

// The type of a result's column, as far as it matters to a key.
enum class WireType { kInteger, kChar, kVarchar, kBinary, kUuid, kOther };

// A connection over MariaDB's client library, for queries or for the feed's dump. It never leaves a
// transaction open, and the server ends any statement of its that is slow or whose result is not
// read. Each packet of statements starts with a check that fails on any other server than the one
// first reached, in case a proxy sends it elsewhere.
class Connection : public ServerConnection {
 public:
  // Returns false to stop, which ends the connection.
  using RowVisitor = std::function<bool(Row)>;

  struct Step {
    std::string sql;
    RowVisitor visit;
    std::span<WireType> first_columns;  // Are set even if there are no rows.
  };

  // `timeout` bounds each wait for the server, and each statement's time there.
  static Result<std::unique_ptr<Connection>> Open(const Endpoint& endpoint, Duration timeout);

  // Runs the steps in one round trip, until one fails. All but the first read committed rows.
  Status Run(Isolation of_first, std::span<const Step> steps, std::optional<Duration> timeout = {});

  // Run() in parts, for a caller who may stop waiting and come back. It does not check the server.
  // No other statement may be sent before Collect().
  Status Post(std::span<const Step> steps);
  bool AwaitAnswer(Duration timeout) const;
  Status Collect(std::span<const Step> steps);

  // Each with a shorter `timeout` if one is given.
  Status Query(const std::string& sql, const RowVisitor& visit = nullptr,
               std::optional<Duration> timeout = {});
  Result<Rows> Select(const std::string& sql, std::optional<Duration> timeout = {});
  // As one statement: it checks the server only behind a proxy.
  Result<Rows> SelectUnchecked(const std::string& sql, std::optional<Duration> timeout = {});
  // The first row, which must exist.
  Result<std::vector<std::string>> SelectOne(const std::string& sql);

  // Has the server end each later statement after `limit`.
  Status LimitStatements(Duration limit);
  // For the fence, whose statements the check of the server would double.
  void CheckServerOnlyBehindProxy() { always_checks_ = false; }

  // After this, the connection is only good for ReadEvent().
  Status StartDump(const std::string& file, uint32_t offset, Duration heartbeat);
  // A packet of over 64 KiB then ends the connection, unread.
  void RefuseLargePackets();
  // The event lasts until the next call.
  Result<std::string_view> ReadEvent();

  const ServerInfo& server() const { return server_; }
  // The server's number for the last error.
  unsigned last_error() const { return last_error_; }
  // Whether the server ended the last statement for running, or waiting for a lock, too long.
  bool ran_out_of_time() const;
  // The same, but only for its wait for a lock.
  bool met_lock() const;
  // How many the server has run.
  uint64_t statements() const { return statements_; }

  Result<Limits> ReadLimits() override;

  ~Connection() override;

 private:
  Connection(const Endpoint& endpoint, Duration timeout);
  Status Prepare();
  Status Send(const std::string& sql, Duration timeout);
  Status SendChecked(Isolation of_first, const std::string& sql, Duration timeout);
  Status NextResult();
  Status ReadResults(Status first, std::span<const Step> steps);
  Status ReadRows(const Step& step);
  void ShrinkBuffer();
  Error Failure();

  st_mysql* const mysql_;
  ServerInfo server_;
  std::string check_;  // The statement that checks the server, up to its isolation level.
  bool always_checks_ = true;
  unsigned last_error_ = 0;
  uint64_t statements_ = 0;
};

// Literals that no text can break out of.
std::string BytesLiteral(std::string_view bytes);
std::string TextLiteral(std::string_view bytes, std::string_view charset = "utf8mb4");

}  // namespace keysieve::mysql
