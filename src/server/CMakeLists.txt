keysieve_library(server
  SOURCES access.cc http_routes.cc http_session.cc lookup_routes.cc metrics.cc status.cc
  PUBLIC keysieve_guard keysieve_net keysieve_protocol
  PRIVATE Boost::json OpenSSL::Crypto PkgConfig::prometheus)
