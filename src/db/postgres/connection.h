#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "db/connector.h"

struct pg_conn;

namespace keysieve::postgres {

struct ServerInfo {
  int version = 0;       // 150004 for 15.4.
  std::string identity;  // Differs between servers, and between starts of one.
};

// Values are text. A row's last until the next row.
using Row = std::span<const std::optional<std::string_view>>;
using Rows = std::vector<std::vector<std::string>>;
using Parameters = std::vector<std::string>;

// For one thread at a time, but for Interrupt().
class Connection {
 public:
  // `timeout` bounds each statement.
  static Result<std::unique_ptr<Connection>> Open(const Endpoint& endpoint, Duration timeout,
                                                  bool replication = false);
  ~Connection();

  Status Query(const std::string& sql, const Parameters& parameters,
               const std::function<void(Row)>& visit, std::optional<Duration> timeout = {});
  // All rows, with NULL as "".
  Result<Rows> Select(const std::string& sql, const Parameters& parameters = {},
                      std::optional<Duration> timeout = {});
  // The first row, which must exist.
  Result<std::vector<std::string>> SelectOne(const std::string& sql,
                                             const Parameters& parameters = {},
                                             std::optional<Duration> timeout = {});
  // From now on, the statement that has parameters is planned only once.
  void Reuse(std::string sql) { reused_ = std::move(sql); }

  // After START_REPLICATION. The message is empty if none came in time, and lasts until the next
  // call.
  Result<std::string_view> Receive(Duration timeout);
  Status Send(std::string_view message);

  // Makes the current and later calls fail.
  void Interrupt() const;

  const ServerInfo& server() const { return server_; }
  // False once it has failed or been closed, or a newer connection has reached another server.
  bool reusable() const;
  void RetireWhen(std::shared_ptr<const std::atomic<bool>> flag) { retired_ = std::move(flag); }

 private:
  Connection(std::string address, Duration timeout)
      : address_(std::move(address)), timeout_(timeout) {}
  Status Connect(const Endpoint& endpoint, bool replication);
  Status Collect(TimePoint deadline, const std::function<void(Row)>& visit);
  bool Await(short events, TimePoint deadline) const;
  Error Broken(std::string_view why = {});

  const std::string address_;
  const Duration timeout_;
  pg_conn* pg_ = nullptr;
  int socket_ = -1;  // A duplicate, which stays ours when the library closes its own.
  std::unique_ptr<char, void (*)(void*)> message_{nullptr, nullptr};
  ServerInfo server_;
  std::string reused_;
  bool prepared_ = false;
  bool broken_ = false;
  std::shared_ptr<const std::atomic<bool>> retired_;
};

// An array of any type, as a parameter.
std::string ArrayOf(std::span<const std::string> values);

}  // namespace keysieve::postgres
