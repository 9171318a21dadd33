keysieve_library(base
  SOURCES clock.cc log.cc random.cc text.cc
  PUBLIC Threads::Threads
  PRIVATE Boost::headers spdlog::spdlog)
