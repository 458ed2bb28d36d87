# ascendc_library and its companions: kernels that a host launches on a stream.

include("${CMAKE_CURRENT_LIST_DIR}/common.cmake")

# The functions below keep these policies, whatever the client asks for.
cmake_policy(PUSH)
cmake_policy(VERSION 3.20)

function(belay_add_kernel_library name kind)
  set(work "${CMAKE_CURRENT_BINARY_DIR}/${name}.ascendc")
  file(MAKE_DIRECTORY "${work}/include")
  belay_ascendc_options(options)
  set(definitions "$<TARGET_PROPERTY:${name},COMPILE_DEFINITIONS>")
  set(includes "$<TARGET_PROPERTY:${name},BELAY_KERNEL_INCLUDES>")
  set(objects "")
  foreach(source IN LISTS ARGN)
    get_filename_component(source "${source}" ABSOLUTE)
    get_filename_component(stem "${source}" NAME)
    list(LENGTH objects number)
    set(object "${work}/${number}.${stem}.o")
    add_custom_command(
      OUTPUT "${object}"
      COMMAND "${BELAY_ASCENDC_ROOT}/bin/ascendc-c++" ${options}
              "$<$<BOOL:${definitions}>:-D$<JOIN:${definitions},;-D>>"
              "$<$<BOOL:${includes}>:-I$<JOIN:$<TARGET_GENEX_EVAL:${name},${includes}>,;-I>>"
              "$<TARGET_GENEX_EVAL:${name},$<TARGET_PROPERTY:${name},BELAY_KERNEL_OPTIONS>>"
              "--launch-headers=${work}/include" -MD -MF "${object}.d" -MQ "${object}"
              -c "${source}" -o "${object}"
      DEPENDS "${source}"
      DEPFILE "${object}.d"
      COMMENT "Building Ascend C object ${stem}.o"
      COMMAND_EXPAND_LISTS VERBATIM)
    list(APPEND objects "${object}")
  endforeach()

  add_library(${name} ${kind} ${objects})
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_link_libraries(${name} PUBLIC host_intf_pub)
endfunction()

# ascendc_fatbin_library(<name> <file>...): <name>.o, for aclrtBinaryLoadFromFile.
function(ascendc_fatbin_library name)
  belay_add_kernel_library(${name} MODULE ${ARGN})
  target_compile_definitions(${name} PRIVATE BELAY_FATBIN)
  set_target_properties(${name} PROPERTIES
    PREFIX "" SUFFIX .o LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/fatbin/${name}")
  install(TARGETS ${name} LIBRARY DESTINATION fatbin/${name})
endfunction()

# ascendc_library(<name> [STATIC|SHARED] <file>...)
function(ascendc_library name)
  cmake_parse_arguments(PARSE_ARGV 1 library "STATIC;SHARED" "" "")
  set(kind STATIC)
  if(library_SHARED)
    set(kind SHARED)
  endif()
  belay_add_kernel_library(${name} ${kind} ${library_UNPARSED_ARGUMENTS})
  set(work "${CMAKE_CURRENT_BINARY_DIR}/${name}.ascendc")
  target_include_directories(${name} INTERFACE "$<BUILD_INTERFACE:${work}/include>")
  # As on a chip's toolkit, a library also lies in lib/ of the build tree.
  if(NOT CMAKE_LIBRARY_OUTPUT_DIRECTORY)
    set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/lib")
  endif()
  install(TARGETS ${name} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}
                          ARCHIVE DESTINATION ${CMAKE_INSTALL_LIBDIR})
  install(DIRECTORY "${work}/include/" DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/${name})
endfunction()

function(ascendc_compile_definitions name)
  target_compile_definitions(${name} ${ARGN})
endfunction()

function(ascendc_compile_options name)
  list(REMOVE_ITEM ARGN PRIVATE PUBLIC)
  set_property(TARGET ${name} APPEND PROPERTY BELAY_KERNEL_OPTIONS ${ARGN})
endfunction()

function(ascendc_include_directories name)
  list(REMOVE_ITEM ARGN PRIVATE PUBLIC)
  foreach(folder IN LISTS ARGN)
    if(NOT folder MATCHES "^\\$<")
      get_filename_component(folder "${folder}" ABSOLUTE)
    endif()
    set_property(TARGET ${name} APPEND PROPERTY BELAY_KERNEL_INCLUDES "${folder}")
  endforeach()
endfunction()

cmake_policy(POP)
