keysieve_library(config
  SOURCES config.cc database_url.cc guard_config.cc section.cc units.cc
  PUBLIC keysieve_redis keysieve_protocol
  PRIVATE Boost::url tomlplusplus::tomlplusplus)
