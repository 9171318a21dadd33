#pragma once

#include "db/database.h"
#include "db/endpoint.h"

namespace keysieve::postgres {

// For the daemon. PostgreSQL 15 or later.
std::unique_ptr<Database> NewDatabase(Endpoint endpoint);

}  // namespace keysieve::postgres
