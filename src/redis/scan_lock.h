#pragma once

#include <memory>

#include "redis/client.h"
#include "sync/scan_lock.h"

namespace keysieve::redis {

// A lock that expires 5 s after its owner stops renewing it.
std::unique_ptr<ScanLock> NewScanLock(Client& client);

}  // namespace keysieve::redis
