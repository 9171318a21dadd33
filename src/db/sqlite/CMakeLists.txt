keysieve_library(sqlite
  SOURCES connection.cc sqlite.cc sqlite_feed.cc sqlite_source.cc table.cc triggers.cc
  PUBLIC keysieve_db
  PRIVATE SQLite::SQLite3)
