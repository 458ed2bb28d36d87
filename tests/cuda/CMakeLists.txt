# The CUDA device's tests are the ordinary ones, run again with BELAY_DEVICE=cuda: `ctest -C cuda`
# has a test NAME.cuda for each. `<build>/tests/cuda/simulated PROGRAM` runs a program, or ctest, on
# the simulated GPU.

foreach(script simulated on_gpu)
  configure_file(${script}.sh ${script} @ONLY FILE_PERMISSIONS
                 OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE)
endforeach()

add_executable(compile_kernels compile_kernels.c)
target_link_libraries(compile_kernels PRIVATE belay_test_support belay_internals)

add_subdirectory(simulator)
if(TARGET cuda_simulator)
  add_subdirectory(libraries)

  # Compiling it is the test.
  add_library(cuda_declarations OBJECT declarations.c)
  target_link_libraries(cuda_declarations PRIVATE belay_options)
  target_include_directories(cuda_declarations SYSTEM PRIVATE ${BELAY_CUDA_INCLUDE_DIR})
endif()
