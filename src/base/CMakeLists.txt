keysieve_library(base
  SOURCES file.cc hash.cc log.cc random.cc text.cc
  PUBLIC Threads::Threads
  PRIVATE Boost::headers PkgConfig::xxhash spdlog::spdlog)
