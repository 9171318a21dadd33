#pragma once

#include "db/postgres/postgres_source.h"
#include "guard/change_feed.h"

namespace keysieve::postgres {

// Streams on a thread of its own, through one temporary slot for all tables. It cannot resume, so
// every break is a loss.
std::unique_ptr<ChangeFeed> NewFeed(Client& client);

}  // namespace keysieve::postgres
