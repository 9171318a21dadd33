find_package(GTest REQUIRED GLOBAL)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

add_library(world STATIC unit/world.cc)
keysieve_configure(world)
target_include_directories(world PUBLIC unit)
target_link_libraries(world PUBLIC keysieve_sync GTest::gtest)

# Builds every program that ctest runs.
add_custom_target(unit_tests)

# keysieve_tests(NAME SOURCES file... LIBRARIES target...): the program NAME_tests. Each links no more than it
# needs, so that work on one part of keysieve does not wait for the rest to compile.
function(keysieve_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name}_tests ${arg_SOURCES})
  keysieve_configure(${name}_tests)
  target_link_libraries(${name}_tests PRIVATE ${arg_LIBRARIES} GTest::gmock GTest::gtest_main)
  add_dependencies(unit_tests ${name}_tests)
  gtest_discover_tests(${name}_tests
    DISCOVERY_MODE PRE_TEST
    DISCOVERY_TIMEOUT 60
    NO_PRETTY_VALUES
    PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1" TIMEOUT 600)
endfunction()

# The mutants link it too.
add_library(model OBJECT unit/model_test.cc)
keysieve_configure(model)
target_link_libraries(model PUBLIC world keysieve_mirror GTest::gtest_main)

keysieve_tests(model LIBRARIES model)
add_library(shard_model OBJECT unit/shard_model_test.cc unit/shard_world.cc)
keysieve_configure(shard_model)
target_link_libraries(shard_model PUBLIC world keysieve_shard GTest::gtest_main)
keysieve_tests(shard SOURCES unit/shard_test.cc LIBRARIES shard_model)
keysieve_tests(locks SOURCES unit/locks_test.cc LIBRARIES world keysieve_server)
target_link_options(locks_tests PRIVATE -Wl,--wrap=pthread_mutex_lock)
keysieve_tests(core
  SOURCES unit/audit_test.cc unit/budget_test.cc unit/filter_test.cc unit/key_test.cc unit/ledger_test.cc
          unit/lookup_test.cc unit/rebuild_test.cc unit/scheduler_test.cc unit/sieve_cache_test.cc
  LIBRARIES world rapidcheck)
keysieve_tests(saving
  SOURCES unit/exact_set_test.cc unit/learn_test.cc unit/pacer_test.cc unit/preload_test.cc
  LIBRARIES world)
keysieve_tests(library SOURCES unit/library_test.cc LIBRARIES keysieve::keysieve)
keysieve_tests(sqlite SOURCES unit/sqlite_test.cc LIBRARIES keysieve_sqlite SQLite::SQLite3)
keysieve_tests(wire
  SOURCES unit/binlog_test.cc unit/http_test.cc unit/redisson_test.cc unit/resp_test.cc
          unit/scan_patience_test.cc unit/statement_test.cc
  LIBRARIES keysieve_mysql keysieve_protocol keysieve_redis Boost::json)
keysieve_tests(daemon SOURCES unit/config_test.cc unit/threads_test.cc LIBRARIES keysieve_attack)
set_source_files_properties(unit/redisson_test.cc PROPERTIES
  COMPILE_DEFINITIONS KEYSIEVE_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")

add_subdirectory(fuzz)

# So that they get the project's warnings and linter.
add_library(examples OBJECT ../examples/cpp/guarded_table.cc ../examples/cpp/seen_urls.cc)
keysieve_configure(examples)

if(CMAKE_BUILD_TYPE STREQUAL "Release")
  add_subdirectory(mutants)
endif()
