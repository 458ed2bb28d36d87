# Programs with `<<<>>>`, and the tests that run them or that build projects as a user would. The
# cmocka programs here are found like all others.

foreach(isa IN LISTS BELAY_ISAS)
  add_test(NAME ascendc_vector.${isa} COMMAND test_ascendc_vector)
  set_tests_properties(ascendc_vector.${isa} PROPERTIES
    ENVIRONMENT BELAY_ISA=${isa} SKIP_RETURN_CODE 77)
endforeach()

# The kernel compiler drives the binutils of the machine that it runs on.
if(CMAKE_CROSSCOMPILING)
  return()
endif()

add_custom_target(ascendc_programs ALL)
foreach(program mistakes_on mistakes_off streams_on)
  string(REPLACE _ ";" parts ${program})
  list(GET parts 0 source)
  list(GET parts 1 sync)
  set(path ${CMAKE_CURRENT_BINARY_DIR}/${program})
  belay_add_ascendc_command(${path} ${source}.asc -g1 --cce-auto-sync=${sync})
  target_sources(ascendc_programs PRIVATE ${path})
endforeach()
add_dependencies(ascendc_programs toolkit)

foreach(name checker launches routes projects)
  add_test(NAME ascendc_${name} COMMAND Python3::Interpreter -B -m unittest test_${name}.py
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set(environment BELAY_BUILD=${PROJECT_BINARY_DIR} BELAY_SANITIZE=${BELAY_SANITIZE}
                  CC=${BELAY_TEST_CC} CXX=${BELAY_TEST_CXX} CMAKE=${CMAKE_COMMAND})
  set_tests_properties(ascendc_${name} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 600)
endforeach()
belay_add_cuda_test(ascendc_launches ${Python3_EXECUTABLE} -B -m unittest test_launches.py)
