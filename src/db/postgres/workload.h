#pragma once

#include "db/database.h"
#include "db/postgres/connection.h"

namespace keysieve::postgres {

// What pg_stat_statements knows of this database's statements.
Result<std::vector<SeenStatement>> ReadWorkload(Connection& connection);

}  // namespace keysieve::postgres
