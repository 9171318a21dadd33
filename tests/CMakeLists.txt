find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

add_library(world STATIC unit/world.cc)
keysieve_configure(world)
target_include_directories(world PUBLIC unit)
target_link_libraries(world PUBLIC keysieve_sync GTest::gtest)

add_executable(unit_tests
  unit/audit_test.cc
  unit/binlog_test.cc
  unit/budget_test.cc
  unit/config_test.cc
  unit/filter_test.cc
  unit/http_test.cc
  unit/key_test.cc
  unit/ledger_test.cc
  unit/library_test.cc
  unit/lookup_test.cc
  unit/model_test.cc
  unit/rebuild_test.cc
  unit/redisson_test.cc
  unit/resp_test.cc
  unit/sieve_cache_test.cc
  unit/statement_test.cc
  unit/threads_test.cc)
keysieve_configure(unit_tests)
set_source_files_properties(unit/redisson_test.cc PROPERTIES
  COMPILE_DEFINITIONS KEYSIEVE_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(unit_tests PRIVATE world keysieve_attack keysieve::keysieve Boost::json GTest::gmock GTest::gtest_main rapidcheck)
gtest_discover_tests(unit_tests
  DISCOVERY_MODE PRE_TEST
  NO_PRETTY_VALUES
  PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1" TIMEOUT 600)

add_subdirectory(fuzz)

# So that they get the project's warnings and linter.
add_library(examples OBJECT ../examples/cpp/guarded_table.cc ../examples/cpp/seen_urls.cc)
keysieve_configure(examples)

# keysieve with its fence taken out, which the fault run must catch. Its own lookup.cc is linked in
# place of the library's.
set(lookup "${PROJECT_SOURCE_DIR}/src/guard/lookup.cc")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${lookup}")
file(READ "${lookup}" text)
string(REPLACE "fence.passed_at() > as_of_" "true" text "${text}")
file(GENERATE OUTPUT unfenced_lookup.cc CONTENT "${text}")
add_executable(keysieve_unfenced "${CMAKE_CURRENT_BINARY_DIR}/unfenced_lookup.cc")
target_link_libraries(keysieve_unfenced PRIVATE keysieve_cli)
