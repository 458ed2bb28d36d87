# The CUDA device's tests are the ordinary ones, run again with BELAY_DEVICE=cuda: `ctest -C cuda`
# has a test NAME.cuda for each. `<build>/tests/cuda/simulated PROGRAM` runs a program, or ctest, on
# the simulated GPU.

foreach(script simulated on_gpu)
  configure_file(${script}.sh ${script} @ONLY FILE_PERMISSIONS
                 OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE)
endforeach()

foreach(name IN LISTS device_tests)
  add_test(NAME ${name}.cuda CONFIGURATIONS cuda
           COMMAND ${CMAKE_CURRENT_BINARY_DIR}/on_gpu $<TARGET_FILE:test_${name}>)
  set_tests_properties(${name}.cuda PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 3000)
endforeach()

add_executable(compile_kernels compile_kernels.c)
target_link_libraries(compile_kernels PRIVATE belay_options belay_internals)

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/simulator)
  add_subdirectory(simulator)
endif()
if(TARGET cuda_simulator)
  add_subdirectory(libraries)

  # Compiling it is the test.
  add_library(cuda_declarations OBJECT declarations.c)
  target_link_libraries(cuda_declarations PRIVATE belay_options)
  target_include_directories(cuda_declarations SYSTEM PRIVATE ${BELAY_CUDA_INCLUDE_DIR})
endif()
