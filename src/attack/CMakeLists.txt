keysieve_library(attack
  SOURCES bench.cc bench_report.cc demo_table.cc http_client.cc plan.cc
  PUBLIC keysieve_daemon keysieve_tool
  PRIVATE Boost::json Boost::url)
