# The decoder links no client library, so that it can be fuzzed alone.
keysieve_library(binlog
  SOURCES binlog_decoder.cc binlog_rows.cc decompress.cc dispatcher.cc key_column.cc sql_lexer.cc
          statement.cc
  PUBLIC keysieve_db
  PRIVATE ZLIB::ZLIB PkgConfig::zstd)

keysieve_library(mysql
  SOURCES binlog_feed.cc binlog_replay.cc binlog_stream.cc collation.cc connection.cc
          constraints.cc mysql.cc mysql_source.cc table.cc
  PUBLIC keysieve_binlog
  PRIVATE Boost::headers PkgConfig::mariadb)
