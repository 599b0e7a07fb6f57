include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/gputally)
install(TARGETS cli)
install(TARGETS gputally record EXPORT gputally)
install(DIRECTORY include/gputally TYPE INCLUDE)
install(FILES LICENSE README.md CHANGELOG.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)
if(GPUTALLY_LICENCES)
  install(DIRECTORY ${GPUTALLY_LICENCES}/ DESTINATION ${CMAKE_INSTALL_DOCDIR}/licences)
  set_target_properties(cli gputally PROPERTIES INSTALL_RPATH $ORIGIN/../libexec/gputally)
  carry_libraries(\${CMAKE_INSTALL_PREFIX} libexec/gputally ${CMAKE_INSTALL_BINDIR}/gputally
                  ${CMAKE_INSTALL_LIBDIR}/$<TARGET_FILE_NAME:gputally>)
endif()
install(EXPORT gputally NAMESPACE gputally:: FILE gputally-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(gputally-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/gputally-config-version.cmake DESTINATION ${package_folder})

# Relative to the .pc file, so that `cmake --install --prefix` needs no new configuration.
file(RELATIVE_PATH includes_from_library ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
foreach(package gputally gputally-record)
  configure_file(cmake/${package}.pc.in ${package}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${package}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()
