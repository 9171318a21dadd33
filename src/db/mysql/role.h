#pragma once

#include <map>
#include <optional>
#include <string>

#include "db/mysql/connection.h"

// Whether a server's binlog has every commit that has returned, for the feed and the checks.
namespace keysieve::mysql {

// Where a server stands in replication.
struct Role {
  // Why its binlog cannot vouch for an absent row. Empty if it can.
  std::string unfit;
  bool behind = false;  // It may lack commits that have returned elsewhere.
  // Changes whenever the server may have applied a replicated write that it does not log.
  std::string unlogged_position;
  std::string doubt;  // What could not be ruled out, for a warning.
};

// Reads the role over one connection, which must outlive it.
class RoleReader {
 public:
  // Reads what only a restart changes.
  static Result<RoleReader> For(Connection& connection, const Endpoint& endpoint);

  Result<Role> Read() const;
  // The dearer part of Read(): whether the server replicates from another. It gives MySQL's
  // unlogged_position, and not MariaDB's.
  Result<Role> ReadSources(std::optional<Duration> timeout = {}) const;
  // The rest is judged by whoever reads @@read_only, and on MariaDB @@gtid_slave_pos.
  static Role ReadOnly();
  bool minds_read_only() const { return !allow_replica_; }

  // Whether writes that come from other servers go into the binlog.
  bool logs_replicated() const { return logs_replicated_; }
  bool in_galera() const { return in_galera_; }

 private:
  using Values = std::map<std::string, std::string>;  // By lower-case name.
  struct Source {
    std::string evidence;  // Empty if none was found.
    std::string remedy;    // Besides allow_replica.
    std::string doubt;
  };

  RoleReader(Connection& connection, bool allow_replica)
      : connection_(&connection), allow_replica_(allow_replica) {}

  Result<Values> Show(std::string_view what, std::string_view names,
                      std::optional<Duration> timeout) const;
  Result<Source> FindSource(std::optional<Duration> timeout) const;
  Result<Source> GuessMariadbSource(std::optional<Duration> timeout) const;
  const char* ReplicaWord() const;
  std::string LogReplicatedAdvice() const;

  Connection* connection_;
  bool allow_replica_;
  bool logs_replicated_ = false;
  bool in_galera_ = false;
  bool has_group_plugin_ = false;
  bool may_list_channels_ = true;
};

// For a single look.
Result<Role> ReadRole(Connection& connection, const Endpoint& endpoint);
// For the HomeServer.
std::string WhyUnfit(Connection& connection, const Endpoint& endpoint);

}  // namespace keysieve::mysql
