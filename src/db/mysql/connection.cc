#include "db/mysql/connection.h"

#include <errmsg.h>
#include <mysql.h>
#include <mysqld_error.h>
#include <poll.h>
// After mysql.h, which it needs.
#include <mariadb_rpl.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "base/random.h"
#include "base/text.h"
#include "db/mysql/session.h"

// The library exports it, but its header needs others that are not installed.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int ma_pvio_register_callback(my_bool add,
                                         void (*callback)(int, MYSQL*, const unsigned char*,
                                                          size_t));

namespace keysieve::mysql {
namespace {

constexpr unsigned kQueryTimeout = 3024;  // MySQL's own, which the MariaDB headers lack.
constexpr int kTriesThroughProxy = 16;

unsigned WholeSeconds(Duration duration) {
  return static_cast<unsigned>(std::chrono::ceil<std::chrono::seconds>(duration).count());
}

// The library refuses a server without TLS only if it is to check the name too. Otherwise it would
// log in as plain text. So it is told to check the name until it first writes, which is to ask for
// TLS. It checks the authority whenever it is given one; from 3.4 on, only together with the name.
thread_local MYSQL* skips_name_check = nullptr;

void OnTransfer(int writes, MYSQL* mysql, const unsigned char* /*bytes*/, size_t /*size*/) {
  if (writes == 0 || mysql != skips_name_check) return;
  const my_bool off = 0;
  mysql_options(std::exchange(skips_name_check, nullptr), MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &off);
}

bool ChecksName(TlsVerify verify) {
  return verify == TlsVerify::kIdentity ||
         (verify == TlsVerify::kAuthority && MARIADB_PACKAGE_VERSION_ID >= 30400);
}

MYSQL* NewHandle() {
  static const bool kReady =  // Neither call is thread-safe.
      mysql_library_init(0, nullptr, nullptr) == 0 && ma_pvio_register_callback(1, OnTransfer) == 0;
  MYSQL* handle = kReady ? mysql_init(nullptr) : nullptr;
  if (handle == nullptr) throw std::bad_alloc();
  return handle;
}

WireType TypeOf(const MYSQL_FIELD& field) {
  constexpr unsigned kBinaryCharset = 63;
  switch (field.type) {
    case MYSQL_TYPE_TINY:
    case MYSQL_TYPE_SHORT:
    case MYSQL_TYPE_INT24:
    case MYSQL_TYPE_LONG:
    case MYSQL_TYPE_LONGLONG:
      return WireType::kInteger;
    case MYSQL_TYPE_STRING:
    case MYSQL_TYPE_VAR_STRING:
      if ((field.flags & (ENUM_FLAG | SET_FLAG)) != 0) return WireType::kOther;
      if (field.charsetnr == kBinaryCharset) return WireType::kBinary;
      if (field.type == MYSQL_TYPE_VAR_STRING) return WireType::kVarchar;
      // MariaDB sends a UUID as an unsigned CHAR.
      return (field.flags & UNSIGNED_FLAG) != 0 ? WireType::kUuid : WireType::kChar;
    default:
      return WireType::kOther;
  }
}

std::string Joined(std::span<const Connection::Step> steps) {
  std::string sql;
  for (const Connection::Step& step : steps) sql.append(sql.empty() ? "" : ";").append(step.sql);
  return sql;
}

}  // namespace

std::string BytesLiteral(std::string_view bytes) { return Cat("x'", ToHex(bytes), "'"); }

std::string TextLiteral(std::string_view bytes, std::string_view charset) {
  return Cat("_", charset, " ", BytesLiteral(bytes));
}

Connection::Connection(const Endpoint& endpoint, Duration timeout)
    : ServerConnection("MySQL", endpoint, timeout), mysql_(NewHandle()) {}

Connection::~Connection() {
  if (broken_) Interrupt();
  mysql_close(mysql_);
}

Result<std::unique_ptr<Connection>> Connection::Open(const Endpoint& endpoint, Duration timeout) {
  KS_ASSIGN(const std::string password, endpoint.password.Read());
  std::unique_ptr<Connection> connection(new Connection(endpoint, timeout));
  MYSQL* mysql = connection->mysql_;
  const unsigned connect_seconds = WholeSeconds(endpoint.timeout);
  const unsigned seconds = WholeSeconds(timeout);
  const unsigned protocol = endpoint.socket.empty() ? MYSQL_PROTOCOL_TCP : MYSQL_PROTOCOL_SOCKET;
  const unsigned off = 0;
  const my_bool tls = endpoint.tls ? 1 : 0;
  skips_name_check = endpoint.tls && !ChecksName(endpoint.tls_verify) ? mysql : nullptr;
  mysql_options(mysql, MYSQL_OPT_CONNECT_TIMEOUT, &connect_seconds);
  mysql_options(mysql, MYSQL_OPT_READ_TIMEOUT, &seconds);
  mysql_options(mysql, MYSQL_OPT_WRITE_TIMEOUT, &seconds);
  mysql_options(mysql, MYSQL_OPT_PROTOCOL, &protocol);
  mysql_options(mysql, MYSQL_OPT_LOCAL_INFILE, &off);
  mysql_options(mysql, MYSQL_SET_CHARSET_NAME, "utf8mb4");
  mysql_options(mysql, MYSQL_OPT_SSL_ENFORCE, &tls);
  mysql_options(mysql, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &tls);
  if (!endpoint.tls_ca.empty()) mysql_options(mysql, MYSQL_OPT_SSL_CA, endpoint.tls_ca.c_str());
  if (!endpoint.tls_cert.empty()) {
    mysql_options(mysql, MYSQL_OPT_SSL_CERT, endpoint.tls_cert.c_str());
    mysql_options(mysql, MYSQL_OPT_SSL_KEY, endpoint.tls_key.c_str());
  }
  mysql_optionsv(mysql, MYSQL_OPT_CONNECT_ATTR_ADD, "program_name", "keysieve");
  // With no default schema, so that a missing grant is reported for the table that needs it.
  if (mysql_real_connect(mysql, endpoint.socket.empty() ? endpoint.host.c_str() : nullptr,
                         endpoint.user.c_str(), password.c_str(), nullptr, endpoint.port,
                         endpoint.socket.empty() ? nullptr : endpoint.socket.c_str(),
                         CLIENT_MULTI_STATEMENTS | CLIENT_MULTI_RESULTS) == nullptr) {
    Error failure = connection->Failure();
    if (connection->last_error() == ER_ACCESS_DENIED_ERROR && endpoint.tls &&
        endpoint.tls_cert.empty())
      failure.message +=
          "; if the account requires a certificate, set database.tls_cert and tls_key";
    // The library has one number for a bad certificate and for a handshake that was cut off.
    if (std::strstr(mysql_error(mysql), "certificate") == nullptr) return failure;
    failure.kind = Error::Kind::kBadCertificate;
    if (endpoint.tls_verify == TlsVerify::kIdentity)
      failure.message += R"(; if it names no host, set tls_ca and tls_verify = "authority")";
    return failure;
  }
  if (!connection->KeepSocket(mysql_get_socket(mysql)))
    return Error{Cat("cannot connect to MySQL: ", ErrnoText(errno))};
  // Until that has succeeded, the server's own limit holds, and a busy server may run over it.
  for (const TimePoint deadline = SystemClock().Now() + endpoint.timeout;;) {
    const Status prepared = connection->Prepare();
    if (prepared.ok()) return connection;
    if (!connection->ran_out_of_time() || SystemClock().Now() > deadline) return prepared.error();
  }
}

Status Connection::Prepare() {
  // A proxy greets us with a version of its own, and may answer a plain SELECT @@version too.
  KS_ASSIGN(const auto version, SelectOne("SELECT CAST(CONCAT(@@version) AS BINARY) LIMIT 1"));
  server_.mariadb = version[0].find("MariaDB") != std::string::npos;
  std::vector<std::string_view> numbers = Split(version[0], '.');
  numbers.resize(3, "");
  server_.version = 0;
  for (const std::string_view number : numbers) {
    const std::string digits(number.substr(0, number.find_first_not_of("0123456789")));
    server_.version = 100 * server_.version + ParseNumber<unsigned>(digits).value_or(0);
  }
  std::vector<Step> steps{{"COMMIT AND NO CHAIN NO RELEASE"}};  // What init_connect has begun.
  // The server gives up just before we do, so that nothing lingers and the connection is kept.
  for (std::string& sql : SessionSettings(server_, timeout_ * 9 / 10))
    steps.push_back({std::move(sql)});
  Rows rows;
  steps.push_back(
      {Cat("SELECT ", IdentitySql(server_), ", CURRENT_USER(), @@lower_case_table_names, ",
           InstanceSql(server_), ", CONNECTION_ID()"),
       KeepIn(rows)});
  KS_TRY(Run(Isolation::kCommitted, steps));
  if (rows.empty()) return Error{Cat(name_, " does not tell which server it is")};
  const std::vector<std::string>& row = rows[0];
  const size_t at = row[1].rfind('@');
  identity_ = row[0];
  server_.account = Cat(Quote(row[1].substr(0, at), '\''), "@", Quote(row[1].substr(at + 1), '\''));
  server_.names_ignore_case = row[2] != "0";
  instance_ = row[3];
  // Such proxies greet us with a number of their own.
  behind_proxy_ = row[4] != Cat(mysql_thread_id(mysql_));
  // Written with @@, this sets the level for one transaction. Any other word than a level fails it.
  const bool renamed = server_.version >= (server_.mariadb ? 110100 : 80000);
  check_ = Cat("SET @@", renamed ? "transaction" : "tx", "_isolation = IF(", InstanceSql(server_),
               " != ", Quote(instance_, '\''), ", 'another server', ");
  return {};
}

bool Connection::met_lock() const { return !broken_ && last_error_ == ER_LOCK_WAIT_TIMEOUT; }

bool Connection::ran_out_of_time() const {
  return met_lock() ||
         (!broken_ && (last_error_ == ER_STATEMENT_TIMEOUT || last_error_ == kQueryTimeout));
}

Error Connection::Failure() {
  last_error_ = mysql_errno(mysql_);
  broken_ |=
      (last_error_ >= CR_MIN_ERROR && last_error_ <= CR_MAX_ERROR) || last_error_ >= CER_MIN_ERROR;
  return Error{Cat(name_, ": ", mysql_error(mysql_))};
}

Status Connection::Run(Isolation of_first, std::span<const Step> steps,
                       std::optional<Duration> timeout) {
  last_error_ = 0;
  if (broken_) return Error{Cat(name_, ": the connection was lost")};
  const std::string sql = Joined(steps);
  const bool checks = !check_.empty() && (always_checks_ || of_first != Isolation::kCommitted ||
                                          !home_ || home_->behind_proxy);
  const Duration limit = timeout.value_or(timeout_);
  return ReadResults(checks ? SendChecked(of_first, sql, limit) : Send(sql, limit), steps);
}

Status Connection::Post(std::span<const Step> steps) {
  last_error_ = 0;
  if (broken_) return Error{Cat(name_, ": the connection was lost")};
  const std::string sql = Joined(steps);
  if (mysql_send_query(mysql_, sql.data(), sql.size()) != 0) return Failure();
  ++statements_;
  return {};
}

bool Connection::AwaitAnswer(Duration timeout) const { return Await(socket_, POLLIN, timeout); }

Status Connection::Collect(std::span<const Step> steps) {
  return ReadResults(mysql_read_query_result(mysql_) == 0 ? Status() : Failure(), steps);
}

Status Connection::ReadResults(Status first, std::span<const Step> steps) {
  Status status = std::move(first);
  for (size_t i = 0; i < steps.size() && status.ok() && !broken_; ++i) {
    if (i > 0) status = NextResult();
    if (status.ok()) status = ReadRows(steps[i]);
  }
  if (!broken_) ShrinkBuffer();
  return status;
}

Status Connection::Query(const std::string& sql, const RowVisitor& visit,
                         std::optional<Duration> timeout) {
  return Run(Isolation::kCommitted, std::array{Step{sql, visit}}, timeout);
}

Status Connection::LimitStatements(Duration limit) {
  return Query("SET " + TimeLimits(server_, limit));
}

// Reads as far as the start of the first statement's result.
Status Connection::Send(const std::string& sql, Duration timeout) {
  last_error_ = 0;
  if (mysql_send_query(mysql_, sql.data(), sql.size()) != 0) return Failure();
  ++statements_;
  // The library's own timeouts are in whole seconds.
  if (!Await(socket_, POLLIN, timeout)) {
    broken_ = true;
    return Error{Cat(name_, " did not answer in ", Milliseconds(timeout), " ms")};
  }
  return mysql_read_query_result(mysql_) == 0 ? Status() : Failure();
}

// A server runs no more of a packet once a statement has failed.
Status Connection::SendChecked(Isolation of_first, const std::string& sql, Duration timeout) {
  const char* const level = of_first == Isolation::kCommitted ? "COMMITTED" : "UNCOMMITTED";
  const std::string packet = Cat(check_, "'READ-", level, "');", sql);
  for (int tries = 0; tries < kTriesThroughProxy; ++tries) {
    Status checked = Send(packet, timeout);
    if (checked.ok()) return NextResult();
    if (last_error_ != ER_WRONG_VALUE_FOR_VAR) return checked;
    if (home_) home_->behind_proxy = true;
  }
  broken_ = true;
  return Error{Cat(name_, " passes the statements of one connection on to another server; point ",
                   "database.url at the primary itself")};
}

Status Connection::NextResult() {
  ++statements_;
  const int next = mysql_next_result(mysql_);
  if (next >= 0) return next == 0 ? Status() : Failure();
  broken_ = true;
  return Error{Cat(name_, " ran only one of several statements that were sent together; point ",
                   "database.url at the primary itself")};
}

Status Connection::ReadRows(const Step& step) {
  if (mysql_field_count(mysql_) == 0) return {};
  const std::unique_ptr<MYSQL_RES, decltype(&mysql_free_result)> result(mysql_use_result(mysql_),
                                                                        mysql_free_result);
  if (!result) return Failure();
  for (unsigned i = 0; i < step.first_columns.size(); ++i) {
    step.first_columns[i] = TypeOf(*mysql_fetch_field_direct(result.get(), i));
  }
  std::vector<std::optional<std::string_view>> values(mysql_num_fields(result.get()));
  while (MYSQL_ROW row = mysql_fetch_row(result.get())) {
    const unsigned long* lengths = mysql_fetch_lengths(result.get());
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] =
          row[i] == nullptr ? std::nullopt : std::optional(std::string_view(row[i], lengths[i]));
    }
    if (step.visit && !step.visit(values)) {
      broken_ = true;
      Interrupt();  // Or the library would read the rest.
      return {};
    }
  }
  return mysql_errno(mysql_) == 0 ? Status() : Failure();
}

// The library grows its buffer to the largest packet, and has no call that shrinks it.
void Connection::ShrinkBuffer() {
  constexpr unsigned long kKept = 256 << 10;
  constexpr size_t kHeaders = 16;  // It writes a little past `max_packet`.
  NET& net = mysql_->net;
  if (net.max_packet <= kKept || net.buff == nullptr) return;
  auto* const smaller = static_cast<unsigned char*>(std::malloc(kKept + kHeaders));
  if (smaller == nullptr) return;
  std::free(net.buff);
  net.buff = net.write_pos = net.read_pos = smaller;
  net.buff_end = smaller + kKept;
  net.max_packet = kKept;
}

Result<Rows> Connection::Select(const std::string& sql, std::optional<Duration> timeout) {
  Rows rows;
  KS_TRY(Query(sql, KeepIn(rows), timeout));
  return rows;
}

Result<Rows> Connection::SelectUnchecked(const std::string& sql, std::optional<Duration> timeout) {
  const bool checked = std::exchange(always_checks_, false);
  Result<Rows> rows = Select(sql, timeout);
  always_checks_ = checked;
  return rows;
}

Result<std::vector<std::string>> Connection::SelectOne(const std::string& sql) {
  KS_ASSIGN(Rows rows, Select(sql));
  if (rows.empty()) return Error{Cat(name_, " gave no row for ", sql)};
  return std::move(rows[0]);
}

Status Connection::StartDump(const std::string& file, uint32_t offset, Duration heartbeat) {
  // Naming any checksum says that we can read all of them. A dump that waits for us keeps its file
  // from being purged. No commit must wait for us, whatever init_connect has set.
  KS_TRY(
      Query(Cat("SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE',"
                " net_write_timeout = 3, @rpl_semi_sync_slave = 0, @rpl_semi_sync_replica = 0,"
                " @mariadb_slave_capability = 4, @master_heartbeat_period = ",
                heartbeat.count(), ", @source_heartbeat_period = ", heartbeat.count())));
  const std::unique_ptr<MARIADB_RPL, decltype(&mariadb_rpl_close)> dump(mariadb_rpl_init(mysql_),
                                                                        mariadb_rpl_close);
  if (!dump) return Failure();
  // Two readers with one id disconnect each other. People give their replicas small ones.
  const auto id = static_cast<unsigned>(RandomSeed() | 0x80000000);
  mariadb_rpl_optionsv(dump.get(), MARIADB_RPL_FILENAME, file.c_str(), file.size());
  mariadb_rpl_optionsv(dump.get(), MARIADB_RPL_START, static_cast<unsigned long>(offset));
  mariadb_rpl_optionsv(dump.get(), MARIADB_RPL_SERVER_ID, id);
  const bool started = mariadb_rpl_open(dump.get()) == 0;
  broken_ = true;
  return started ? Status() : Failure();
}

void Connection::RefuseLargePackets() { mysql_->net.max_packet_size = 64 << 10; }

// The library's own event parser stops at events of newer servers, so only its transport is used.
Result<std::string_view> Connection::ReadEvent() {
  ShrinkBuffer();
  const unsigned long length = mysql_net_read_packet(mysql_);
  if (length == packet_error) return Failure();
  const std::string_view packet(reinterpret_cast<const char*>(mysql_->net.read_pos), length);
  if (packet[0] != 0) return Error{Cat(name_, " ended the binlog stream")};
  return packet.substr(1);
}

}  // namespace keysieve::mysql
