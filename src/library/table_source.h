#pragma once

#include "guard/source.h"
#include "keysieve/table_guard.h"

namespace keysieve {

// The library user's two functions, as the source of a TableGuard.
std::shared_ptr<Source> NewTableSource(TableGuard::Table table);

}  // namespace keysieve
