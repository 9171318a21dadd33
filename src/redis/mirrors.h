#pragma once

#include <memory>

#include "guard/mirror_options.h"
#include "mirror/mirror.h"
#include "redis/client.h"

namespace keysieve::redis {

// A filter of the RedisBloom module.
std::unique_ptr<Mirror> NewRedisBloomMirror(Client& client, const MirrorOptions& options);

// A plain bitmap, as Redisson's RBloomFilter reads it.
std::unique_ptr<Mirror> NewRedissonMirror(Client& client, const MirrorOptions& options);

}  // namespace keysieve::redis
