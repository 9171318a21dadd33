#include "db/mysql/role.h"

#include "base/text.h"
#include "db/mysql/binlog_stream.h"

namespace keysieve::mysql {
namespace {

constexpr const char* kListMariadbChannels = "SHOW ALL SLAVES STATUS";

// For a switch or a count. One that the server lacks is off.
bool IsSet(const std::string& value) {
  return value != "OFF" && value.find_first_not_of("0.") != std::string::npos;
}

}  // namespace

Result<RoleReader> RoleReader::For(Connection& connection, const Endpoint& endpoint) {
  RoleReader reader(connection, endpoint.allow_replica);
  KS_ASSIGN(Values values, reader.Show("VARIABLES",
                                       "'log_slave_updates', 'log_replica_updates', 'wsrep_on',"
                                       " 'wsrep_provider', 'group_replication_group_name'",
                                       {}));
  reader.logs_replicated_ =
      IsSet(values["log_replica_updates"]) || IsSet(values["log_slave_updates"]);
  const std::string provider = Lower(values["wsrep_provider"]);
  reader.in_galera_ = !provider.empty() && provider != "none" && values["wsrep_on"] != "OFF";
  reader.has_group_plugin_ = values.contains("group_replication_group_name");
  if (connection.server().mariadb) {
    const Status listed = connection.Select(kListMariadbChannels).status();
    reader.may_list_channels_ = listed.ok();
    if (!listed.ok() && !WasDenied(connection)) return listed.error();
  }
  return reader;
}

Result<Role> RoleReader::Read() const {
  const bool mariadb = connection_->server().mariadb;
  KS_ASSIGN(const auto row, connection_->SelectOne(Cat("SELECT @@GLOBAL.read_only",
                                                       mariadb ? ", @@gtid_slave_pos" : "")));
  if (minds_read_only() && IsSet(row[0])) return ReadOnly();
  KS_ASSIGN(Role role, ReadSources());
  if (mariadb && !logs_replicated_) role.unlogged_position = row.back();
  return role;
}

Role RoleReader::ReadOnly() {
  return {
      "the server is read-only, like a replica, and cannot tell what the primary has committed; "
      "point database.url at the primary, or accept its lag by database.allow_replica = true",
      /*behind=*/true};
}

Result<Role> RoleReader::ReadSources(std::optional<Duration> timeout) const {
  if (allow_replica_ && logs_replicated_) return Role{};
  if (in_galera_ && !logs_replicated_) {
    return Role{
        Cat("the server is a Galera node, and leaves the other nodes' writes out of its "
            "binlog; ",
            LogReplicatedAdvice())};
  }
  KS_ASSIGN(const Source source, FindSource(timeout));
  if (source.evidence.empty()) {
    Role role{.doubt = source.doubt};
    if (logs_replicated_ || connection_->server().mariadb) return role;
    // So that a short spell as a replica cannot pass between two looks.
    const std::string counter = Cat("com_", Lower(ReplicaWord()), "_start");
    KS_ASSIGN(Values starts, Show("STATUS", Quote(counter, '\''), timeout));
    role.unlogged_position = starts[counter];
    return role;
  }
  if (allow_replica_) {
    return Role{Cat("the server ", source.evidence, ", and leaves those writes out of its binlog; ",
                    LogReplicatedAdvice())};
  }
  return Role{
      Cat("the server ", source.evidence,
          ", and cannot tell what that has committed; point database.url at the primary; ",
          source.remedy, "or, if lag is acceptable or all writes come to this server, set ",
          "database.allow_replica = true", logs_replicated_ ? "" : " and " + LogReplicatedAdvice()),
      /*behind=*/true};
}

Result<RoleReader::Values> RoleReader::Show(std::string_view what, std::string_view names,
                                            std::optional<Duration> timeout) const {
  KS_ASSIGN(const Rows rows,
            connection_->Select(Cat("SHOW GLOBAL ", what, " WHERE Variable_name IN (", names, ")"),
                                timeout));
  Values values;
  for (const auto& row : rows) values[Lower(row.front())] = row.back();
  return values;
}

// A channel that is stopped counts too: its source goes on committing, and it may resume.
Result<RoleReader::Source> RoleReader::FindSource(std::optional<Duration> timeout) const {
  if (!may_list_channels_) return GuessMariadbSource(timeout);
  const bool mariadb = connection_->server().mariadb;
  const auto channels = connection_->Select(
      mariadb ? kListMariadbChannels : Cat("SHOW ", ReplicaWord(), " STATUS"), timeout);
  if (WasDenied(*connection_)) return NeedsClientGrant(*connection_);
  if (!channels.ok()) return channels.error();
  if (!channels->empty()) {
    return Source{"is set up to replicate from another",
                  Cat("if this one was promoted, drop each of its channels by RESET ",
                      ReplicaWord(), " ALL; ")};
  }
  if (!has_group_plugin_) return Source{};
  // The secondaries of a group with one primary are read-only.
  KS_ASSIGN(
      Values group,
      Show("VARIABLES", "'group_replication_group_name', 'group_replication_single_primary_mode'",
           timeout));
  if (group["group_replication_group_name"].empty() ||
      IsSet(group["group_replication_single_primary_mode"])) {
    return Source{};
  }
  return Source{"shares a replication group with another primary"};
}

// Without SLAVE MONITOR, which an account made for keysieve need not have. A channel that runs
// always shows. One that is stopped leaves traces, which stay when RESET REPLICA ALL drops it.
Result<RoleReader::Source> RoleReader::GuessMariadbSource(std::optional<Duration> timeout) const {
  KS_ASSIGN(Values status, Show("STATUS",
                                "'Slaves_running', 'Slave_heartbeat_period', 'Com_change_master',"
                                " 'Com_reset'",
                                timeout));
  if (IsSet(status["slaves_running"])) return Source{"replicates from another"};
  if (!IsSet(status["slave_heartbeat_period"]) && !IsSet(status["com_change_master"]))
    return Source{};
  const std::string grant =
      Cat("GRANT SLAVE MONITOR ON *.* TO ", connection_->server().account, ";");
  if (!IsSet(status["com_reset"])) {
    return Source{"is set up to replicate from another",
                  Cat("if this one was promoted, drop each of its channels by RESET REPLICA ALL; "
                      "if it has none, let keysieve see that by ",
                      grant, " ")};
  }
  return Source{.doubt = Cat("the server has been a replica, and this account may not see whether "
                             "it still is a stopped one; allow it with: ",
                             grant)};
}

const char* RoleReader::ReplicaWord() const {
  const ServerInfo& server = connection_->server();
  return !server.mariadb && server.version < 80022 ? "SLAVE" : "REPLICA";
}

std::string RoleReader::LogReplicatedAdvice() const {
  const ServerInfo& server = connection_->server();
  return Cat("put ",
             server.mariadb || server.version < 80026 ? "log_slave_updates" : "log_replica_updates",
             " under [mysqld] in its config and restart it");
}

Result<Role> ReadRole(Connection& connection, const Endpoint& endpoint) {
  KS_ASSIGN(const RoleReader reader, RoleReader::For(connection, endpoint));
  return reader.Read();
}

std::string WhyUnfit(Connection& connection, const Endpoint& endpoint) {
  const Result<Role> role = ReadRole(connection, endpoint);
  return role.ok() ? role->unfit : role.error().message;
}

}  // namespace keysieve::mysql
