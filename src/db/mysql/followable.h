#pragma once

#include "db/mysql/table.h"

namespace keysieve::mysql {

// The last step of DescribeTable(): what the feed must know. Sets `ancestors`, and `unfollowable`
// if the binlog would not show every new key.
Status DescribeForFeed(Connection& connection, const CatalogEntry& entry, Table& table);

}  // namespace keysieve::mysql
