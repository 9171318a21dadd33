keysieve_library(guard
  SOURCES absent_sample.cc budget.cc caches.cc generation.cc guard.cc ledger.cc lookup.cc
          lookup_counts.cc reader.cc shared_rows.cc sieve_cache.cc trust.cc
  PUBLIC keysieve_filter keysieve_key
  PRIVATE Boost::headers)
