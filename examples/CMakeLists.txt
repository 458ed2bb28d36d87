# Linked as a user's program would be, with the vendor's library names.

file(GLOB sources CONFIGURE_DEPENDS transformer_block/*.c)
add_executable(demo ${sources})
target_link_libraries(demo PRIVATE belay_options ascendcl nnopbase opapi belay)
