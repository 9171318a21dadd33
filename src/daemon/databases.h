#pragma once

#include "db/database.h"
#include "db/endpoint.h"

namespace keysieve {

// The one place that names every kind of database. It does not connect yet.
std::unique_ptr<Database> NewDatabase(const Endpoint& endpoint);

}  // namespace keysieve
