# Each target is also a test, which replays corpus/NAME: its seeds and what fuzzing has found.
function(keysieve_fuzzer name library)
  add_executable(${name}_fuzz ${name}_fuzz.cc)
  keysieve_configure(${name}_fuzz)
  target_link_libraries(${name}_fuzz PRIVATE ${library})
  if(KEYSIEVE_LIBFUZZER)
    target_link_options(${name}_fuzz PRIVATE -fsanitize=fuzzer)
  else()
    target_link_libraries(${name}_fuzz PRIVATE replay)
    add_dependencies(unit_tests ${name}_fuzz)
    add_test(NAME Corpus.${name} COMMAND ${name}_fuzz "${CMAKE_CURRENT_SOURCE_DIR}/corpus/${name}")
  endif()
endfunction()

add_library(replay OBJECT replay.cc)
keysieve_configure(replay)

add_library(conversation STATIC conversation.cc)
keysieve_configure(conversation)
target_link_libraries(conversation PUBLIC world keysieve_server)

keysieve_fuzzer(binlog keysieve_binlog)
keysieve_fuzzer(http conversation)
keysieve_fuzzer(resp conversation)
