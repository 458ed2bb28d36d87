# A program of mistakes, linked as a user's would be, and the tests that run it under `belay run`.

add_executable(mistakes mistakes.c content_mistakes.c graph_mistakes.c host_mistakes.c)
target_link_libraries(mistakes PRIVATE belay_options ascendcl nnopbase opapi belay)
target_include_directories(mistakes PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(mistakes PRIVATE -g -fno-optimize-sibling-calls)

add_executable(check_growth growth.c)
target_link_libraries(check_growth PRIVATE belay_options ascendcl nnopbase opapi)
target_include_directories(check_growth PRIVATE ${PROJECT_SOURCE_DIR}/tests)

foreach(name rules options python)
  add_test(NAME check_${name} COMMAND Python3::Interpreter -B -m unittest test_${name}.py
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(check_${name} PROPERTIES
    ENVIRONMENT BELAY_BUILD=${PROJECT_BINARY_DIR} TIMEOUT 600)
  belay_add_cuda_test(check_${name} ${Python3_EXECUTABLE} -B -m unittest test_${name}.py)
endforeach()

add_test(NAME check_demo COMMAND belay_command run --check=nan --
                                 ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:demo>)
