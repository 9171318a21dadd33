keysieve_library(guard
  SOURCES absent_sample.cc budget.cc check.cc generation.cc guard.cc lookup.cc promise.cc reader.cc
          request.cc tally.cc trust.cc
  PUBLIC keysieve_cache
  PRIVATE Boost::headers)
