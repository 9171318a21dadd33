#include "db/mysql/binlog_stream.h"

#include <mysqld_error.h>

#include "base/text.h"
#include "db/mysql/role.h"

namespace keysieve::mysql {
namespace {

Error NeedsGrant(const Connection& connection, std::string_view action, std::string_view grant) {
  return Error{Cat("this account may not ", action, "; allow it with: GRANT ", grant, " ON *.* TO ",
                   connection.server().account, ";")};
}

Error NoBinlog() {
  return Error{
      "the server writes no binlog; put log_bin, server_id = 1 and binlog_format = ROW under "
      "[mysqld] in its "
      "config and restart it, or do without the promise by database.feed = \"none\""};
}

Status CheckRole(Connection& connection, const Endpoint& endpoint, Findings& findings) {
  KS_ASSIGN(const Role role, ReadRole(connection, endpoint));
  if (!role.doubt.empty()) findings.Warn(role.doubt);
  return role.unfit.empty() ? Status() : Error{role.unfit};
}

Status CheckSettings(Connection& connection, Findings& findings) {
  KS_ASSIGN(const auto settings,
            connection.SelectOne("SELECT @@GLOBAL.log_bin, @@GLOBAL.binlog_format,"
                                 " @@GLOBAL.binlog_row_image"));
  const bool persists = !connection.server().mariadb && !connection.server().is_57();
  const char* set = persists ? "SET PERSIST " : "SET GLOBAL ";
  const char* keep = persists ? "" : " put it under [mysqld] too,";
  if (settings[0] != "1") return NoBinlog();
  KS_ASSIGN(const Rows engine,
            connection.Select("SHOW GLOBAL VARIABLES LIKE 'binlog\\_storage\\_engine'"));
  if (!engine.empty() && !engine[0].back().empty()) {
    return Error{Cat("binlog_storage_engine is ", engine[0].back(),
                     ", and keysieve reads only the classic binlog; remove that setting and "
                     "restart the server, or do without the promise by database.feed = \"none\"")};
  }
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

void CheckFilters(Connection& connection, const BinlogHead& head,
                  const std::vector<std::string>& schemas, Findings& findings) {
  Names names(connection);
  for (const std::string& schema : schemas) {
    if (!findings.Require(head.CheckLogs(schema, connection.server(), names))) return;
  }
  if (head.do_schemas.empty() && head.ignore_schemas.empty()) return;
  findings.Warn(
      "binlog-do-db or binlog-ignore-db is set, so an ALTER or RENAME made from another default "
      "database is hidden from the binlog; remove that setting and restart the server");
}

}  // namespace

Status BinlogHead::CheckLogs(const std::string& schema, const ServerInfo& server,
                             Names& names) const {
  const bool only_listed = !do_schemas.empty();
  std::string list = only_listed ? do_schemas : ignore_schemas;
  // MariaDB compares the list as it was written with the folded name.
  if (!server.mariadb) {
    KS_ASSIGN(list, names.Fold(list));
  }
  KS_ASSIGN(const std::string folded, names.Fold(schema));
  const bool listed = Cat(",", list, ",").find(Cat(",", folded, ",")) != std::string::npos;
  if (listed == only_listed) return {};
  return Error{Cat("binlog-do-db or binlog-ignore-db keeps ", schema,
                   " out of the binlog; remove that setting and restart the server")};
}

Status BinlogHead::CheckLogs(const Table& table, const ServerInfo& server, Names& names) const {
  KS_TRY(CheckLogs(table.name.schema, server, names));
  if (do_schemas.empty() && ignore_schemas.empty()) return {};
  const std::string cascade = Cat("changes cascade to ", table.name.ToString(), " from ");
  for (const Ancestor& ancestor : table.ancestors) {
    if (ancestor.name == TableName()) {
      return Error{Cat(cascade,
                       "a table that may not be read, so binlog-do-db or binlog-ignore-db could "
                       "hide them; grant SELECT on the tables that its foreign keys lead to, or "
                       "remove that setting and restart the server")};
    }
    const Status logged = CheckLogs(ancestor.name.schema, server, names);
    if (!logged.ok())
      return Error{Cat(cascade, ancestor.name.ToString(), ", and ", logged.error().message)};
  }
  return {};
}

Result<BinlogHead> ReadHead(Connection& connection) {
  const Result<Rows> rows = connection.Select(HeadStatement(connection));
  if (WasDenied(connection)) return NeedsClientGrant(connection);
  if (!rows.ok()) return rows.error();
  return ParseHead(*rows);
}

const char* HeadStatement(const Connection& connection) {
  const ServerInfo& server = connection.server();
  const bool renamed = !server.mariadb && server.version >= 80200;
  return renamed ? "SHOW BINARY LOG STATUS" : "SHOW MASTER STATUS";
}

Result<BinlogHead> ParseHead(const Rows& rows) {
  if (rows.empty()) return NoBinlog();
  const auto& row = rows.front();
  const auto offset = row.size() < 4 ? std::nullopt : ParseNumber<uint64_t>(row[1]);
  if (!offset) return Error{"the server's binlog position is not understood"};
  return BinlogHead{{row[0], *offset}, row[2], row[3]};
}

bool WasDenied(const Connection& connection) {
  return connection.last_error() == ER_SPECIFIC_ACCESS_DENIED_ERROR ||
         connection.last_error() == ER_ACCESS_DENIED_ERROR;
}

Error NeedsClientGrant(const Connection& connection) {
  return NeedsGrant(connection, "ask for the binlog's position", "REPLICATION CLIENT");
}

Result<std::string_view> OpenDump(Connection& connection, const BinlogPosition& from,
                                  Duration heartbeat) {
  KS_TRY(connection.StartDump(from.file, static_cast<uint32_t>(from.offset), heartbeat));
  Result<std::string_view> event = connection.ReadEvent();
  if (WasDenied(connection)) return NeedsGrant(connection, "read the binlog", "REPLICATION SLAVE");
  return event;
}

Status CheckBinlog(Connection& connection, const Endpoint& endpoint,
                   const std::vector<std::string>& schemas, Findings& findings) {
  findings.Require(CheckRole(connection, endpoint, findings));
  KS_TRY(CheckSettings(connection, findings));
  const Result<BinlogHead> head = ReadHead(connection);
  if (findings.Require(head.status())) CheckFilters(connection, *head, schemas, findings);
  constexpr uint64_t kFirstEvent = 4;
  const BinlogPosition from = head.ok() ? head->position : BinlogPosition{"", kFirstEvent};
  return OpenDump(connection, from, std::chrono::milliseconds(100)).status();
}

}  // namespace keysieve::mysql
