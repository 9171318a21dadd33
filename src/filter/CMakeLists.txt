keysieve_library(filter
  SOURCES blocked_kernels.cc filter.cc filter_file.cc key_set.cc pages.cc sizing.cc
  PUBLIC keysieve_key
  PRIVATE Boost::headers)
