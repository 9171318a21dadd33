#include "db/mysql/binlog_stream.h"

#include <mysqld_error.h>

#include "base/text.h"

namespace keysieve::mysql {
namespace {

bool IsDenied(const Connection& connection) {
  return connection.last_error() == ER_SPECIFIC_ACCESS_DENIED_ERROR ||
         connection.last_error() == ER_ACCESS_DENIED_ERROR;
}

Error NeedsGrant(const Connection& connection, std::string_view action, std::string_view grant) {
  return Error{Cat("this account may not ", action, "; allow it with: GRANT ", grant, " ON *.* TO ",
                   connection.server().account, ";")};
}

Error NoBinlog() {
  return Error{
      "the server writes no binlog; put log_bin and binlog_format = ROW under [mysqld] in its "
      "config and restart it, or do without the promise by database.feed = \"none\""};
}

Status CheckSettings(Connection& connection, Findings& findings) {
  KS_ASSIGN(const auto settings,
            connection.SelectOne("SELECT @@GLOBAL.log_bin, @@GLOBAL.binlog_format,"
                                 " @@GLOBAL.binlog_row_image"));
  const char* set = connection.server().mariadb ? "SET GLOBAL " : "SET PERSIST ";
  const char* keep = connection.server().mariadb ? " put it under [mysqld] too," : "";
  if (settings[0] != "1") return NoBinlog();
  if (settings[1] != "ROW") {
    findings.Block(Cat("binlog_format is ", settings[1], ", which does not log rows; run: ", set,
                       "binlog_format = 'ROW';", keep, " and have the writers reconnect"));
  }
  if (settings[2] == "MINIMAL") {
    findings.Warn(
        Cat("binlog_row_image is MINIMAL, so some writes are logged without their key and "
            "empty the cache or cause a rebuild; run: ",
            set, "binlog_row_image = 'FULL';"));
  }
  return {};
}

void CheckFilters(const BinlogHead& head, const std::vector<std::string>& schemas,
                  Findings& findings) {
  for (const std::string& schema : schemas) {
    if (head.Logs(schema)) continue;
    return findings.Block(Cat("binlog-do-db or binlog-ignore-db keeps ", schema,
                              " out of the binlog; remove that setting and restart the server"));
  }
  if (head.do_schemas.empty() && head.ignore_schemas.empty()) return;
  findings.Warn(
      "binlog-do-db or binlog-ignore-db is set, so an ALTER or RENAME made from another default "
      "database is hidden from the binlog; remove that setting and restart the server");
}

}  // namespace

bool BinlogHead::Logs(const std::string& schema) const {
  const auto listed = [&](const std::string& list) {
    return Cat(",", list, ",").find(Cat(",", schema, ",")) != std::string::npos;
  };
  return do_schemas.empty() ? !listed(ignore_schemas) : listed(do_schemas);
}

Result<BinlogHead> ReadHead(Connection& connection, std::optional<Duration> timeout) {
  const ServerInfo& server = connection.server();
  const bool renamed = !server.mariadb && server.version >= 80200;
  const Result<Rows> rows =
      connection.Select(renamed ? "SHOW BINARY LOG STATUS" : "SHOW MASTER STATUS", timeout);
  if (IsDenied(connection)) {
    return NeedsGrant(connection, "ask for the binlog's position", "REPLICATION CLIENT");
  }
  if (!rows.ok()) return rows.error();
  if (rows->empty()) return NoBinlog();
  const auto& row = rows->front();
  const auto offset = row.size() < 4 ? std::nullopt : ParseNumber<uint64_t>(row[1]);
  if (!offset) return Error{"the server's binlog position is not understood"};
  return BinlogHead{{row[0], *offset}, row[2], row[3]};
}

Result<std::string> CountResets(Connection& connection, std::optional<Duration> timeout) {
  KS_ASSIGN(const Rows rows, connection.Select("SHOW GLOBAL STATUS LIKE 'Com_reset'", timeout));
  if (rows.empty()) return Error{"the server does not count RESET statements"};
  return rows[0].back();
}

Result<Role> ReadRole(Connection& connection, const Endpoint& endpoint,
                      std::optional<Duration> timeout) {
  const ServerInfo& server = connection.server();
  const char* const logs =
      server.mariadb || server.version < 80026 ? "log_slave_updates" : "log_replica_updates";
  const std::string sql = Cat("SELECT @@GLOBAL.read_only, @@GLOBAL.", logs,
                              server.mariadb ? ", @@GLOBAL.gtid_slave_pos" : ", ''");
  KS_ASSIGN(const Rows rows, connection.Select(sql, timeout));
  if (rows.empty()) return Error{"the server does not tell its role"};
  const auto is_on = [](const std::string& value) { return value != "0" && value != "OFF"; };
  if (is_on(rows[0][0]) && !endpoint.allow_replica) {
    return Role{
        "the server is read-only, like a replica, and cannot tell what the primary has committed; "
        "point database.url at the primary, or accept its lag by database.allow_replica = true",
        /*behind=*/true};
  }
  if (is_on(rows[0][1])) return Role{};
  constexpr const char* kMariadbSources = R"sql(SHOW GLOBAL STATUS WHERE Value NOT IN ('0', 'OFF')
    AND Variable_name IN ('Slaves_running', 'wsrep_connected'))sql";
  KS_ASSIGN(const Rows sources,
            connection.Select(server.mariadb ? kMariadbSources : "SHOW REPLICA STATUS", timeout));
  if (sources.empty())
    return Role{.unlogged_position = rows[0][2], .could_hide_writes = !server.mariadb};
  return Role{
      Cat("the server replicates from another and leaves those writes out of its binlog; put ",
          logs, " under [mysqld] in its config and restart it")};
}

Result<std::string_view> OpenDump(Connection& connection, const BinlogPosition& from,
                                  Duration heartbeat) {
  KS_TRY(connection.StartDump(from.file, static_cast<uint32_t>(from.offset), heartbeat));
  Result<std::string_view> event = connection.ReadEvent();
  if (IsDenied(connection)) return NeedsGrant(connection, "read the binlog", "REPLICATION SLAVE");
  return event;
}

Status CheckBinlog(Connection& connection, const Endpoint& endpoint,
                   const std::vector<std::string>& schemas, Findings& findings) {
  const Result<Role> role = ReadRole(connection, endpoint);
  if (findings.Require(role.status()) && !role->unfit.empty()) findings.Block(role->unfit);
  KS_TRY(CheckSettings(connection, findings));
  const Result<BinlogHead> head = ReadHead(connection);
  if (findings.Require(head.status())) CheckFilters(*head, schemas, findings);
  constexpr uint64_t kFirstEvent = 4;
  const BinlogPosition from = head.ok() ? head->position : BinlogPosition{"", kFirstEvent};
  return OpenDump(connection, from, std::chrono::milliseconds(100)).status();
}

}  // namespace keysieve::mysql
