keysieve_library(app
  SOURCES admin.cc attack_plan.cc bench.cc bench_report.cc config.cc config_section.cc daemon.cc
          database_url.cc demo.cc demo_table.cc doctor.cc engine.cc guard_config.cc http_client.cc
          http_load.cc init.cc redis_services.cc running_guard.cc serve.cc units.cc
  PUBLIC keysieve_server keysieve_redis keysieve_mysql keysieve_postgres keysieve_sqlite keysieve_tool
  PRIVATE Boost::json Boost::url tomlplusplus::tomlplusplus)

add_library(keysieve_main OBJECT main.cc)
keysieve_configure(keysieve_main)
target_compile_definitions(keysieve_main PRIVATE KEYSIEVE_VERSION="${PROJECT_VERSION}")
target_link_libraries(keysieve_main PRIVATE keysieve_app CLI11::CLI11)

add_executable(keysieve)
target_link_libraries(keysieve PRIVATE keysieve_main)
set_target_properties(keysieve PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
