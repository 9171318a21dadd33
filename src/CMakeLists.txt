add_subdirectory(base)
add_subdirectory(filter)
add_subdirectory(guard)
add_subdirectory(sync)
# These go into the shared library too.
set_target_properties(keysieve_base keysieve_filter keysieve_guard keysieve_sync PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
add_subdirectory(library)

if(KEYSIEVE_PROGRAM)
  add_subdirectory(db)
  add_subdirectory(net)
  add_subdirectory(protocol)
  add_subdirectory(redis)
  add_subdirectory(server)
  add_subdirectory(tool)
  add_subdirectory(app)
endif()
