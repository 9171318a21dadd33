#include "db/mysql/connection.h"

#include <errmsg.h>
#include <mysql.h>
#include <poll.h>
// After mysql.h, which it needs.
#include <mariadb_rpl.h>

#include <cerrno>

#include "base/random.h"
#include "base/text.h"

namespace keysieve::mysql {
namespace {

unsigned WholeSeconds(Duration duration) {
  return static_cast<unsigned>(std::chrono::ceil<std::chrono::seconds>(duration).count());
}

MYSQL* NewHandle() {
  static const int kInitialised = mysql_library_init(0, nullptr, nullptr);  // Not thread-safe.
  MYSQL* handle = kInitialised == 0 ? mysql_init(nullptr) : nullptr;
  if (handle == nullptr) throw std::bad_alloc();
  return handle;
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
  std::unique_ptr<Connection> connection(new Connection(endpoint, timeout));
  MYSQL* mysql = connection->mysql_;
  const unsigned connect_seconds = WholeSeconds(endpoint.timeout);
  const unsigned seconds = WholeSeconds(timeout);
  const unsigned tcp = MYSQL_PROTOCOL_TCP;
  const unsigned off = 0;
  const my_bool tls = endpoint.tls ? 1 : 0;
  mysql_options(mysql, MYSQL_OPT_CONNECT_TIMEOUT, &connect_seconds);
  mysql_options(mysql, MYSQL_OPT_READ_TIMEOUT, &seconds);
  mysql_options(mysql, MYSQL_OPT_WRITE_TIMEOUT, &seconds);
  mysql_options(mysql, MYSQL_OPT_PROTOCOL, &tcp);
  mysql_options(mysql, MYSQL_OPT_LOCAL_INFILE, &off);
  mysql_options(mysql, MYSQL_SET_CHARSET_NAME, "utf8mb4");
  mysql_options(mysql, MYSQL_OPT_SSL_ENFORCE, &tls);
  mysql_options(mysql, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &tls);
  if (!endpoint.tls_ca.empty()) mysql_options(mysql, MYSQL_OPT_SSL_CA, endpoint.tls_ca.c_str());
  mysql_optionsv(mysql, MYSQL_OPT_CONNECT_ATTR_ADD, "program_name", "keysieve");
  // With no default schema, so that a missing grant is reported for the table that needs it.
  if (mysql_real_connect(mysql, endpoint.host.c_str(), endpoint.user.c_str(),
                         endpoint.password.c_str(), nullptr, endpoint.port, nullptr,
                         0) == nullptr) {
    return connection->Failure();
  }
  if (!connection->KeepSocket(mysql_get_socket(mysql)))
    return Error{Cat("cannot connect to MySQL: ", ErrnoText(errno))};
  KS_TRY(connection->Prepare());
  return connection;
}

Status Connection::Prepare() {
  server_.mariadb = mariadb_connection(mysql_) != 0;
  server_.version = mysql_get_server_version(mysql_);
  // A read that we have given up on must not go on waiting for a table's lock.
  KS_TRY(
      Query(Cat("SET NAMES utf8mb4, autocommit = 1, sql_mode = '', sql_quote_show_create = 1,"
                " sql_select_limit = 18446744073709551615, lock_wait_timeout = ",
                WholeSeconds(timeout_))));
  KS_TRY(Query("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED"));
  KS_ASSIGN(const auto row, SelectOne(Cat("SELECT CONCAT_WS(' ', @@server_id, @@hostname, @@port",
                                          server_.mariadb ? "" : ", @@server_uuid",
                                          "), CURRENT_USER(), @@lower_case_table_names")));
  const size_t at = row[1].rfind('@');
  identity_ = row[0];
  server_.account = Cat(Quote(row[1].substr(0, at), '\''), "@", Quote(row[1].substr(at + 1), '\''));
  server_.names_ignore_case = row[2] != "0";
  return {};
}

Error Connection::Failure() {
  last_error_ = mysql_errno(mysql_);
  broken_ |=
      (last_error_ >= CR_MIN_ERROR && last_error_ <= CR_MAX_ERROR) || last_error_ >= CER_MIN_ERROR;
  return Error{Cat(name_, ": ", mysql_error(mysql_))};
}

Status Connection::Query(const std::string& sql, const RowVisitor& visit,
                         std::optional<Duration> timeout) {
  last_error_ = 0;
  if (broken_) return Error{Cat(name_, ": the connection was lost")};
  if (mysql_send_query(mysql_, sql.data(), sql.size()) != 0) return Failure();
  // The library's own timeouts are in whole seconds.
  if (const Duration limit = timeout.value_or(timeout_); !Await(socket_, POLLIN, limit)) {
    broken_ = true;
    return Error{Cat(name_, " did not answer in ", Milliseconds(limit), " ms")};
  }
  if (mysql_read_query_result(mysql_) != 0) return Failure();
  if (mysql_field_count(mysql_) == 0) return {};
  const std::unique_ptr<MYSQL_RES, decltype(&mysql_free_result)> result(mysql_use_result(mysql_),
                                                                        mysql_free_result);
  if (!result) return Failure();
  std::vector<std::optional<std::string_view>> values(mysql_num_fields(result.get()));
  while (MYSQL_ROW row = mysql_fetch_row(result.get())) {
    const unsigned long* lengths = mysql_fetch_lengths(result.get());
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] =
          row[i] == nullptr ? std::nullopt : std::optional(std::string_view(row[i], lengths[i]));
    }
    if (visit && !visit(values)) {
      broken_ = true;
      Interrupt();  // Or the library would read the rest.
      return {};
    }
  }
  return mysql_errno(mysql_) == 0 ? Status() : Failure();
}

Result<Rows> Connection::Select(const std::string& sql, std::optional<Duration> timeout) {
  Rows rows;
  const auto keep = [&rows](Row row) {
    AppendRow(rows, row);
    return true;
  };
  KS_TRY(Query(sql, keep, timeout));
  return rows;
}

Result<std::vector<std::string>> Connection::SelectOne(const std::string& sql) {
  KS_ASSIGN(Rows rows, Select(sql));
  if (rows.empty()) return Error{Cat(name_, " gave no row for ", sql)};
  return std::move(rows[0]);
}

Status Connection::StartDump(const std::string& file, uint32_t offset, Duration heartbeat) {
  // Naming any checksum says that we can read all of them.
  KS_TRY(
      Query(Cat("SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE',"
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

// The library's own event parser stops at events of newer servers, so only its transport is used.
Result<std::string_view> Connection::ReadEvent() {
  const unsigned long length = mysql_net_read_packet(mysql_);
  if (length == packet_error) return Failure();
  const std::string_view packet(reinterpret_cast<const char*>(mysql_->net.read_pos), length);
  if (packet[0] != 0) return Error{Cat(name_, " ended the binlog stream")};
  return packet.substr(1);
}

}  // namespace keysieve::mysql
