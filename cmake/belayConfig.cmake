# find_package(belay) gives the targets belay::ascendcl, belay::nnopbase, belay::opapi and
# belay::hccl, and the function below. The toolkit may have been moved since it was installed.

# In two steps, because this folder may have been reached through a link.
get_filename_component(belay_ROOT_DIR "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(belay_ROOT_DIR "${belay_ROOT_DIR}/../../.." ABSOLUTE)

foreach(belay_library ascendcl nnopbase opapi hccl)
  if(NOT TARGET belay::${belay_library})
    add_library(belay::${belay_library} SHARED IMPORTED)
    set_target_properties(belay::${belay_library} PROPERTIES
      IMPORTED_LOCATION "${belay_ROOT_DIR}/lib64/lib${belay_library}.so"
      INTERFACE_INCLUDE_DIRECTORIES "${belay_ROOT_DIR}/include;${belay_ROOT_DIR}/include/aclnn")
  endif()
endforeach()

# belay_add_operator_package(<name> SOURCES <file>... [HEADERS <file>...])
#
# Adds the library target <name>. Building it makes the folder <name> in the current binary folder,
# which ASCEND_CUSTOM_OPP_PATH can name:
#
#   <name>/op_api/lib/libcust_opapi.so
#   <name>/op_api/include/<each header>
#
# Installing puts the same under opp/vendors. Only functions marked ACLNN_API are exported.
function(belay_add_operator_package name)
  cmake_parse_arguments(PARSE_ARGV 1 package "" "" "SOURCES;HEADERS")
  if(NOT package_SOURCES OR package_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR
      "usage: belay_add_operator_package(<name> SOURCES <file>... [HEADERS <file>...])")
  endif()
  set(api "${CMAKE_CURRENT_BINARY_DIR}/${name}/op_api")

  add_library(${name} SHARED ${package_SOURCES})
  set_target_properties(${name} PROPERTIES
    OUTPUT_NAME cust_opapi
    LIBRARY_OUTPUT_DIRECTORY "$<1:${api}/lib>"
    C_VISIBILITY_PRESET hidden
    CXX_VISIBILITY_PRESET hidden)
  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  if("CXX" IN_LIST languages)
    target_compile_features(${name} PRIVATE cxx_std_17)
  endif()
  target_link_libraries(${name} PUBLIC belay::nnopbase belay::ascendcl)
  # Cached plans and the registry point at its kernels, so it must never be unloaded.
  target_link_options(${name} PRIVATE LINKER:-z,nodelete)
  target_include_directories(${name} INTERFACE "${api}/include")

  file(MAKE_DIRECTORY "${api}/include")
  foreach(header IN LISTS package_HEADERS)
    configure_file("${header}" "${api}/include/" COPYONLY)
  endforeach()
  install(TARGETS ${name} LIBRARY DESTINATION "opp/vendors/${name}/op_api/lib")
  install(FILES ${package_HEADERS} DESTINATION "opp/vendors/${name}/op_api/include")
endfunction()
