keysieve_library(mirror
  SOURCES file_keeper.cc mirror_file.cc mirror_keeper.cc
  PUBLIC keysieve_sync)
