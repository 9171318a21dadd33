#pragma once

#include "db/pool.h"
#include "db/sqlite/table.h"

namespace keysieve::sqlite {

// Finds where the change log ends, inside a transaction.
using LogEnd = std::function<LogPosition(Connection&)>;

std::shared_ptr<Source> NewSource(Pool<Connection>& pool, Table table, LogEnd log_end = nullptr);

}  // namespace keysieve::sqlite
