keysieve_library(key
  SOURCES key.cc text_rule.cc weight_table.cc
  PUBLIC keysieve_base PkgConfig::xxhash
  PRIVATE Boost::headers)
