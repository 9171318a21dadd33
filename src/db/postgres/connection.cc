#include "db/postgres/connection.h"

#include <libpq-fe.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <utility>

#include "base/text.h"

namespace keysieve::postgres {
namespace {

using namespace std::chrono_literals;

constexpr size_t kBloatingBytes = 8 << 20;
// In place of an empty name, libpq would look in its environment and in ~/.postgresql.
constexpr const char* kNoFile = "/dev/null/none";

TimePoint Now() { return SystemClock().Now(); }

}  // namespace

// Through a pooler, standard_conforming_strings is set only after the statement has been parsed.
std::string Literal(std::string_view text) {
  if (text.find('\\') == std::string::npos) return Quote(text, '\'');
  return Cat("E", boost::replace_all_copy(Quote(text, '\''), "\\", "\\\\"));
}

std::string ArrayOf(std::span<const std::string> values) {
  std::string array = "{";
  for (const std::string& value : values) {
    array += array.size() > 1 ? ",\"" : "\"";
    for (const char c : value) array.append(c == '"' || c == '\\' ? 1 : 0, '\\') += c;
    array += '"';
  }
  return array + "}";
}

Connection::~Connection() { PQfinish(pg_); }

Result<std::unique_ptr<Connection>> Connection::Open(const Endpoint& endpoint, Duration timeout,
                                                     bool replication) {
  std::unique_ptr<Connection> connection(new Connection(endpoint, timeout));
  KS_TRY(connection->Connect(endpoint, replication));
  connection->version_ = PQserverVersion(connection->pg_);
  if (connection->version_ < 150'000) {
    return Error{Cat("the server's version is ", connection->version_ / 10'000,
                     "; keysieve needs PostgreSQL 15 or later")};
  }
  // Until that has succeeded, the role's own limit holds, and a busy server may run over it.
  for (const TimePoint deadline = Now() + endpoint.timeout;;) {
    const Status configured = connection->Configure(endpoint, replication);
    if (configured.ok()) return connection;
    if (connection->error_code_ != kStatementTimeout || Now() > deadline) return configured.error();
  }
}

// Overrides whatever the server, the database or the role has set.
Status Connection::Configure(const Endpoint& endpoint, bool replication) {
  if (replication) {  // It fails if a pooler has taken this for an ordinary connection.
    KS_TRY(Select("IDENTIFY_SYSTEM"));
  } else {  // A pooler greets us with a number of its own.
    KS_ASSIGN(const auto backend, SelectOne("SELECT pg_backend_pid()"));
    pooled_ = backend[0] != Cat(process_id());
  }
  // A wait for a locked table keeps a reader from other tables. It also has to end before the
  // server looks for deadlocks, after a second, which could cancel the application's statement.
  const Duration lock_wait = std::clamp<Duration>(endpoint.timeout / 4, 1ms, 500ms);
  std::vector<std::string> settings = {
      Cat("statement_timeout = ", replication ? 0 : Milliseconds(timeout_)),
      Cat("lock_timeout = ", Milliseconds(lock_wait)),
      // Row-level security would hide rows silently. Turned off, it is an error instead.
      "row_security = off", "default_transaction_isolation = 'read committed'",
      "synchronous_commit = local", "standard_conforming_strings = on", "DateStyle = ISO",
      "TimeZone = UTC", "bytea_output = hex", "extra_float_digits = 1", "jit = off",
      "enable_seqscan = off", "max_parallel_workers_per_gather = 0",
      // A bitmap holds all of a key's rows before the first is read.
      "enable_bitmapscan = off",
      // statement_timeout does not interrupt a backend that waits for room in its socket.
      Cat("tcp_user_timeout = ", replication ? 0 : 3000)};
  if (pooled_) {
    settings.emplace_back("transaction_isolation = 'read committed'");
    settings.emplace_back("idle_in_transaction_session_timeout = 3000");
  } else {
    settings.insert(settings.end(), {"tcp_keepalives_idle = 30", "tcp_keepalives_interval = 5"});
  }
  if (version_ >= 170'000) settings.emplace_back("transaction_timeout = 0");
  // Such a database holds any bytes, and fails on sending as UTF8 those that are not.
  const char* encoding = PQparameterStatus(pg_, "server_encoding");
  if (encoding != nullptr && std::string_view(encoding) == "SQL_ASCII")
    settings.emplace_back("client_encoding = SQL_ASCII");
  const std::string set = Assignments(settings);
  // query/session.cc has the application's sessions give the same identity.
  constexpr const char* kFacts =
      "SELECT extract(epoch FROM pg_postmaster_start_time()), current_database(), "
      "pg_is_in_recovery(),"
      " current_setting('tcp_user_timeout')";
  const char* checks = pooled_ ? "" : "SET client_connection_check_interval = 1000; ";
  auto facts = SelectOne(Cat(set, checks, kFacts));
  if (!facts.ok() && !broken_ && error_code_ != kStatementTimeout)
    facts = SelectOne(set + kFacts);  // Windows cannot check.
  KS_TRY(facts);
  if (pooled_) local_settings_ = set;
  instance_ = identity_ = Cat((*facts)[0], " ", (*facts)[1]);
  standby_ = (*facts)[2] == "t";
  has_send_timeout_ = (*facts)[3] != "0";
  return {};
}

std::string Connection::Assignments(std::span<const std::string> settings) const {
  std::string sql;
  for (const std::string& setting : settings)
    sql += Cat(pooled_ ? "SET LOCAL " : "SET ", setting, "; ");
  return sql;
}

Status Connection::Set(const std::vector<std::string>& settings) {
  if (!pooled_) return Select(Assignments(settings)).status();
  local_settings_ += Assignments(settings);
  return {};
}

Status Connection::Connect(const Endpoint& endpoint, bool replication) {
  const std::string port = Cat(endpoint.port);
  KS_ASSIGN(const std::string password, endpoint.password.Read());
  const std::string& host = endpoint.socket.empty() ? endpoint.host : endpoint.socket;
  constexpr std::array kModes = {"verify-full", "verify-ca", "require"};  // By TlsVerify.
  const char* mode = endpoint.tls ? kModes[static_cast<size_t>(endpoint.tls_verify)] : "disable";
  std::string authorities =
      endpoint.tls_ca.empty() ? "/etc/ssl/certs/ca-certificates.crt" : endpoint.tls_ca;
  // "require" checks the authority too, if that file exists.
  if (endpoint.tls_verify == TlsVerify::kNone) authorities = kNoFile;
  const bool has_certificate = !endpoint.tls_cert.empty();
  // Given a password, libpq fails on an encrypted key, and does not ask at the terminal.
  const char* key_password = "none";
  const std::array names = std::to_array<const char*>(
      {"host", "port", "dbname", "user", "password", "sslmode", "sslrootcert", "gssencmode",
       "replication", "application_name", "client_encoding", "keepalives_idle",
       "keepalives_interval", "sslcert", "sslkey", "sslpassword", nullptr});
  const std::array values = std::to_array<const char*>(
      {host.c_str(), port.c_str(), endpoint.name.c_str(), endpoint.user.c_str(), password.c_str(),
       mode, authorities.c_str(), "disable", replication ? "database" : "", "keysieve", "UTF8",
       "10", "2", has_certificate ? endpoint.tls_cert.c_str() : kNoFile,
       has_certificate ? endpoint.tls_key.c_str() : kNoFile, key_password, nullptr});
  pg_ = PQconnectStartParams(names.data(), values.data(), /*expand_dbname=*/0);
  if (pg_ == nullptr) throw std::bad_alloc();
  PQsetNoticeProcessor(pg_, [](void*, const char*) {}, nullptr);
  const TimePoint deadline = Now() + endpoint.timeout;
  for (auto step = PGRES_POLLING_WRITING; step != PGRES_POLLING_OK; step = PQconnectPoll(pg_)) {
    if (step == PGRES_POLLING_FAILED || PQstatus(pg_) == CONNECTION_BAD) return Broken();
    if (!AwaitSocket(step == PGRES_POLLING_READING ? POLLIN : POLLOUT, deadline))
      return Broken("no answer in time");
  }
  if (!KeepSocket(PQsocket(pg_))) return Broken(ErrnoText(errno));
  return PQsetnonblocking(pg_, 1) == 0 ? Status() : Broken();
}

Error Connection::Broken(std::string_view why) {
  broken_ = true;
  error_code_.clear();
  if (why.empty()) why = PQerrorMessage(pg_);
  return Error{Cat(name_, ": ", why.substr(0, why.find('\n')))};
}

void Connection::Close() {
  broken_ = true;
  PQfinish(std::exchange(pg_, nullptr));
  if (socket_ >= 0) close(std::exchange(socket_, -1));
}

int Connection::process_id() const { return PQbackendPID(pg_); }

bool Connection::AwaitSocket(short events, TimePoint deadline) const {
  return Await(socket_ >= 0 ? socket_ : PQsocket(pg_), events, deadline - Now());
}

// Returns false if `visit` does.
bool Connection::Visit(const PGresult* result, const Visitor& visit) {
  std::vector<std::optional<std::string_view>> values(PQnfields(result));
  for (int row = 0; row < PQntuples(result); ++row) {
    size_t bytes = 0;
    for (int i = 0; i < std::ssize(values); ++i) {
      bytes += values[i].emplace(PQgetvalue(result, row, i), PQgetlength(result, row, i)).size();
      if (PQgetisnull(result, row, i) != 0) values[i].reset();
    }
    bloated_ |= bytes > kBloatingBytes;
    if (!visit(values)) return false;
  }
  return true;
}

// Takes the results of what was sent.
Status Connection::Collect(TimePoint deadline, const Visitor& visit) {
  Status status;
  error_code_.clear();
  for (;;) {
    for (int unsent = 0; (unsent = PQflush(pg_)) != 0 || PQisBusy(pg_) != 0;) {
      if (unsent < 0) return Broken();
      if (!AwaitSocket(unsent > 0 ? POLLIN | POLLOUT : POLLIN, deadline))
        return Broken("no answer in time");
      if (PQconsumeInput(pg_) == 0) return Broken();
    }
    const std::unique_ptr<PGresult, void (*)(PGresult*)> result(PQgetResult(pg_), PQclear);
    const ExecStatusType kind = PQresultStatus(result.get());
    if (!result || kind == PGRES_COPY_BOTH) return status;
    if (kind != PGRES_TUPLES_OK && kind != PGRES_SINGLE_TUPLE && kind != PGRES_COMMAND_OK) {
      const char* cause = PQresultErrorField(result.get(), PG_DIAG_MESSAGE_PRIMARY);
      if (cause == nullptr || PQstatus(pg_) == CONNECTION_BAD) return Broken();
      status = Error{Cat(name_, ": ", cause)};
      if (const char* code = PQresultErrorField(result.get(), PG_DIAG_SQLSTATE)) error_code_ = code;
    }
    if (visit && !Visit(result.get(), visit)) {
      broken_ = true;  // The rest is never read.
      return {};
    }
  }
}

Result<Rows> Connection::CollectRows(TimePoint deadline) {
  Rows rows;
  KS_TRY(Collect(deadline, KeepIn(rows)));
  return rows;
}

// The statement goes in one message, without parameters. With them it would take several, and the
// server would wait for the later ones with the table locked and under no time limit.
Status Connection::Read(const std::string& select, bool row_by_row, const Visitor& visit) {
  if (broken_) return Broken("the connection was lost");
  // A server on Windows or behind a Unix socket cannot time out a send. With a held cursor it keeps
  // the rows aside, and ends the transaction before it sends any.
  const std::string sql =
      has_send_timeout_ ? local_settings_ + select
                        : Cat(pooled_ ? "BEGIN; CLOSE ALL; " : "BEGIN; ", local_settings_,
                              "DECLARE held NO SCROLL CURSOR WITH HOLD FOR ", select, "; COMMIT; ",
                              local_settings_, "FETCH ALL FROM held; CLOSE held");
  if (PQsendQuery(pg_, sql.c_str()) == 0) return Broken();
  if (row_by_row && PQsetSingleRowMode(pg_) == 0) return Broken();
  Status status = Collect(Now() + timeout_, visit);
  if (!status.ok() && !broken_ && !has_send_timeout_) {
    const std::string code = error_code_;
    const bool open = PQtransactionStatus(pg_) != PQTRANS_IDLE;
    broken_ = !Execute(open ? "ROLLBACK" : "CLOSE ALL").ok();
    error_code_ = code;
  }
  return status;
}

Status Connection::ReadPage(const std::string& select, const std::function<void(Row)>& visit) {
  return Read(select, /*row_by_row=*/false, [&visit](Row row) {
    visit(row);
    return true;
  });
}

Status Connection::ReadRows(const std::string& select, const Visitor& visit) {
  Status status = Read(select, /*row_by_row=*/true, visit);
  if (broken_ || bloated_) Close();
  return status;
}

Result<Rows> Connection::Select(const std::string& sql, const Parameters& parameters,
                                std::optional<Duration> timeout) {
  if (!pooled_ || parameters.empty()) return Execute(local_settings_ + sql, parameters, timeout);
  // A statement with parameters must come alone.
  Result<Rows> rows = Execute("BEGIN; " + local_settings_, {}, timeout);
  if (rows.ok()) rows = Execute(sql, parameters, timeout);
  const std::string code = error_code_;
  broken_ = !Execute("COMMIT", {}, timeout).ok();
  error_code_ = code;
  return rows;
}

Result<Rows> Connection::Execute(const std::string& sql, const Parameters& parameters,
                                 std::optional<Duration> timeout) {
  if (broken_) return Broken("the connection was lost");
  std::vector<const char*> values;
  for (const std::string& parameter : parameters) values.push_back(parameter.c_str());
  const int count = static_cast<int>(values.size());
  const TimePoint deadline = Now() + timeout.value_or(timeout_);
  int sent = 0;
  if (count == 0) {
    sent = PQsendQuery(pg_, sql.c_str());
  } else if (keeps_plans_) {
    if (!plans_.contains(sql)) {
      const std::string name = Cat("plan", plans_.size());
      KS_TRY(Prepare(name, sql, deadline));
      plans_[sql] = name;
    }
    sent = PQsendQueryPrepared(pg_, plans_[sql].c_str(), count, values.data(), nullptr, nullptr, 0);
  } else {
    sent = PQsendQueryParams(pg_, sql.c_str(), count, nullptr, values.data(), nullptr, nullptr, 0);
  }
  if (sent == 0) return Broken();
  return CollectRows(deadline);
}

Status Connection::Prepare(const std::string& name, const std::string& sql, TimePoint deadline) {
  if (PQsendPrepare(pg_, name.c_str(), sql.c_str(), 0, nullptr) == 0) return Broken();
  return Collect(deadline, nullptr);
}

Status Connection::KeepPlans() {
  keeps_plans_ = !pooled_;
  return pooled_ ? Status() : Set({"plan_cache_mode = force_generic_plan"});
}

Result<Rows> Connection::SelectPrepared(const std::string& sql, Duration timeout) {
  if (broken_) return Broken("the connection was lost");
  const TimePoint deadline = Now() + timeout;
  if (sql != prepared_) {
    if (!prepared_.empty()) KS_TRY(Select("DEALLOCATE ALL", {}, timeout));
    prepared_.clear();
    KS_TRY(Prepare("reused", sql, deadline));
    prepared_ = sql;
  }
  if (PQsendQueryPrepared(pg_, "reused", 0, nullptr, nullptr, nullptr, 0) == 0) return Broken();
  return CollectRows(deadline);
}

Result<std::vector<std::string>> Connection::SelectOne(const std::string& sql,
                                                       const Parameters& parameters,
                                                       std::optional<Duration> timeout) {
  KS_ASSIGN(Rows rows, Select(sql, parameters, timeout));
  if (rows.empty()) return Error{Cat(name_, ": the table changed while it was being read")};
  return std::move(rows[0]);
}

Result<std::string_view> Connection::Receive(Duration timeout) {
  for (const TimePoint deadline = Now() + timeout;;) {
    char* message = nullptr;
    const int size = PQgetCopyData(pg_, &message, /*async=*/1);
    message_ = {message, PQfreemem};
    bloated_ |= std::cmp_greater(size, kBloatingBytes);
    if (size > 0) return std::string_view(message, size);
    if (size == -1) KS_TRY(Collect(Now() + 100ms, nullptr));  // Which has the server's reason.
    if (size < 0) return Broken(size == -1 ? "it ended the stream" : "");
    if (!AwaitSocket(POLLIN, deadline)) return std::string_view();
    if (PQconsumeInput(pg_) == 0) return Broken();
  }
}

Status Connection::Send(std::string_view message) {
  const bool queued = PQputCopyData(pg_, message.data(), static_cast<int>(message.size())) >= 0;
  return queued && PQflush(pg_) >= 0 ? Status() : Broken();
}

}  // namespace keysieve::postgres
