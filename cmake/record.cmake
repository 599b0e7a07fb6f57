# The recorder: one library that programs link, and that `gputally record` injects.
include(CheckCSourceCompiles)

set(GPUTALLY_NVIDIA_HEADERS "" CACHE STRING
    "Folders with the headers of NVTX, CUPTI and NVML; NONE to build without them")
set(nvidia_folders ${GPUTALLY_NVIDIA_HEADERS})
if(NOT nvidia_folders)
  set(toolkit /usr/local/cuda)
  if(DEFINED ENV{CUDA_HOME})
    set(toolkit $ENV{CUDA_HOME})
  endif()
  # pip puts NVIDIA's wheels into the environment in which it builds ours.
  if(SKBUILD)
    execute_process(COMMAND ${Python_EXECUTABLE} -c
                    "import nvidia.cu13; print(*nvidia.cu13.__path__, sep=';', end='')"
                    OUTPUT_VARIABLE wheel_headers ERROR_QUIET)
    list(TRANSFORM wheel_headers APPEND /include)
  endif()
  set(nvidia_folders ${PROJECT_SOURCE_DIR}/build/nvidia/include ${wheel_headers}
                     ${toolkit}/include ${toolkit}/extras/CUPTI/include)
endif()

add_library(nvidia_headers INTERFACE)
foreach(folder ${nvidia_folders})
  if(EXISTS ${folder})
    list(APPEND CMAKE_REQUIRED_INCLUDES ${folder})
    target_include_directories(nvidia_headers SYSTEM INTERFACE ${folder})
  endif()
endforeach()

set(CMAKE_REQUIRED_LIBRARIES ${CMAKE_DL_LIBS}) # NVTX's header calls dlopen

# Defines HAVE_<part> if `header` declares `name`, which older releases lack.
function(look_for part header name purpose)
  if(NOT HAVE_${part})
    unset(HAVE_${part} CACHE)
  endif()
  if(NOT GPUTALLY_NVIDIA_HEADERS STREQUAL NONE)
    check_c_source_compiles("#include <${header}>\nint main(void) { return sizeof(${name}); }"
                            HAVE_${part})
  endif()
  if(HAVE_${part} AND NOT GPUTALLY_NVIDIA_HEADERS STREQUAL NONE)
    target_compile_definitions(nvidia_headers INTERFACE HAVE_${part})
  else()
    message(WARNING "Without ${header} from CUDA 12.2 or later, recordings leave out ${purpose}. "
                    "`make setup` fetches NVIDIA's headers.")
    set(recordings_lack ${recordings_lack} ${purpose} PARENT_SCOPE)
  endif()
endfunction()

look_for(NVTX nvtx3/nvToolsExt.h nvtxEventAttributes_t "NVTX ranges")
look_for(CUPTI cupti_activity.h CUpti_ActivityKernel9 "GPU activity")
look_for(NVML nvml.h NVML_FI_DEV_POWER_INSTANT "GPU samples")
list(JOIN recordings_lack ", " recordings_lack)

function(build_as_recorder target)
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE _FILE_OFFSET_BITS=64)
  target_include_directories(${target} PRIVATE include src)
  target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:nvidia_headers>)
endfunction()

# What the launcher shares with the library.
file(GLOB sampler_sources CONFIGURE_DEPENDS src/record/sampler/*.c)
set(shared_sources ${sampler_sources})
foreach(name file folder job stream warn)
  list(APPEND shared_sources ${PROJECT_SOURCE_DIR}/src/record/${name}.c)
endforeach()
add_library(record_files OBJECT ${shared_sources})
build_as_recorder(record_files)

file(GLOB record_sources CONFIGURE_DEPENDS src/record/*.c src/record/gpu/*.c)
list(REMOVE_ITEM record_sources ${shared_sources})
add_library(record SHARED ${record_sources} src/base/block.c src/base/memory_limit.c
            src/base/quota.c src/base/slice.c src/base/system.c src/base/vec.c
            $<TARGET_OBJECTS:record_files>)
build_as_recorder(record)
set_target_properties(record PROPERTIES OUTPUT_NAME gputally-record)
if(NOT SKBUILD)
  set_target_properties(record PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
endif()
target_include_directories(record INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
                           $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_options(record PRIVATE -fno-plt -fno-math-errno) # so that sqrt needs no libm
target_link_libraries(record PRIVATE -pthread ${CMAKE_DL_LIBS})
# It is never unloaded, because threads, NVTX and CUPTI keep pointers to its handlers. If a process
# has two copies of it, each calls its own functions.
target_link_options(record PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic-functions)
