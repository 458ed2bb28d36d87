# These install the build, and use it as a user would. They need only Python's standard library.

file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.py)
foreach(module IN LISTS modules)
  string(REGEX REPLACE "^test_(.+)\\.py$" "toolkit_\\1" name ${module})
  add_test(NAME ${name} COMMAND Python3::Interpreter -B -m unittest ${module}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set(environment
    BELAY_BUILD=${PROJECT_BINARY_DIR} BELAY_SANITIZE=${BELAY_SANITIZE}
    BELAY_EXPECTED_VERSION=${PROJECT_VERSION} CC=${BELAY_TEST_CC} CXX=${BELAY_TEST_CXX}
    CMAKE=${CMAKE_COMMAND})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 600)
endforeach()

# This only reads the libraries, so it holds for any sanitizer and for a cross build too.
add_test(NAME exports WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
         COMMAND Python3::Interpreter -B -m tools.exports --readelf ${CMAKE_READELF}
                 ${PROJECT_BINARY_DIR})
