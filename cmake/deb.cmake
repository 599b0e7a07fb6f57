# `cpack` makes one Debian package of all that is installed.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The gputally developers")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Reads the traces, reports and logs of GPU profilers and monitors, or records
a run itself. This has the command, the C libraries and their headers.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON) # this also makes the package run ldconfig
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/deb-layout.cmake)
# Unless a component is named, cpack overwrites the install_manifest.txt of `make install`.
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} gputally Unspecified /)
include(CPack)
