keysieve_library(filter
  SOURCES blocked_filter.cc blocked_kernels.cc filter.cc filter_file.cc key_set.cc pages.cc
          scattered_filter.cc sizing.cc
  PUBLIC keysieve_key
  PRIVATE Boost::headers)
