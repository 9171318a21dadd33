include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(TARGETS libkeysieve EXPORT keysieve INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/keysieve TYPE INCLUDE)
install(EXPORT keysieve NAMESPACE keysieve:: FILE keysieve-config.cmake
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/keysieve)
write_basic_package_version_file(keysieve-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/keysieve-config-version.cmake"
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/keysieve)
if(NOT KEYSIEVE_PROGRAM)
  return()
endif()

install(TARGETS keysieve)
install(FILES packaging/keysieve.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(FILES LICENSE TYPE DOC RENAME copyright)
install(DIRECTORY docs examples TYPE DOC)

# These two have fixed places, so only the Debian package has them.
install(FILES packaging/keysieve.toml DESTINATION /etc/keysieve COMPONENT system EXCLUDE_FROM_ALL)
install(FILES packaging/keysieve.service DESTINATION /lib/systemd/system
  COMPONENT system EXCLUDE_FROM_ALL)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_INSTALL_CMAKE_PROJECTS
    "${PROJECT_BINARY_DIR};keysieve;ALL;/;${PROJECT_BINARY_DIR};keysieve;system;/")
  set(CPACK_PACKAGE_CONTACT "The keysieve project")
  set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "keeps lookups of absent ids off a database")
  set(CPACK_PACKAGE_DESCRIPTION "A Bloom filter and caches that follow the database's change log, \
as a daemon,\na command and a library.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION database)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS passwd)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA "${PROJECT_SOURCE_DIR}/packaging/debian/*")
  include(CPack)
endif()
