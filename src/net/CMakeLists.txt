keysieve_library(net
  SOURCES address.cc connection.cc reply_queue.cc server.cc
  PUBLIC keysieve_base
  PRIVATE Boost::headers)
