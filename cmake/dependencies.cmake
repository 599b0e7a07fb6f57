add_library(dependencies INTERFACE)

# Finds a header and, if one is named, its library; or says which package has them.
function(depend_on package header)
  string(MAKE_C_IDENTIFIER ${package} name)
  find_path(${name}_INCLUDE ${header})
  if(ARGN)
    find_library(${name}_LIBRARY ${ARGN})
  endif()
  if(NOT ${name}_INCLUDE OR (ARGN AND NOT ${name}_LIBRARY))
    message(FATAL_ERROR "${header} or its library is missing. On Debian and Ubuntu it is in "
                        "${package}; `make setup` installs all that is needed.")
  endif()
  target_include_directories(dependencies SYSTEM INTERFACE ${${name}_INCLUDE})
  target_link_libraries(dependencies INTERFACE ${${name}_LIBRARY})
  if(${name}_LIBRARY MATCHES "\\.so$")
    set(shared_dependencies ${shared_dependencies} ${${name}_LIBRARY} PARENT_SCOPE)
  endif()
endfunction()

depend_on(libisal-dev isa-l/igzip_lib.h isal)
depend_on(libsqlite3-dev sqlite3.h sqlite3)
depend_on(libjson-c-dev json-c/json.h json-c)
depend_on(libiberty-dev libiberty/demangle.h iberty)
depend_on(liblz4-dev lz4.h lz4)
depend_on(libzstd-dev zstd.h zstd)
depend_on(libxxhash-dev xxhash.h)

find_package(Threads REQUIRED)
target_link_libraries(dependencies INTERFACE Threads::Threads m)

# Installs the shared dependencies in `root`/`folder`, for the installed files that follow, which
# are relative to `root` too. The copies get names of their own, so that no other package gets them.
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
      execute_process(COMMAND ${PATCHELF} --set-soname ${own_name}
                      \"\$ENV{DESTDIR}${root}/${folder}/${own_name}\" COMMAND_ERROR_IS_FATAL ANY)
      execute_process(COMMAND ${PATCHELF} --replace-needed ${soname} ${own_name} ${users}
                      COMMAND_ERROR_IS_FATAL ANY)")
  endforeach()
endfunction()
