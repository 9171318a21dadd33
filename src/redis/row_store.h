#pragma once

#include <memory>

#include "guard/shared_cache.h"
#include "redis/client.h"

namespace keysieve::redis {

// The shared cache, in Redis.
std::unique_ptr<SharedCache> NewRowStore(std::unique_ptr<Client> client);

}  // namespace keysieve::redis
