keysieve_library(guard
  SOURCES absent_sample.cc budget.cc caches.cc generation.cc guard.cc key.cc ledger.cc lookup.cc
          lookup_counts.cc reader.cc shared_rows.cc sieve_cache.cc text_rule.cc trust.cc
          weight_table.cc
  PUBLIC keysieve_filter
  PRIVATE Boost::headers PkgConfig::xxhash)
