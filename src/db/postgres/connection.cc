#include "db/postgres/connection.h"

#include <libpq-fe.h>
#include <poll.h>

#include "base/text.h"

namespace keysieve::postgres {
namespace {

using namespace std::chrono_literals;

TimePoint Now() { return SystemClock().Now(); }

}  // namespace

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
  // Row-level security would hide rows silently. Turned off, it is an error instead.
  KS_ASSIGN(const auto started,
            connection->SelectOne(
                Cat("SET row_security = off; SET default_transaction_isolation = 'read committed';"
                    " SET synchronous_commit = local; SET DateStyle = ISO; SET TimeZone = UTC;"
                    " SET bytea_output = hex; SET extra_float_digits = 1; SET jit = off;"
                    " SET client_connection_check_interval = 1000; SET statement_timeout = ",
                    replication ? 0 : Milliseconds(timeout),
                    "; SELECT pg_postmaster_start_time(), current_database()")));
  connection->identity_ = Join(started, " ");
  return connection;
}

Status Connection::Connect(const Endpoint& endpoint, bool replication) {
  const std::string port = Cat(endpoint.port);
  const std::string authorities =
      endpoint.tls_ca.empty() ? "/etc/ssl/certs/ca-certificates.crt" : endpoint.tls_ca;
  const std::array names = std::to_array<const char*>(
      {"host", "port", "dbname", "user", "password", "sslmode", "sslrootcert", "gssencmode",
       "replication", "application_name", "client_encoding", "keepalives_idle",
       "keepalives_interval", nullptr});
  const std::array values = std::to_array<const char*>(
      {endpoint.host.c_str(), port.c_str(), endpoint.name.c_str(), endpoint.user.c_str(),
       endpoint.password.c_str(), endpoint.tls ? "verify-full" : "disable", authorities.c_str(),
       "disable", replication ? "database" : "false", "keysieve", "UTF8", "10", "2", nullptr});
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
  if (why.empty()) why = PQerrorMessage(pg_);
  return Error{Cat(name_, ": ", why.substr(0, why.find('\n')))};
}

bool Connection::AwaitSocket(short events, TimePoint deadline) const {
  return Await(socket_ >= 0 ? socket_ : PQsocket(pg_), events, deadline - Now());
}

// Takes the results of what was sent.
Status Connection::Collect(TimePoint deadline, const std::function<void(Row)>& visit) {
  Status status;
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
    if (kind != PGRES_TUPLES_OK && kind != PGRES_COMMAND_OK) {
      const char* cause = PQresultErrorField(result.get(), PG_DIAG_MESSAGE_PRIMARY);
      if (cause == nullptr || PQstatus(pg_) == CONNECTION_BAD) return Broken();
      status = Error{Cat(name_, ": ", cause)};
    }
    std::vector<std::optional<std::string_view>> values(PQnfields(result.get()));
    for (int row = 0; visit && row < PQntuples(result.get()); ++row) {
      for (int i = 0; i < std::ssize(values); ++i) {
        values[i].emplace(PQgetvalue(result.get(), row, i), PQgetlength(result.get(), row, i));
        if (PQgetisnull(result.get(), row, i) != 0) values[i].reset();
      }
      visit(values);
    }
  }
}

Status Connection::Query(const std::string& sql, const Parameters& parameters,
                         const std::function<void(Row)>& visit, std::optional<Duration> timeout) {
  if (broken_) return Broken("the connection was lost");
  const TimePoint deadline = Now() + timeout.value_or(timeout_);
  std::vector<const char*> values;
  for (const std::string& parameter : parameters) values.push_back(parameter.c_str());
  const int count = static_cast<int>(values.size());
  int sent = 0;
  if (sql == reused_) {
    if (!prepared_) {
      if (PQsendPrepare(pg_, "reused", sql.c_str(), count, nullptr) == 0) return Broken();
      KS_TRY(Collect(deadline, nullptr));
      prepared_ = true;
    }
    sent = PQsendQueryPrepared(pg_, "reused", count, values.data(), nullptr, nullptr, 0);
  } else if (count > 0) {
    sent = PQsendQueryParams(pg_, sql.c_str(), count, nullptr, values.data(), nullptr, nullptr, 0);
  } else {
    sent = PQsendQuery(pg_, sql.c_str());
  }
  return sent == 0 ? Broken() : Collect(deadline, visit);
}

Result<Rows> Connection::Select(const std::string& sql, const Parameters& parameters,
                                std::optional<Duration> timeout) {
  Rows rows;
  KS_TRY(Query(sql, parameters, [&rows](Row row) { AppendRow(rows, row); }, timeout));
  return rows;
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
