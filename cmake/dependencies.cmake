add_library(dependencies INTERFACE)

# Finds a HEADER, a LIBRARY or both; or says which package has them.
function(depend_on package)
  cmake_parse_arguments(wanted "" "HEADER;LIBRARY" "" ${ARGN})
  string(MAKE_C_IDENTIFIER ${package} name)
  if(wanted_HEADER)
    find_path(${name}_INCLUDE ${wanted_HEADER})
  endif()
  if(wanted_LIBRARY)
    find_library(${name}_LIBRARY ${wanted_LIBRARY})
  endif()
  if("${${name}_INCLUDE} ${${name}_LIBRARY}" MATCHES NOTFOUND)
    message(FATAL_ERROR "What Debian and Ubuntu call ${package} is missing. `make setup` installs "
                        "all that is needed there, and `make dist` needs no system packages.")
  endif()
  target_include_directories(dependencies SYSTEM INTERFACE ${${name}_INCLUDE})
  target_link_libraries(dependencies INTERFACE ${${name}_LIBRARY})
  if(${name}_LIBRARY MATCHES "\\.so$")
    set(shared_dependencies ${shared_dependencies} ${${name}_LIBRARY} PARENT_SCOPE)
  endif()
endfunction()

depend_on(libisal-dev HEADER isa-l/igzip_lib.h LIBRARY isal)
depend_on(libsqlite3-dev HEADER sqlite3.h LIBRARY sqlite3)
depend_on(libjson-c-dev HEADER json-c/json.h LIBRARY json-c)
depend_on(libiberty-dev LIBRARY iberty)
depend_on(liblz4-dev HEADER lz4.h LIBRARY lz4)
depend_on(libzstd-dev HEADER zstd.h LIBRARY zstd)
depend_on(libxxhash-dev HEADER xxhash.h)

find_package(Threads REQUIRED)
target_link_libraries(dependencies INTERFACE Threads::Threads m)

# Installs copies of the shared dependencies in `root`/`folder`. The remaining arguments are installed
# files under `root`, which are changed to use them. The copies are renamed, so that the loader never
# gives them to another package in the same process.
function(carry_libraries root folder)
  find_program(PATCHELF patchelf REQUIRED)
  list(TRANSFORM ARGN PREPEND "\"\$ENV{DESTDIR}${root}/" OUTPUT_VARIABLE users)
  list(TRANSFORM users APPEND "\"")
  list(JOIN users " " users)
  foreach(library ${shared_dependencies})
    get_filename_component(file ${library} REALPATH)
    execute_process(COMMAND ${PATCHELF} --print-soname ${file} OUTPUT_VARIABLE soname
                    OUTPUT_STRIP_TRAILING_WHITESPACE)
    string(REPLACE ".so" "-gputally.so" own_name ${soname})
    install(CODE "
      file(INSTALL \"${file}\" DESTINATION \"${root}/${folder}\" TYPE PROGRAM RENAME ${own_name})
      execute_process(COMMAND \"${PATCHELF}\" --set-soname ${own_name}
                      \"\$ENV{DESTDIR}${root}/${folder}/${own_name}\" COMMAND_ERROR_IS_FATAL ANY)
      execute_process(COMMAND \"${PATCHELF}\" --replace-needed ${soname} ${own_name} ${users}
                      COMMAND_ERROR_IS_FATAL ANY)")
  endforeach()
endfunction()
