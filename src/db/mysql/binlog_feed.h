#pragma once

#include "db/mysql/mysql_source.h"
#include "guard/change_feed.h"

namespace keysieve::mysql {

// Follows the binlog on a thread of its own, over one dump for all tables.
std::unique_ptr<ChangeFeed> NewBinlogFeed(Client& client);

}  // namespace keysieve::mysql
