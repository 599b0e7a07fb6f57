# The Python package: in a wheel, or in the build folder's python/ for the tests.
set(package ${PROJECT_BINARY_DIR}/python/gputally)
set(native ${PROJECT_SOURCE_DIR}/python/native)

function(add_extension name library)
  list(TRANSFORM ARGN PREPEND ${native}/ OUTPUT_VARIABLE sources)
  list(TRANSFORM sources APPEND .c)
  python_add_library(${name} MODULE WITH_SOABI ${sources})
  target_link_libraries(${name} PRIVATE ${library})
  target_compile_options(${name} PRIVATE -fno-plt)
  target_link_options(${name} PRIVATE "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/python.map")
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package}
                        INSTALL_RPATH $ORIGIN/lib)
endfunction()

add_extension(_analyse core analyse arrow device_times interrupt query table)
target_sources(_analyse PRIVATE src/record/timings.c)
add_extension(_instrument record instrument profiled range tasks torch_blocks)

if(NOT SKBUILD)
  file(MAKE_DIRECTORY ${package}/bin)
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/gputally ${package}/bin/gputally SYMBOLIC)
  file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/python/gputally
       python/gputally/*.py python/gputally/_publish)
  foreach(module ${modules})
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/gputally/${module} ${package}/${module} SYMBOLIC)
  endforeach()
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/_gputally_command.py
       ${package}/../_gputally_command.py SYMBOLIC)
  return()
endif()

set_target_properties(cli PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
install(TARGETS _analyse _instrument DESTINATION gputally)
install(TARGETS cli record)
install(FILES python/_gputally_command.py DESTINATION .)
install(FILES include/gputally/record.h DESTINATION gputally/include/gputally)

# The wheel carries its libraries under names of its own, so that no other package gets them.
find_program(PATCHELF patchelf REQUIRED)
foreach(library ${libisal_dev_LIBRARY} ${libsqlite3_dev_LIBRARY} ${libjson_c_dev_LIBRARY}
                ${liblz4_dev_LIBRARY} ${libzstd_dev_LIBRARY})
  if(library MATCHES "\\.a$")
    continue()
  endif()
  get_filename_component(file ${library} REALPATH)
  execute_process(COMMAND ${PATCHELF} --print-soname ${file} OUTPUT_VARIABLE soname
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  string(REPLACE ".so" "-gputally.so" own_name ${soname})
  install(PROGRAMS ${file} DESTINATION gputally/lib RENAME ${own_name})
  install(CODE "
    set(root \$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/gputally)
    execute_process(COMMAND ${PATCHELF} --set-soname ${own_name} \${root}/lib/${own_name}
                    COMMAND_ERROR_IS_FATAL ANY)
    execute_process(COMMAND ${PATCHELF} --replace-needed ${soname} ${own_name} \${root}/bin/gputally
                    \${root}/$<TARGET_FILE_NAME:_analyse> COMMAND_ERROR_IS_FATAL ANY)")
endforeach()
