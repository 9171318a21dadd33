# Gives a target the project's include path, warnings and precompiled headers.
function(keysieve_configure target)
  target_include_directories(${target} PUBLIC
    "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>" "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers
    "$<$<BOOL:${KEYSIEVE_WERROR}>:-Werror>")
  set_property(GLOBAL APPEND PROPERTY KEYSIEVE_TARGETS ${target})
endfunction()

# keysieve_library(NAME SOURCES file... [PUBLIC target...] [PRIVATE target...])
function(keysieve_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PUBLIC;PRIVATE")
  add_library(keysieve_${name} STATIC ${arg_SOURCES})
  keysieve_configure(keysieve_${name})
  target_link_libraries(keysieve_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()
