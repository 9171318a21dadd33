keysieve_library(redis
  SOURCES client.cc link.cc mirror_lease.cc redisbloom_mirror.cc redisson_layout.cc
          redisson_mirror.cc row_store.cc scan_lock.cc topology.cc wire.cc
  PUBLIC keysieve_net keysieve_mirror
  PRIVATE Boost::headers PkgConfig::hiredis)
target_include_directories(keysieve_redis SYSTEM PRIVATE "${HIGHWAYHASH_INCLUDE_DIR}")
# Without this, HighwayHash's portable code gives wrong hashes for inputs over 32 bytes.
set_source_files_properties(redisson_layout.cc PROPERTIES COMPILE_OPTIONS -fno-strict-aliasing)
