keysieve_library(config
  SOURCES config.cc database_url.cc section.cc values.cc
  PUBLIC keysieve_redis keysieve_protocol
  PRIVATE Boost::url tomlplusplus::tomlplusplus)
