cmake_minimum_required(VERSION 3.20)
project(belay VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "AscendCL and aclnn for machines with no NPU")

option(BELAY_BUILD_TESTS "Build the tests" ON)
option(BELAY_WERROR "Treat warnings as errors" OFF)
option(BELAY_EMULATE_AVX512
       "For testing: build the AVX-512 kernels over portable 16-lane vectors, to run on AVX2" OFF)
set(BELAY_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

# Only tests and examples are C++.
if(BELAY_BUILD_TESTS)
  enable_language(CXX)
  set(CMAKE_CXX_STANDARD 17)
  set(CMAKE_CXX_STANDARD_REQUIRED ON)
  set(CMAKE_CXX_EXTENSIONS OFF)
endif()

include(cmake/toolchain.cmake)
include(cmake/kernels.cmake)
include(cmake/operators.cmake)
include(cmake/library.cmake)
include(cmake/thin_libraries.cmake)
include(cmake/toolkit.cmake)
include(cmake/ascendc.cmake)
include(cmake/package.cmake)
add_subdirectory(examples)
add_subdirectory(bench)

if(BELAY_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
