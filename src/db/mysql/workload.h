#pragma once

#include "db/database.h"
#include "db/mysql/connection.h"

namespace keysieve::mysql {

// What performance_schema knows of the SELECTs in a schema. It watches for three seconds.
Result<std::vector<SeenStatement>> ReadWorkload(Connection& connection, const std::string& schema);

}  // namespace keysieve::mysql
