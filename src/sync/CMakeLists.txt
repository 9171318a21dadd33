keysieve_library(sync
  SOURCES feed_fence.cc mirror_keeper.cc rebuilder.cc snapshot.cc
  PUBLIC keysieve_guard)
