# Small programs that show the tests what the command line cannot.
foreach(program dump_profile dump_table check_base peak_memory)
  add_executable(${program} programs/${program}.c)
  target_link_libraries(${program} PRIVATE core)
endforeach()

# This one sees only the public interface.
add_executable(spread_run programs/spread_run.c)
target_link_libraries(spread_run PRIVATE gputally)

# libFuzzer where the build is for that; otherwise a program that replays one input.
add_executable(fuzz fuzz/targets.c ../src/cli/record/secrets.c)
target_link_libraries(fuzz PRIVATE core)
if(GPUTALLY_SANITIZE MATCHES fuzzer)
  target_compile_definitions(fuzz PRIVATE WITH_LIBFUZZER)
  # Clang also flags NULL + 0, the end of every empty array here. The tests check the rest with GCC.
  target_compile_options(core PUBLIC -fno-sanitize=pointer-overflow)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
endif()

if(NOT (HAVE_NVTX AND HAVE_CUPTI AND HAVE_NVML))
  return()
endif()

function(add_stand_in name library version)
  string(REGEX REPLACE ".*_" "" source ${name})
  add_library(${name} SHARED stand_ins/${source}.c)
  set_target_properties(${name} PROPERTIES OUTPUT_NAME ${library} SOVERSION ${version}
                        LIBRARY_OUTPUT_DIRECTORY ${name})
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
  target_compile_options(${name} PRIVATE -Wno-deprecated-declarations)
  target_link_libraries(${name} PRIVATE nvidia_headers ${CMAKE_DL_LIBS} ${ARGN})
endfunction()

add_stand_in(driver cuda 1)
# PyTorch asks for symbols whose version is the library's name.
add_stand_in(cupti cupti 13 driver -Wl,--default-symver)
add_stand_in(runtime runtime 1 driver)
add_stand_in(profiler lazy 1 cupti driver)
add_stand_in(bound_profiler bound 1 cupti driver -Wl,-z,now,-z,relro)
add_stand_in(direct_profiler direct 1 cupti driver)
target_compile_options(direct_profiler PRIVATE -fno-plt)
add_stand_in(nvml nvidia-ml 1)

add_executable(actor programs/actor.c)
target_compile_definitions(actor PRIVATE _GNU_SOURCE)
target_link_libraries(actor PRIVATE record driver nvidia_headers Threads::Threads ${CMAKE_DL_LIBS})

# This belongs to the GPU bundle, and is here to be compiled and linted with the rest.
add_executable(nvml_costs gpu/nvml_costs.c)
target_include_directories(nvml_costs PRIVATE ../include ../src)
target_link_libraries(nvml_costs PRIVATE nvml nvidia_headers)

add_executable(range_cost ../bench/range_cost.c)
target_link_libraries(range_cost PRIVATE record nvidia_headers ${CMAKE_DL_LIBS})

# So that the examples are compiled and linted with the rest.
add_executable(solver ../examples/c/solver.c)
target_link_libraries(solver PRIVATE record)
find_package(MPI QUIET)
if(MPI_C_FOUND)
  add_executable(ranks ../examples/mpi/ranks.c)
  target_link_libraries(ranks PRIVATE record MPI::MPI_C)
endif()
