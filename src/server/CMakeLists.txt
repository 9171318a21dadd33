keysieve_library(server
  SOURCES access.cc catalog.cc gate.cc http_routes.cc http_session.cc lookup_routes.cc metrics.cc
          page.cc resp_batch.cc resp_connection_commands.cc resp_guard_commands.cc resp_session.cc
          status.cc
  PUBLIC keysieve_sync keysieve_net keysieve_protocol
  PRIVATE Boost::json OpenSSL::Crypto PkgConfig::prometheus)

# The status page's files, as string literals.
foreach(name page.css page.html page.js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${name})
  file(READ page/${name} text)
  file(CONFIGURE OUTPUT ${name}.inc CONTENT "R\"embedded(@text@)embedded\"" @ONLY)
endforeach()
set_source_files_properties(page.cc PROPERTIES INCLUDE_DIRECTORIES "${CMAKE_CURRENT_BINARY_DIR}")
