cmake_minimum_required(VERSION 3.25)
project(example CXX)

# With an installed keysieve; or, given -DKEYSIEVE_GIT_URL=URL, built from source.
if(KEYSIEVE_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(keysieve GIT_REPOSITORY "${KEYSIEVE_GIT_URL}" GIT_TAG HEAD)
  FetchContent_MakeAvailable(keysieve)
else()
  find_package(keysieve REQUIRED)
endif()

foreach(name seen_urls guarded_table)
  add_executable(${name} ${name}.cc)
  target_link_libraries(${name} PRIVATE keysieve::keysieve)
endforeach()
