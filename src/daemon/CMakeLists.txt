keysieve_library(daemon
  SOURCES daemon.cc databases.cc engine.cc redis_services.cc running_guard.cc stop_signals.cc
  PUBLIC keysieve_config keysieve_server keysieve_mysql keysieve_postgres keysieve_sqlite)
