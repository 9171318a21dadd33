cmake_minimum_required(VERSION 3.25)
project(keysieve VERSION 0.1.0 LANGUAGES CXX)

option(KEYSIEVE_TESTS "Build the tests" OFF)
option(KEYSIEVE_BENCHMARKS "Build the benchmarks" OFF)
option(KEYSIEVE_LIBFUZZER "Link the fuzz targets with libFuzzer" OFF)
option(KEYSIEVE_WERROR "Treat warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

include(cmake/Targets.cmake)
include(cmake/Dependencies.cmake)

add_subdirectory(src)
if(KEYSIEVE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(KEYSIEVE_BENCHMARKS)
  add_subdirectory(bench)
endif()
