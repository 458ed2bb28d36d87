# These record the programs in scenarios.c, and read the result with Python's standard library and
# Graphviz. tests/clients/torch/test_dump.py reads dumps with NumPy.

add_executable(trace_scenarios scenarios.c)
target_link_libraries(trace_scenarios PRIVATE belay_options belay)
target_include_directories(trace_scenarios PRIVATE ${PROJECT_SOURCE_DIR}/tests)

file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.py)
foreach(module IN LISTS modules)
  string(REGEX REPLACE "^test_(.+)\\.py$" "trace_\\1" name ${module})
  add_test(NAME ${name} COMMAND Python3::Interpreter -B -m unittest ${module}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT BELAY_BUILD=${PROJECT_BINARY_DIR} TIMEOUT 600)
  belay_add_cuda_test(${name} ${Python3_EXECUTABLE} -B -m unittest ${module})
endforeach()
