keysieve_library(server
  SOURCES access.cc catalog.cc gate.cc http_routes.cc http_session.cc lookup_routes.cc metrics.cc
          resp_batch.cc resp_connection_commands.cc resp_guard_commands.cc resp_session.cc status.cc
  PUBLIC keysieve_guard keysieve_net keysieve_protocol
  PRIVATE Boost::json OpenSSL::Crypto PkgConfig::prometheus)
