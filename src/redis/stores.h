#pragma once

#include "cache/shared_rows.h"
#include "guard/options.h"
#include "mirror/mirror.h"
#include "redis/client.h"
#include "sync/scan_lock.h"

// What a node keeps in Redis, behind the interfaces that the core knows. RedisServices makes these.
namespace keysieve::redis {

// The shared cache, in Redis.
std::unique_ptr<SharedCache> NewRowStore(std::unique_ptr<Client> client);

// A lock that expires 5 s after its owner stops renewing it.
std::unique_ptr<ScanLock> NewScanLock(Client& client);

// What TYPE says of a filter of each module.
inline constexpr std::string_view kRedisBloomType = "MBbloom--";
inline constexpr std::string_view kValkeyBloomType = "bloomfltr";

// Whether a key of that TYPE can be a mirror with that layout.
bool IsTypeOf(MirrorOptions::Layout layout, std::string_view type);

// A filter of the RedisBloom or valkey-bloom module.
std::unique_ptr<Mirror> NewRedisBloomMirror(Client& client, const MirrorOptions& options);

// A plain bitmap, as Redisson's RBloomFilter reads it.
std::unique_ptr<Mirror> NewRedissonMirror(Client& client, const MirrorOptions& options);

}  // namespace keysieve::redis
