set(KEYSIEVE_BLOOM_PREFIX "" CACHE PATH "The prefix of a Boost that has Boost.Bloom")

if(KEYSIEVE_BLOOM_PREFIX)
  add_executable(filter_bench filter_bench.cc)
  keysieve_configure(filter_bench)
  target_include_directories(filter_bench SYSTEM PRIVATE "${KEYSIEVE_BLOOM_PREFIX}/include")
  # Boost.Bloom picks its instructions when it is compiled. Our filter is linked as it ships.
  target_compile_options(filter_bench PRIVATE -O3 -march=native)
  target_link_libraries(filter_bench PRIVATE keysieve_filter)
endif()

add_executable(load load.cc)
keysieve_configure(load)
target_link_libraries(load PRIVATE keysieve_attack)
