# The decoder links no client library, so that it can be fuzzed alone.
keysieve_library(pgoutput
  SOURCES dispatcher.cc invisible_commits.cc pgoutput.cc
  PUBLIC keysieve_db)

keysieve_library(postgres
  SOURCES connection.cc postgres.cc postgres_feed.cc postgres_source.cc publication.cc slot.cc
          table.cc
  PUBLIC keysieve_pgoutput
  PRIVATE PkgConfig::pq)
