# The examples, built against an installed gputally: cmake -S examples -B build/examples
cmake_minimum_required(VERSION 3.16)
project(gputally_examples C)
find_package(gputally REQUIRED)

add_executable(solver c/solver.c)
target_link_libraries(solver gputally::record)

find_package(MPI)
if(MPI_C_FOUND)
  add_executable(ranks mpi/ranks.c)
  target_link_libraries(ranks gputally::record MPI::MPI_C)
endif()

include(CheckLanguage)
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  enable_language(CUDA)
  add_executable(smooth cuda/smooth.cu)
  target_link_libraries(smooth gputally::record)
endif()
