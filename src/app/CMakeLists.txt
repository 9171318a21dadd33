keysieve_library(app
  SOURCES admin.cc config.cc config_section.cc daemon.cc database_url.cc demo.cc demo_table.cc
          doctor.cc engine.cc guard_config.cc http_client.cc init.cc
          redis_services.cc running_guard.cc serve.cc units.cc
  PUBLIC keysieve_server keysieve_redis keysieve_mysql keysieve_postgres keysieve_sqlite keysieve_tool
  PRIVATE Boost::json Boost::url tomlplusplus::tomlplusplus)

add_executable(keysieve main.cc)
keysieve_configure(keysieve)
target_compile_definitions(keysieve PRIVATE KEYSIEVE_VERSION="${PROJECT_VERSION}")
target_link_libraries(keysieve PRIVATE keysieve_app CLI11::CLI11)
set_target_properties(keysieve PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
