#pragma once

#include <memory>

#include "guard/change_feed.h"
#include "keysieve/table_guard.h"

namespace keysieve {

// A feed that reports nothing, and whose one source is the user's table.
std::unique_ptr<ChangeFeed> NewTableFeed(TableGuard::Table table);

}  // namespace keysieve
