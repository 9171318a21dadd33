keysieve_library(db
  SOURCES dialect.cc server_connection.cc sql_source.cc table.cc
  PUBLIC keysieve_guard
  PRIVATE Boost::json OpenSSL::Crypto)

add_subdirectory(mysql)
add_subdirectory(postgres)
add_subdirectory(sqlite)
