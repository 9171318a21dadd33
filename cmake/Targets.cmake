# Gives a target the project's include path, warnings and precompiled headers.
function(keysieve_configure target)
  target_include_directories(${target} PUBLIC
    "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>" "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers
    "$<$<BOOL:${KEYSIEVE_WERROR}>:-Werror>")
  set_property(GLOBAL APPEND PROPERTY KEYSIEVE_TARGETS ${target})
endfunction()

# keysieve_library(FOLDER [USES folder...] [PRIVATE target...]): the folder's sources, as keysieve_NAME.
function(keysieve_library folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;PRIVATE")
  cmake_path(GET folder FILENAME name)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  add_library(keysieve_${name} STATIC ${sources})
  keysieve_configure(keysieve_${name})
  list(TRANSFORM arg_USES PREPEND keysieve_)
  target_link_libraries(keysieve_${name} PUBLIC ${arg_USES} PRIVATE ${arg_PRIVATE})
endfunction()
