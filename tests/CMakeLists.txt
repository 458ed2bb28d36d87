# Each tests/<layer>/**/test_<name>.c or .cpp is one cmocka program, with the target
# test_<layer>_<name>.

find_library(CMOCKA_LIBRARY cmocka REQUIRED)
include(${PROJECT_SOURCE_DIR}/cmake/emulator.cmake)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(belay_test_support STATIC ${support_sources})
target_include_directories(belay_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(belay_test_support PUBLIC belay_options ${CMOCKA_LIBRARY})
target_compile_definitions(belay_test_support PRIVATE
  $<$<BOOL:${BELAY_EMULATE_AVX512}>:BELAY_EMULATE_AVX512>)
target_compile_definitions(belay_test_support PUBLIC
  $<$<BOOL:${CMAKE_CROSSCOMPILING_EMULATOR}>:TEST_IS_EMULATED>)
add_dependencies(belay_test_support belay_objects)

# Adds the test `name`.cuda, for `ctest -C cuda`, which runs a command on the CUDA device. Those with
# the label `correct` make no deliberate mistake on the device, so compute-sanitizer can run them.
function(belay_add_cuda_test name)
  add_test(NAME ${name}.cuda CONFIGURATIONS cuda WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
           COMMAND ${PROJECT_BINARY_DIR}/tests/cuda/on_gpu ${ARGN})
  set_tests_properties(${name}.cuda PROPERTIES
    ENVIRONMENT BELAY_BUILD=${PROJECT_BINARY_DIR} SKIP_RETURN_CODE 77 TIMEOUT 3000)
endfunction()

belay_add_cuda_test(demo $<TARGET_FILE:demo>)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
     test_*.c test_*.cpp)
foreach(source IN LISTS test_sources)
  string(REGEX REPLACE "^([^/]+)/(.*/)?test_(.+)\\.c(pp)?$" "\\1_\\3" name ${source})
  add_executable(test_${name} ${source})
  # Operators are tested through the public interface; other layers may reach inside.
  if(source MATCHES "^ops/")
    target_link_libraries(test_${name} PRIVATE belay_test_support belay)
  else()
    target_link_libraries(test_${name} PRIVATE belay_test_support belay_internals)
  endif()
  if(source MATCHES "^(ops|runtime|executor|face|cuda)/")
    belay_add_cuda_test(${name} $<TARGET_FILE:test_${name}>)
    set_property(TEST ${name}.cuda PROPERTY LABELS correct)
  endif()

  if(source MATCHES "^(ops|kernels)/")
    foreach(isa IN LISTS BELAY_ISAS)
      add_test(NAME ${name}.${isa} COMMAND test_${name})
      set_tests_properties(${name}.${isa} PROPERTIES
        ENVIRONMENT BELAY_ISA=${isa} SKIP_RETURN_CODE 77 TIMEOUT 600)
    endforeach()
  elseif(NOT source MATCHES "^cuda/")
    add_test(NAME ${name} COMMAND test_${name})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
  endif()
endforeach()

add_subdirectory(ops/cases)
add_subdirectory(toolkit)
add_subdirectory(check)
add_subdirectory(ascendc)
add_subdirectory(trace)
add_subdirectory(collective)
add_subdirectory(fuzz)
add_subdirectory(cuda)
add_subdirectory(soak)
