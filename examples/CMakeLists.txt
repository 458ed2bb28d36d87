# Linked as a user's program would be, with the vendor's library names.

file(GLOB sources CONFIGURE_DEPENDS transformer_block/*.c)
add_executable(demo ${sources})
target_link_libraries(demo PRIVATE belay_options ascendcl nnopbase opapi)

# The operator packages are projects of their own, which tests/toolkit builds against an installed
# belay. This target only shows their sources to the linters.
if(BELAY_BUILD_TESTS)
  file(GLOB sources CONFIGURE_DEPENDS bias_silu_norm/*.c add_n/*.cpp)
  add_library(operator_examples OBJECT EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(operator_examples PRIVATE belay_options)
  target_include_directories(operator_examples PRIVATE ${PROJECT_SOURCE_DIR}/include/aclnn)
endif()
