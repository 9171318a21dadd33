keysieve_library(app
  SOURCES config.cc config_section.cc daemon.cc demo.cc demo_table.cc engine.cc http_client.cc
          progress_bar.cc serve.cc units.cc
  PUBLIC keysieve_server keysieve_sync keysieve_sqlite
  PRIVATE Boost::json tomlplusplus::tomlplusplus)

add_executable(keysieve main.cc)
keysieve_configure(keysieve)
target_compile_definitions(keysieve PRIVATE KEYSIEVE_VERSION="${PROJECT_VERSION}")
target_link_libraries(keysieve PRIVATE keysieve_app CLI11::CLI11)
set_target_properties(keysieve PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
