// Any account may read all of this.

#include "db/limits.h"

#include <array>

#include "base/text.h"
#include "db/mysql/connection.h"

namespace keysieve::mysql {

Result<Limits> Connection::ReadLimits() {
  Rows connected;
  Rows most;
  // The session's max_user_connections is the account's own, if it has one.
  KS_TRY(Run(Isolation::kCommitted,
             std::array{Step{"SHOW GLOBAL STATUS LIKE 'Threads_connected'", KeepIn(connected)},
                        Step{"SELECT @@GLOBAL.max_connections + 0, @@SESSION.max_user_connections",
                             KeepIn(most)}}));
  if (connected.empty() || most.empty()) return Limits();
  const auto number = [](const std::string& text) { return ParseNumber<int>(text).value_or(0); };
  Limits limits;
  if (const int all = number(most[0].front()); all > 0)
    limits.push_back(Limit::OnConnections("max_connections", all, number(connected[0].back())));
  if (const int own = number(most[0].back()); own > 0) {
    const auto used = SelectOne(
        "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE USER ="
        " (SELECT USER FROM information_schema.PROCESSLIST WHERE ID = CONNECTION_ID())");
    if (used.ok())
      limits.push_back(Limit::OnSessions("max_user_connections", own, number(used->front())));
  }
  return limits;
}

}  // namespace keysieve::mysql
