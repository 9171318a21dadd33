find_package(GTest REQUIRED GLOBAL)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

add_library(world STATIC unit/world/world.cc unit/world/shard_world.cc)
keysieve_configure(world)
target_include_directories(world PUBLIC unit/world)
target_link_libraries(world PUBLIC keysieve_shard GTest::gtest)

# Builds every program that ctest runs.
add_custom_target(unit_tests)

# keysieve_tests(FOLDER library...): the program FOLDER_tests, whose tests have that label. Each links no more than
# it needs, so that work on one part of keysieve does not wait for the rest to compile.
function(keysieve_tests name)
  file(GLOB sources CONFIGURE_DEPENDS unit/${name}/*.cc)
  add_library(${name}_cases OBJECT ${sources})
  keysieve_configure(${name}_cases)
  target_link_libraries(${name}_cases PUBLIC ${ARGN} GTest::gmock GTest::gtest_main)
  add_executable(${name}_tests)
  target_link_libraries(${name}_tests PRIVATE ${name}_cases)
  add_dependencies(unit_tests ${name}_tests)
  gtest_discover_tests(${name}_tests
    DISCOVERY_MODE PRE_TEST
    DISCOVERY_TIMEOUT 60
    NO_PRETTY_VALUES
    PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1" TIMEOUT 600 LABELS ${name})
endfunction()

keysieve_tests(key keysieve_key rapidcheck)
keysieve_tests(filter keysieve_filter rapidcheck)
keysieve_tests(cache keysieve_cache rapidcheck)
keysieve_tests(guard world)
keysieve_tests(sync world)
keysieve_tests(shard world)
keysieve_tests(gate world keysieve_gate)
keysieve_tests(query keysieve_query)
keysieve_tests(model world keysieve_mirror keysieve_gate keysieve_query)
keysieve_tests(db keysieve_mysql keysieve_postgres keysieve_sqlite SQLite::SQLite3 ZLIB::ZLIB)
keysieve_tests(protocol keysieve_protocol keysieve_net)
keysieve_tests(redis keysieve_redis Boost::json)
keysieve_tests(server world keysieve_server)
keysieve_tests(config keysieve_config)
keysieve_tests(daemon keysieve_attack)
keysieve_tests(library keysieve::keysieve)
target_link_options(server_tests PRIVATE -Wl,--wrap=pthread_mutex_lock)
set_source_files_properties(unit/redis/redisson_test.cc PROPERTIES
  COMPILE_DEFINITIONS KEYSIEVE_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")

add_subdirectory(fuzz)

# So that they get the project's warnings and linter.
add_library(examples OBJECT ../examples/cpp/guarded_table.cc ../examples/cpp/seen_urls.cc)
keysieve_configure(examples)

if(CMAKE_BUILD_TYPE STREQUAL "Release")
  add_subdirectory(mutants)
endif()
