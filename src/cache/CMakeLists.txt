keysieve_library(cache
  SOURCES caches.cc ledger.cc shared_rows.cc sieve_cache.cc
  PUBLIC keysieve_filter
  PRIVATE Boost::headers)
