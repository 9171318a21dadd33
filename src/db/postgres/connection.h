#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "db/server_connection.h"

struct pg_conn;

namespace keysieve::postgres {

using Parameters = std::vector<std::string>;

// A connection over libpq, for queries or for the feed's stream. Its identity() also differs
// between starts of one server.
class Connection : public ServerConnection {
 public:
  // `timeout` bounds each statement.
  static Result<std::unique_ptr<Connection>> Open(const Endpoint& endpoint, Duration timeout,
                                                  bool replication = false);
  ~Connection();

  Status Query(const std::string& sql, const Parameters& parameters,
               const std::function<void(Row)>& visit, std::optional<Duration> timeout = {});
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

  int version() const { return version_; }  // 150004 for 15.4.

 private:
  Connection(const Endpoint& endpoint, Duration timeout)
      : ServerConnection("PostgreSQL", endpoint, timeout) {}
  Status Connect(const Endpoint& endpoint, bool replication);
  Status Collect(TimePoint deadline, const std::function<void(Row)>& visit);
  bool AwaitSocket(short events, TimePoint deadline) const;
  Error Broken(std::string_view why = {});

  pg_conn* pg_ = nullptr;
  std::unique_ptr<char, void (*)(void*)> message_{nullptr, nullptr};
  int version_ = 0;
  std::string reused_;
  bool prepared_ = false;
};

// An array of any type, as a parameter.
std::string ArrayOf(std::span<const std::string> values);

}  // namespace keysieve::postgres
