#pragma once

#include <string>
#include <vector>

#include "base/clock.h"
#include "db/mysql/connection.h"

// The SQL with which a Connection sets up its session, and tells which server it is on.
namespace keysieve::mysql {

// Statements that override every default, and all that init_connect may have set, that could cut a
// result short, make it stale, or let the server hold anything for long.
std::vector<std::string> SessionSettings(const ServerInfo& server, Duration statement_limit);

// Assignments for a SET, that end a statement which runs or waits for a table longer than `limit`.
std::string TimeLimits(const ServerInfo& server, Duration limit);

// Expressions for Connection::identity() and Connection::instance().
std::string IdentitySql(const ServerInfo& server);
std::string InstanceSql(const ServerInfo& server);

}  // namespace keysieve::mysql
