cmake_minimum_required(VERSION 3.18)
project(gputally VERSION 0.2.0 LANGUAGES C
        DESCRIPTION "Where a GPU program's time went")

option(GPUTALLY_TESTS "Build the test programs" OFF)
option(GPUTALLY_PYTHON "Build the Python package" OFF)
option(GPUTALLY_WERROR "Treat warnings as errors" OFF)
set(GPUTALLY_LICENCES "" CACHE PATH
    "A folder of the libraries' licences; with it, the installation carries those libraries")
set(GPUTALLY_SANITIZE "" CACHE STRING "Sanitisers to build with, as in address,undefined")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes)
if(GPUTALLY_WERROR)
  add_compile_options(-Werror)
endif()
if(GPUTALLY_SANITIZE)
  add_compile_options(-fsanitize=${GPUTALLY_SANITIZE} -fno-sanitize-recover=all -Og -g1)
  add_link_options(-fsanitize=${GPUTALLY_SANITIZE})
endif()

if(GPUTALLY_PYTHON)
  find_package(Python 3.9 REQUIRED COMPONENTS Interpreter Development.Module)
endif()

include(GNUInstallDirs)
include(cmake/dependencies.cmake)

# The library's objects, with their hidden symbols, for the command and the tests.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
list(FILTER sources EXCLUDE REGEX "/src/(cli|record)/")
add_library(core OBJECT ${sources})
target_compile_definitions(core PUBLIC _GNU_SOURCE _FILE_OFFSET_BITS=64
                           PRIVATE GPUTALLY_VERSION="${PROJECT_VERSION}")
target_include_directories(core PUBLIC include src)
target_link_libraries(core PUBLIC dependencies)

include(cmake/report.cmake)

add_library(gputally SHARED $<TARGET_OBJECTS:core>)
set_target_properties(gputally PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
target_include_directories(gputally INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
                           $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(gputally PRIVATE $<BUILD_INTERFACE:dependencies>)
target_link_options(gputally PRIVATE "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map")

include(cmake/record.cmake)

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(cli ${cli_sources})
set_target_properties(cli PROPERTIES OUTPUT_NAME gputally)
target_link_libraries(cli PRIVATE core record_files ${CMAKE_DL_LIBS})
add_dependencies(cli record)
file(RELATIVE_PATH libraries_from_programs ${CMAKE_INSTALL_FULL_BINDIR}
     ${CMAKE_INSTALL_FULL_LIBDIR})
if(SKBUILD)
  # A glob pattern. It passes through this version's dist-info folder, so that it skips the other
  # releases that ~/.local may hold for other Pythons.
  set(libraries_from_programs
      "..{/lib*/python3*/*-packages,}/gputally-${PROJECT_VERSION}.dist-info/../gputally/lib")
endif()
target_compile_definitions(cli PRIVATE RECORD_LIBRARY="$<TARGET_SONAME_FILE_NAME:record>"
                           LIBRARIES_FROM_PROGRAMS="${libraries_from_programs}")
set_source_files_properties(src/cli/help.c PROPERTIES
                            COMPILE_DEFINITIONS "RECORDINGS_LACK=\"${recordings_lack}\"")

include(cmake/manual.cmake)

if(GPUTALLY_PYTHON)
  include(cmake/python.cmake)
endif()
if(NOT SKBUILD)
  include(cmake/install.cmake)
  include(cmake/deb.cmake)
endif()
if(GPUTALLY_TESTS)
  add_subdirectory(tests)
endif()
