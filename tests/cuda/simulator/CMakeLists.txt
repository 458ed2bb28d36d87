# A stand-in libcuda.so.1 for tests, never installed. See README.md.

set(cuda_roots ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda)
find_path(BELAY_CUDA_INCLUDE_DIR cuda.h HINTS ${cuda_roots} PATH_SUFFIXES include)
if(NOT BELAY_CUDA_INCLUDE_DIR OR CMAKE_CROSSCOMPILING)
  return()
endif()

file(STRINGS ${BELAY_CUDA_INCLUDE_DIR}/cuda.h lines REGEX "^ +CUDA_(SUCCESS|ERROR_[A-Z0-9_]+) +=")
string(REGEX MATCHALL "CUDA_[A-Z0-9_]+" names "${lines}")
set(rows "")
foreach(name IN LISTS names)
  string(REGEX REPLACE "^CUDA_(ERROR_)?" "" words ${name})
  string(REPLACE "_" " " words ${words})
  string(TOLOWER ${words} words)
  string(APPEND rows "{${name}, \"${name}\", \"${words}\"},\n")
endforeach()
file(CONFIGURE OUTPUT errors.inc CONTENT "${rows}")

file(GLOB sources CONFIGURE_DEPENDS support.c driver/*.c ptx/*.c)
add_library(cuda_simulator SHARED ${sources})
set_target_properties(cuda_simulator PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(cuda_simulator
  PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(cuda_simulator SYSTEM PUBLIC ${BELAY_CUDA_INCLUDE_DIR})
target_link_libraries(cuda_simulator PRIVATE belay_options)
# The streams' threads outlive a dlclose.
target_link_options(cuda_simulator PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic)

# Registers are untyped, and the loops over lanes are written to be vectorised.
set(lane_flags -O3 -g1 -fno-strict-aliasing -fno-trapping-math)
if(BELAY_FLAGS_avx2)
  include(CheckCSourceRuns)
  check_c_source_runs("int main(void) { return !__builtin_cpu_supports(\"avx2\"); }"
                      BELAY_HOST_HAS_AVX2)
  if(BELAY_HOST_HAS_AVX2)
    list(APPEND lane_flags ${BELAY_FLAGS_avx2} -mbmi2)
  endif()
endif()
list(FILTER sources INCLUDE REGEX "/ptx/[^/]+$")
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS "${lane_flags}")

find_library(BELAY_NVRTC_LIBRARY nvrtc HINTS ${cuda_roots} PATH_SUFFIXES lib64 lib)
if(BELAY_NVRTC_LIBRARY)
  get_filename_component(nvrtc_directory ${BELAY_NVRTC_LIBRARY} DIRECTORY)
  file(GLOB checks CONFIGURE_DEPENDS checks/check_*.c)
  foreach(source IN LISTS checks)
    string(REGEX REPLACE ".*/check_(.+)\\.c$" "simulator_\\1" name ${source})
    add_executable(test_${name} ${source} checks/harness.c)
    target_compile_definitions(test_${name} PRIVATE CUDA_INCLUDE_DIR="${BELAY_CUDA_INCLUDE_DIR}")
    target_compile_options(test_${name} PRIVATE -frounding-math)
    target_link_libraries(test_${name} PRIVATE
      cuda_simulator belay_test_support belay ${BELAY_NVRTC_LIBRARY})
    add_test(NAME ${name} COMMAND test_${name})
    set_tests_properties(${name} PROPERTIES TIMEOUT 600
      ENVIRONMENT "LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR}:${nvrtc_directory}")
  endforeach()
endif()
