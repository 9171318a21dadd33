keysieve_library(net
  SOURCES address.cc connection.cc dialer.cc reply_queue.cc server.cc
  PUBLIC keysieve_base
  PRIVATE Boost::headers OpenSSL::SSL)
