keysieve_library(attack
  SOURCES bench.cc bench_report.cc demo.cc demo_table.cc http_client.cc http_load.cc plan.cc
  PUBLIC keysieve_daemon keysieve_tool
  PRIVATE Boost::json Boost::url)
