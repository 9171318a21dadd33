keysieve_library(filter
  SOURCES blocked_filter.cc blocked_kernels.cc filter.cc filter_file.cc pages.cc scattered_filter.cc
          sizing.cc
  PUBLIC keysieve_base)
