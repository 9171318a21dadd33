#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "db/server_connection.h"

struct pg_conn;
struct pg_result;

namespace keysieve::postgres {

using Parameters = std::vector<std::string>;

inline constexpr const char* kIsStandby =
    "the server is a standby; point database.url at the primary";

// Values of Connection::error_code().
inline constexpr std::string_view kLockTimeout = "55P03";
inline constexpr std::string_view kStatementTimeout = "57014";
inline constexpr std::string_view kUntranslatable = "22P05";

// A connection over libpq, for queries or for the feed's stream. Its identity() also differs
// between starts of one server, and between a server and its copies.
class Connection : public ServerConnection {
 public:
  // `timeout` bounds each statement.
  static Result<std::unique_ptr<Connection>> Open(const Endpoint& endpoint, Duration timeout,
                                                  bool replication = false);
  ~Connection() override;

  Result<Limits> ReadLimits() override;

  // Each is NAME = VALUE, and holds for all later statements.
  Status Set(const std::vector<std::string>& settings);

  // For statements that lock none of the application's tables.
  Result<Rows> Select(const std::string& sql, const Parameters& parameters = {},
                      std::optional<Duration> timeout = {});
  // The first row, which must exist.
  Result<std::vector<std::string>> SelectOne(const std::string& sql,
                                             const Parameters& parameters = {},
                                             std::optional<Duration> timeout = {});
  // From now on, a statement with parameters is planned only once. Planning is most of what it
  // costs to describe a table. Not to be used together with SelectPrepared().
  Status KeepPlans();
  // Select(), but the statement stays prepared until another one is passed.
  Result<Rows> SelectPrepared(const std::string& sql, Duration timeout);

  // For a SELECT from the application's tables. If we stall at any point, the server still lets go
  // of the locks and the snapshot within seconds.
  Status ReadPage(const std::string& select, const std::function<void(Row)>& visit);
  // The same, with one row in memory at a time. It closes the connection if `visit` returns false,
  // or to free the buffer that a large row took. Not to be used together with Interrupt().
  Status ReadRows(const std::string& select, const std::function<bool(Row)>& visit);

  // After START_REPLICATION. The message is empty if none came in time, and lasts until the next
  // call.
  Result<std::string_view> Receive(Duration timeout);
  Status Send(std::string_view message);

  // The SQLSTATE with which the last statement failed; empty if the server sent none.
  const std::string& error_code() const { return error_code_; }
  int version() const { return version_; }   // 150004 for 15.4.
  bool standby() const { return standby_; }  // When it was opened.
  int process_id() const;
  // Whether it goes through a pooler such as PgBouncer. Each transaction may then be on another of
  // the server's sessions, which others use too. So each one brings its settings, and leaves none.
  bool pooled() const { return pooled_; }
  // Whether a message was so large that the connection should be replaced: libpq's buffer grows to
  // hold it, and never shrinks.
  bool bloated() const { return bloated_; }

 private:
  using Visitor = std::function<bool(Row)>;

  Connection(const Endpoint& endpoint, Duration timeout)
      : ServerConnection("PostgreSQL", endpoint, timeout) {}
  Status Connect(const Endpoint& endpoint, bool replication);
  Status Configure(const Endpoint& endpoint, bool replication);
  std::string Assignments(std::span<const std::string> settings) const;
  Result<Rows> Execute(const std::string& sql, const Parameters& parameters = {},
                       std::optional<Duration> timeout = {});
  Status Prepare(const std::string& name, const std::string& sql, TimePoint deadline);
  Status Read(const std::string& select, bool row_by_row, const Visitor& visit);
  Result<Rows> CollectRows(TimePoint deadline);
  Status Collect(TimePoint deadline, const Visitor& visit);
  bool Visit(const pg_result* result, const Visitor& visit);
  bool AwaitSocket(short events, TimePoint deadline) const;
  Error Broken(std::string_view why = {});
  void Close();

  pg_conn* pg_ = nullptr;
  std::unique_ptr<char, void (*)(void*)> message_{nullptr, nullptr};
  int version_ = 0;
  bool standby_ = false;
  bool pooled_ = false;
  std::string local_settings_;  // Statements. Empty unless it is pooled.
  bool has_send_timeout_ = false;
  bool bloated_ = false;
  std::string prepared_;
  bool keeps_plans_ = false;
  std::map<std::string, std::string> plans_;  // Names of prepared statements, by their SQL.
  std::string error_code_;
};

// For the HomeServer.
inline std::string WhyUnfit(const Connection& connection, const Endpoint& /*endpoint*/) {
  return connection.standby() ? kIsStandby : "";
}

// A string constant. `text` has no zero byte.
std::string Literal(std::string_view text);

// An array of any type, as a parameter.
std::string ArrayOf(std::span<const std::string> values);

}  // namespace keysieve::postgres
