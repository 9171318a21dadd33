keysieve_library(cli
  SOURCES admin.cc demo.cc main.cc serve.cc setup.cc
  PUBLIC keysieve_attack
  PRIVATE Boost::json CLI11::CLI11)
target_compile_definitions(keysieve_cli PRIVATE KEYSIEVE_VERSION="${PROJECT_VERSION}")

add_executable(keysieve $<TARGET_OBJECTS:keysieve_cli>)
target_link_libraries(keysieve PRIVATE keysieve_cli)
set_target_properties(keysieve PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
