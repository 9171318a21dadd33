keysieve_library(sync
  SOURCES auditor.cc feed_fence.cc rebuilder.cc scheduler.cc snapshot.cc
  PUBLIC keysieve_guard)
