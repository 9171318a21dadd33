keysieve_library(sync
  SOURCES auditor.cc feed_fence.cc rebuilder.cc snapshot.cc
  PUBLIC keysieve_guard)
