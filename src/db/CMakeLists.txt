keysieve_library(db
  SOURCES database.cc row_writer.cc
  PUBLIC keysieve_guard
  PRIVATE Boost::json OpenSSL::Crypto)

add_subdirectory(mysql)
add_subdirectory(postgres)
add_subdirectory(sqlite)
