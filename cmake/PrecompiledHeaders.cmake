# Parses the standard library and GoogleTest once, and not once a file.
#
# A file must still include what it uses: scripts/tidy.py compiles it without these headers.

if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # CMake also names the header's source, by an absolute path that would keep ccache from hitting in another checkout.
  set(CMAKE_CXX_COMPILE_OPTIONS_USE_PCH -Xclang -include-pch -Xclang <PCH_FILE>)
else()
  # Where a library's flags do not fit the header, as those of hiredis do not, g++ reads the text instead.
  set(CMAKE_PCH_WARN_INVALID OFF)
endif()

set(standard_headers algorithm array atomic chrono cmath condition_variable cstdint cstring deque filesystem
  functional list map memory mutex optional set span stop_token string string_view thread unordered_map
  unordered_set utility variant vector)
list(TRANSFORM standard_headers REPLACE ".+" "<\\0>")

# A precompiled header only fits the targets that agree with it in these.
set(shared_properties COMPILE_OPTIONS POSITION_INDEPENDENT_CODE CXX_VISIBILITY_PRESET VISIBILITY_INLINES_HIDDEN)

# Adds the target NAME, which precompiles the headers for targets like MODEL.
function(keysieve_add_precompiled_header name model with_gtest)
  set(empty "${PROJECT_BINARY_DIR}/empty.cc")
  file(CONFIGURE OUTPUT "${empty}" CONTENT "")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL "${empty}")
  foreach(property IN LISTS shared_properties)
    get_property(value TARGET ${model} PROPERTY ${property})
    set_property(TARGET ${name} PROPERTY ${property} ${value})
  endforeach()
  target_precompile_headers(${name} PRIVATE ${standard_headers})
  if(with_gtest)
    target_precompile_headers(${name} PRIVATE <gmock/gmock.h> <gtest/gtest.h>)
    target_link_libraries(${name} PRIVATE GTest::gmock)
  endif()
  set_property(TARGET ${name} PROPERTY CXX_COMPILER_LAUNCHER "${PROJECT_SOURCE_DIR}/cmake/precompile")
endfunction()

# Sorts the targets of keysieve_configure() into kinds, and gives each kind one header.
function(keysieve_precompile_headers)
  get_property(targets GLOBAL PROPERTY KEYSIEVE_TARGETS)
  foreach(target IN LISTS targets)
    get_property(libraries TARGET ${target} PROPERTY LINK_LIBRARIES)
    string(REGEX MATCH "GTest::" with_gtest "${libraries}")
    set(kind "${with_gtest}")
    foreach(property IN LISTS shared_properties)
      get_property(value TARGET ${target} PROPERTY ${property})
      string(APPEND kind "|${value}")
    endforeach()
    string(MD5 kind "${kind}")
    list(APPEND kinds ${kind})
    list(APPEND targets_${kind} ${target})
    set(with_gtest_${kind} "${with_gtest}")
  endforeach()

  list(REMOVE_DUPLICATES kinds)
  foreach(kind IN LISTS kinds)
    list(LENGTH targets_${kind} count)
    if(count EQUAL 1)  # It would not repay the cost.
      continue()
    endif()
    list(GET targets_${kind} 0 model)
    string(SUBSTRING ${kind} 0 6 suffix)
    keysieve_add_precompiled_header(headers_${suffix} ${model} "${with_gtest_${kind}}")
    foreach(target IN LISTS targets_${kind})
      target_precompile_headers(${target} REUSE_FROM headers_${suffix})
    endforeach()
  endforeach()
endfunction()

cmake_language(DEFER CALL keysieve_precompile_headers)
