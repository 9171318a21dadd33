#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "base/result.h"
#include "db/connector.h"
#include "db/endpoint.h"

struct st_mysql;

namespace keysieve::mysql {

struct ServerInfo {
  bool mariadb = false;
  unsigned long version = 0;  // 80402 for 8.4.2.
  std::string identity;       // Differs between servers.
  std::string account;        // As GRANT wants it.
  bool names_ignore_case = false;
};

// A row's values last until the next row. NULL is empty.
using Row = std::span<const std::optional<std::string_view>>;
using Rows = std::vector<std::vector<std::string>>;

// For one thread at a time, but for Interrupt().
class Connection {
 public:
  // Returns false to stop, which ends the connection.
  using RowVisitor = std::function<bool(Row)>;

  // `timeout` bounds each wait for the server.
  static Result<std::unique_ptr<Connection>> Open(const Endpoint& endpoint, Duration timeout);

  Status Query(const std::string& sql, const RowVisitor& visit = nullptr);
  // All rows, with NULL as "". With a shorter `timeout` if one is given.
  Result<Rows> Select(const std::string& sql, std::optional<Duration> timeout = {});
  // The first row, which must exist.
  Result<std::vector<std::string>> SelectOne(const std::string& sql);

  // After this, the connection is only good for ReadEvent().
  Status StartDump(const std::string& file, uint32_t offset, Duration heartbeat);
  // The event lasts until the next call.
  Result<std::string_view> ReadEvent();

  // Makes the current and later calls fail.
  void Interrupt() const;

  const ServerInfo& server() const { return server_; }
  // The server's number for the last error.
  unsigned last_error() const { return last_error_; }

  // False once it has failed or been closed, or a newer connection has reached another server.
  bool reusable() const;
  void RetireWhen(std::shared_ptr<const std::atomic<bool>> flag) { retired_ = std::move(flag); }

  ~Connection();

 private:
  Connection(std::string address, Duration timeout);
  Status Prepare();
  Status Run(const std::string& sql, const RowVisitor& visit, Duration timeout);
  bool Readable(Duration timeout) const;
  Error Failure();

  const std::string address_;
  const Duration timeout_;
  st_mysql* const mysql_;
  int socket_ = -1;  // A duplicate, which stays ours when the library closes its own.
  ServerInfo server_;
  unsigned last_error_ = 0;
  bool broken_ = false;
  std::shared_ptr<const std::atomic<bool>> retired_;
};

using Connector = keysieve::Connector<Connection>;

// Literals that no text can break out of.
std::string BytesLiteral(std::string_view bytes);
std::string TextLiteral(std::string_view bytes, std::string_view charset = "utf8mb4");

}  // namespace keysieve::mysql
