# From the bottom up: a folder includes only those before it.
foreach(name base key filter cache guard sync mirror)
  add_subdirectory(${name})
  # These go into the shared library too.
  set_target_properties(keysieve_${name} PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endforeach()
add_subdirectory(library)

if(KEYSIEVE_PROGRAM)
  foreach(name db net protocol redis server tool config daemon attack cli)
    add_subdirectory(${name})
  endforeach()
endif()
