#pragma once

#include "db/database.h"
#include "db/endpoint.h"

namespace keysieve::mysql {

// For the daemon. MySQL 8.0 and later, or MariaDB 10.11 and later.
std::unique_ptr<Database> NewDatabase(Endpoint endpoint);

}  // namespace keysieve::mysql
