#pragma once

#include "db/database.h"

namespace keysieve::sqlite {

// For the daemon. The file must exist. `timeout` bounds each wait for a lock.
std::unique_ptr<Database> NewDatabase(std::string path, Duration timeout);

}  // namespace keysieve::sqlite
