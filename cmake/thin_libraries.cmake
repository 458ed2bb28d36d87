# The libraries with the vendor's names, which forward to libbelay.so. tools/thin_libraries.py says
# how. Some define nothing: torch-npu needs them only to exist.

enable_language(ASM)

set(BELAY_THIN_LIBRARIES ascendcl nnopbase opapi acl_op_compiler hccl hcomm ge_runner graph
                         acl_tdt_channel atb msprofiler opapi_math opapi_nn opapi_cv
                         opapi_transformer ascend_hal)

set(thin_dir ${BELAY_GENERATED_DIR}/thin)
set(thin_tool ${PROJECT_SOURCE_DIR}/tools/thin_libraries.py)
list(TRANSFORM BELAY_THIN_LIBRARIES REPLACE ".+" "${thin_dir}/\\0.S" OUTPUT_VARIABLE thin_sources)

file(GENERATE OUTPUT ${thin_dir}/objects.txt CONTENT "$<JOIN:$<TARGET_OBJECTS:belay_objects>,\n>")
add_custom_command(
  OUTPUT ${thin_dir}/aliases.ld ${thin_sources}
  COMMAND Python3::Interpreter ${thin_tool} --readelf ${CMAKE_READELF}
          --objects ${thin_dir}/objects.txt --include-dir ${PROJECT_BINARY_DIR}/include
          --output-dir ${thin_dir} ${BELAY_THIN_LIBRARIES}
  DEPENDS ${thin_tool} belay_objects $<TARGET_OBJECTS:belay_objects>
  COMMENT "Listing the functions of the thin libraries"
  VERBATIM)
add_custom_target(belay_thin_sources DEPENDS ${thin_dir}/aliases.ld)

add_dependencies(belay belay_thin_sources)
target_link_options(belay PRIVATE ${thin_dir}/aliases.ld)
set_property(TARGET belay APPEND PROPERTY LINK_DEPENDS ${thin_dir}/aliases.ld)

foreach(library IN LISTS BELAY_THIN_LIBRARIES)
  add_library(${library} SHARED ${thin_dir}/${library}.S)
  target_link_libraries(${library} PRIVATE belay)
  # Even an empty one depends on libbelay.so, so that dlsym on any of them finds every function.
  target_link_options(${library} PRIVATE LINKER:--no-as-needed LINKER:--no-undefined)
  set_target_properties(${library} PROPERTIES
    LINKER_LANGUAGE C INSTALL_RPATH "$ORIGIN" BUILD_WITH_INSTALL_RPATH ON)
endforeach()

# torch-npu says "libopapi.so not found" of an operator that it finds nowhere. This is where it looks
# last, and no program links it. Its functions only say that belay lacks their operator.
set(left_out_list ${PROJECT_SOURCE_DIR}/cmake/left_out_operators.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${left_out_list})
file(STRINGS ${left_out_list} left_out REGEX "^acl")
list(TRANSFORM left_out REPLACE ".+" "LEFT_OUT(\\0, \\0) LEFT_OUT(\\0GetWorkspaceSize, \\0)")
list(JOIN left_out "\n" left_out)
file(CONFIGURE OUTPUT ${thin_dir}/left_out.c CONTENT [[
int belay_private_refuse_operator(const char *function, const char *name);
#define LEFT_OUT(function, name) \
  int function(void) { return belay_private_refuse_operator(#function, #name); }
@left_out@
]] @ONLY)
add_library(aclnn_ops_infer SHARED ${thin_dir}/left_out.c)
target_link_libraries(aclnn_ops_infer PRIVATE belay)
set_target_properties(aclnn_ops_infer PROPERTIES
  C_VISIBILITY_PRESET default INSTALL_RPATH "$ORIGIN" BUILD_WITH_INSTALL_RPATH ON)
list(APPEND BELAY_THIN_LIBRARIES aclnn_ops_infer)
