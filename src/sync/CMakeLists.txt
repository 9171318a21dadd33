keysieve_library(sync
  SOURCES auditor.cc feed_fence.cc file_keeper.cc mirror_file.cc mirror_keeper.cc
          rebuilder.cc snapshot.cc
  PUBLIC keysieve_guard)
