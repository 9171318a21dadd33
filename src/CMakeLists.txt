# From the bottom up: a folder includes only what it is said to use here.
keysieve_library(base PRIVATE Threads::Threads Boost::headers PkgConfig::xxhash spdlog::spdlog)
set_source_files_properties(base/version.cc PROPERTIES COMPILE_DEFINITIONS KEYSIEVE_VERSION="${PROJECT_VERSION}")
keysieve_library(key USES base PRIVATE Boost::headers)
keysieve_library(filter USES key PRIVATE Boost::headers)
keysieve_library(cache USES filter PRIVATE Boost::headers PkgConfig::xxhash)
keysieve_library(guard USES cache PRIVATE Boost::headers PkgConfig::xxhash)
keysieve_library(sync USES guard)
keysieve_library(mirror USES sync)
# Those go into the shared library too.
set_target_properties(
  keysieve_base keysieve_key keysieve_filter keysieve_cache keysieve_guard keysieve_sync keysieve_mirror
  PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
add_subdirectory(library)
if(NOT KEYSIEVE_PROGRAM)
  return()
endif()

keysieve_library(shard USES sync)
keysieve_library(db USES guard PRIVATE Boost::json OpenSSL::Crypto)
keysieve_library(db/mysql USES db PRIVATE Boost::headers OpenSSL::Crypto PkgConfig::mariadb PkgConfig::zstd ZLIB::ZLIB)
keysieve_library(db/postgres USES db PRIVATE Boost::headers PkgConfig::pq)
keysieve_library(db/sqlite USES db PRIVATE SQLite::SQLite3)
keysieve_library(net USES base PRIVATE Boost::headers OpenSSL::SSL)
keysieve_library(protocol USES key PRIVATE Boost::json Boost::url)
keysieve_library(gate USES guard protocol PRIVATE Boost::headers)
keysieve_library(query USES guard)
keysieve_library(redis USES mirror net PRIVATE Boost::headers PkgConfig::hiredis)
keysieve_library(server USES sync net gate query PRIVATE Boost::json OpenSSL::Crypto PkgConfig::prometheus spdlog::spdlog)
keysieve_library(tool USES filter PRIVATE "${CSV_LIBRARY}")
keysieve_library(config USES db redis server PRIVATE Boost::url tomlplusplus::tomlplusplus)
keysieve_library(daemon USES config shard mysql postgres sqlite)
keysieve_library(attack USES daemon tool PRIVATE Boost::json Boost::url OpenSSL::SSL)
keysieve_library(cli USES attack PRIVATE Boost::json CLI11::CLI11)

add_executable(keysieve $<TARGET_OBJECTS:keysieve_cli>)
target_link_libraries(keysieve PRIVATE keysieve_cli)
set_target_properties(keysieve PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

target_include_directories(keysieve_redis SYSTEM PRIVATE "${HIGHWAYHASH_INCLUDE_DIR}")
# Without this, HighwayHash's portable code gives wrong hashes for inputs over 32 bytes.
set_source_files_properties(redis/redisson_layout.cc PROPERTIES COMPILE_OPTIONS -fno-strict-aliasing)

# The status page's files, as a table of string literals.
file(GLOB page_files CONFIGURE_DEPENDS server/page/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_files})
foreach(path IN LISTS page_files)
  cmake_path(GET path FILENAME name)
  file(READ ${path} text)
  string(APPEND page_table "{\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(CONFIGURE OUTPUT page_files.inc CONTENT "@page_table@" @ONLY)
set_source_files_properties(server/page.cc PROPERTIES INCLUDE_DIRECTORIES "${CMAKE_CURRENT_BINARY_DIR}")
