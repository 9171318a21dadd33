#pragma once

#include "db/pool.h"
#include "db/sqlite/connection.h"
#include "guard/change_feed.h"

namespace keysieve::sqlite {

// Reads the log that the triggers write. Its sources take their connections from `pool`.
std::unique_ptr<ChangeFeed> NewFeed(std::string path, Duration timeout, Pool<Connection>& pool);

}  // namespace keysieve::sqlite
