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
  # A Python without the GIL has no stable ABI, and scikit-build-core then names none.
  if(SKBUILD_SABI_COMPONENT OR NOT SKBUILD)
    target_compile_definitions(${name} PRIVATE Py_LIMITED_API=0x03090000)
  endif()
  if(SKBUILD_SABI_COMPONENT)
    set_target_properties(${name} PROPERTIES SUFFIX .abi3.so)
  endif()
endfunction()

add_extension(_analyse core analyse arrow cells columns device_times interrupt query restore table)
target_sources(_analyse PRIVATE src/record/timings.c)
add_extension(_instrument record instrument range tasks timed torch_blocks)

if(NOT SKBUILD)
  file(MAKE_DIRECTORY ${package} ${package}/../bin)
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/gputally ${package}/../bin/gputally SYMBOLIC)
  file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/python/gputally
       python/gputally/*.py python/gputally/_publish)
  foreach(module ${modules})
    file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/gputally/${module} ${package}/${module} SYMBOLIC)
  endforeach()
  return()
endif()

install(TARGETS _analyse _instrument DESTINATION gputally)
install(TARGETS record DESTINATION gputally/lib)
install(FILES include/gputally/record.h DESTINATION gputally/include/gputally)
carry_libraries(\${CMAKE_INSTALL_PREFIX}/gputally lib $<TARGET_FILE_NAME:_analyse>)

# A wheel's data goes to the root of the environment. The program has copies of the libraries
# there, because the loader could not find the package's folder from it.
set_target_properties(cli PROPERTIES INSTALL_RPATH $ORIGIN/../libexec/gputally)
install(TARGETS cli DESTINATION ${SKBUILD_DATA_DIR}/bin)
carry_libraries(${SKBUILD_DATA_DIR} libexec/gputally bin/gputally)
