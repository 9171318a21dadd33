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
  unit/scheduler_test.cc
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

add_library(model OBJECT unit/model_test.cc)
keysieve_configure(model)
target_link_libraries(model PUBLIC world keysieve_mirror GTest::gtest_main)
add_executable(model_test)
target_link_libraries(model_test PRIVATE model)
add_executable(locks_test unit/locks_test.cc)
keysieve_configure(locks_test)
target_link_libraries(locks_test PRIVATE world keysieve_server GTest::gtest_main)
target_link_options(locks_test PRIVATE -Wl,--wrap=pthread_mutex_lock)
add_subdirectory(mutants)
