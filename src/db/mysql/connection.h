#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "db/server_connection.h"

struct st_mysql;

namespace keysieve::mysql {

struct ServerInfo {
  bool mariadb = false;
  unsigned long version = 0;  // 80402 for 8.4.2.
  std::string account;        // As GRANT wants it.
  bool names_ignore_case = false;
};

// A connection over MariaDB's client library, for queries or for the feed's dump.
class Connection : public ServerConnection {
 public:
  // Returns false to stop, which ends the connection.
  using RowVisitor = std::function<bool(Row)>;

  // `timeout` bounds each wait for the server.
  static Result<std::unique_ptr<Connection>> Open(const Endpoint& endpoint, Duration timeout);

  // Each with a shorter `timeout` if one is given.
  Status Query(const std::string& sql, const RowVisitor& visit = nullptr,
               std::optional<Duration> timeout = {});
  Result<Rows> Select(const std::string& sql, std::optional<Duration> timeout = {});
  // The first row, which must exist.
  Result<std::vector<std::string>> SelectOne(const std::string& sql);

  // After this, the connection is only good for ReadEvent().
  Status StartDump(const std::string& file, uint32_t offset, Duration heartbeat);
  // The event lasts until the next call.
  Result<std::string_view> ReadEvent();

  const ServerInfo& server() const { return server_; }
  // The server's number for the last error.
  unsigned last_error() const { return last_error_; }

  ~Connection();

 private:
  Connection(const Endpoint& endpoint, Duration timeout);
  Status Prepare();
  Error Failure();

  st_mysql* const mysql_;
  ServerInfo server_;
  unsigned last_error_ = 0;
};

// Literals that no text can break out of.
std::string BytesLiteral(std::string_view bytes);
std::string TextLiteral(std::string_view bytes, std::string_view charset = "utf8mb4");

}  // namespace keysieve::mysql
