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
