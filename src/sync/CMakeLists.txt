keysieve_library(sync
  SOURCES feed_fence.cc rebuilder.cc
  PUBLIC keysieve_guard)
