#pragma once

#include "db/pool.h"
#include "db/sqlite/table.h"

namespace keysieve::sqlite {

std::shared_ptr<Source> NewSource(Pool<Connection>& pool, Table table);

}  // namespace keysieve::sqlite
