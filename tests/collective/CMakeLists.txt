# Programs with several ranks, linked as a user's would be, and the tests that start them.

foreach(program results puppet)
  add_executable(collective_${program} ${program}.c)
  target_link_libraries(collective_${program} PRIVATE belay_options hccl ascendcl nnopbase opapi)
  target_include_directories(collective_${program} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
endforeach()
target_compile_options(collective_puppet PRIVATE -g -fno-optimize-sibling-calls)

foreach(name results failures bootstrap costs)
  add_test(NAME collective_${name} COMMAND Python3::Interpreter -B -m unittest test_${name}.py
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(collective_${name} PROPERTIES
    ENVIRONMENT BELAY_BUILD=${PROJECT_BINARY_DIR} TIMEOUT 1200)
endforeach()
belay_add_cuda_test(collective_results ${Python3_EXECUTABLE} -B -m unittest
                    test_results.ResultsTest.test_captured)

# Compiling it is the test.
find_path(UCX_INCLUDE_DIR ucp/api/ucp.h)
if(UCX_INCLUDE_DIR)
  add_library(ucx_declarations OBJECT declarations.c)
  target_link_libraries(ucx_declarations PRIVATE belay_options)
  target_include_directories(ucx_declarations SYSTEM PRIVATE ${UCX_INCLUDE_DIR})
endif()
