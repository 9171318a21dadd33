# The public API of include/keysieve. It exports nothing of the folders below it.
add_library(libkeysieve SHARED bloom_filter.cc mirror_reader.cc table_guard.cc)
add_library(keysieve::keysieve ALIAS libkeysieve)
keysieve_configure(libkeysieve)
target_link_libraries(libkeysieve PRIVATE keysieve_mirror)
target_link_options(libkeysieve PRIVATE -Wl,--exclude-libs,ALL)
target_compile_features(libkeysieve PUBLIC cxx_std_20)
set_target_properties(libkeysieve PROPERTIES
  OUTPUT_NAME keysieve EXPORT_NAME keysieve VERSION ${PROJECT_VERSION} SOVERSION 0
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}"
  VISIBILITY_INLINES_HIDDEN ON
  INTERFACE_INCLUDE_DIRECTORIES "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
