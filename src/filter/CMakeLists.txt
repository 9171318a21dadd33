keysieve_library(filter
  SOURCES blocked_filter.cc blocked_kernels.cc classic_filter.cc filter.cc pages.cc sizing.cc
  PUBLIC keysieve_base
  PRIVATE PkgConfig::xxhash)
