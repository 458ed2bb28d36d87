# Turns the declarations in src/ops/**/*.ops into headers, entry points and the operator table.
# Defines BELAY_OPERATOR_SOURCES.

file(GLOB_RECURSE declarations CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src src/ops/*.ops)
file(GLOB generator CONFIGURE_DEPENDS tools/opgen/*.py include/aclnnop/*.h src/ops/chips/*.chips)

set(BELAY_OPERATOR_SOURCES ${BELAY_GENERATED_DIR}/ops/table.c)
foreach(declaration IN LISTS declarations)
  list(APPEND BELAY_OPERATOR_SOURCES ${BELAY_GENERATED_DIR}/${declaration}.c)
endforeach()
list(TRANSFORM declarations PREPEND ${PROJECT_SOURCE_DIR}/src/)

# The generator leaves unchanged files alone, so editing one declaration rebuilds little.
set(stamp ${BELAY_GENERATED_DIR}/operators.stamp)
add_custom_command(
  OUTPUT ${stamp}
  BYPRODUCTS ${BELAY_OPERATOR_SOURCES}
  # pipx takes the current folder off Python's path, and site-packages may have its own `tools`.
  COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_SOURCE_DIR}
          ${Python3_EXECUTABLE} -B -S -m tools.opgen sources ${BELAY_GENERATED_DIR}
  COMMAND ${CMAKE_COMMAND} -E touch ${stamp}
  DEPENDS ${declarations} ${generator}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  COMMENT "Generating operators"
  VERBATIM)
list(APPEND BELAY_OPERATOR_SOURCES ${stamp})
