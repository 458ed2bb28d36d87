# find_package(ASC): operator projects, and the language ASC for .asc files.

list(APPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_LIST_DIR}/language")
# A client may come here before its project(), when no target can be made yet.
set(BELAY_ASCENDC_COMMON "${CMAKE_CURRENT_LIST_DIR}/common.cmake" CACHE INTERNAL "")

cmake_policy(PUSH)
cmake_policy(VERSION 3.20)

# belay_add_operator_project(<name> <folder>... [INSTALLER] [STATIC] [OPTIONS <compiler option>...]
#                            [HOST <file>...] [KERNELS <operator>=<file>...])
#
# Builds each folder's op_host/ and op_kernel/ into the folder <name> in the current binary folder,
# which ASCEND_CUSTOM_OPP_PATH can name. Programs link the target <name>. Installing puts the same
# under opp/vendors. INSTALLER also writes custom_opp_<system>_<machine>.run. STATIC also writes
# op_api/lib/lib<name>.a, and a CMake package <name> with <name>::static and <name>::shared.
function(belay_add_operator_project name)
  cmake_parse_arguments(PARSE_ARGV 1 project "INSTALLER;STATIC" "" "OPTIONS;HOST;KERNELS")
  include("${BELAY_ASCENDC_COMMON}")
  belay_ascendc_options(options)
  set(tool "${BELAY_ASCENDC_ROOT}/bin/belay-ascendc")
  set(package "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  set(library "${package}/op_api/lib/libcust_opapi.so")
  list(TRANSFORM project_HOST PREPEND --host=)
  list(TRANSFORM project_KERNELS PREPEND --kernel=)
  set(pack "")
  if(project_INSTALLER)
    set(pack COMMAND "${tool}" pack "${package}" "${CMAKE_BINARY_DIR}")
  endif()
  # Which objects there are depends on the definitions, so the tool decides what is out of date.
  add_custom_target(${name}_package ALL
    COMMAND "${tool}" build ${project_UNPARSED_ARGUMENTS} ${project_HOST} ${project_KERNELS}
            $<$<BOOL:${project_STATIC}>:--static> "--output=${package}" "--work=${package}.ascendc"
            -- ${options} ${project_OPTIONS}
    ${pack}
    BYPRODUCTS "${library}"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Building the operator package ${name}"
    COMMAND_EXPAND_LISTS VERBATIM)

  add_library(${name} INTERFACE)
  add_dependencies(${name} ${name}_package)
  target_include_directories(${name} INTERFACE "${package}/op_api/include")
  target_link_libraries(${name} INTERFACE "${library}" host_intf_pub)
  install(DIRECTORY "${package}" DESTINATION opp/vendors USE_SOURCE_PERMISSIONS)
endfunction()

# The vendor's functions describe a package in parts. They are gathered, and built as one project.

if(NOT DEFINED vendor_name)
  set(vendor_name customize)
endif()
if(NOT DEFINED ASCEND_AUTOGEN_PATH)
  set(ASCEND_AUTOGEN_PATH "${CMAKE_BINARY_DIR}/autogen")
endif()

function(npu_op_package name)
  cmake_language(EVAL CODE "cmake_language(DEFER CALL belay_finish_package [[${name}]])")
endfunction()

function(belay_finish_package name)
  foreach(part HOST KERNELS OPTIONS)
    get_property(${part} GLOBAL PROPERTY BELAY_PACKAGE_${part})
  endforeach()
  list(REMOVE_DUPLICATES HOST)
  belay_add_operator_project(${name} INSTALLER HOST ${HOST} KERNELS ${KERNELS} OPTIONS ${OPTIONS})
  # Scripts ask for these two by name.
  foreach(target binary package)
    if(NOT TARGET ${target})
      add_custom_target(${target})
    endif()
    add_dependencies(${target} ${name}_package)
  endforeach()
endfunction()

function(belay_add_host_sources)
  foreach(source IN LISTS ARGN)
    get_filename_component(source "${source}" ABSOLUTE)
    set_property(GLOBAL APPEND PROPERTY BELAY_PACKAGE_HOST "${source}")
  endforeach()
endfunction()

function(npu_op_code_gen)
  cmake_parse_arguments(PARSE_ARGV 0 gen "" "PACKAGE;OUT_DIR" "SRC;OPTIONS;COMPILE_OPTIONS")
  belay_add_host_sources(${gen_SRC})
  set_property(GLOBAL APPEND PROPERTY BELAY_PACKAGE_OPTIONS ${gen_COMPILE_OPTIONS})
endfunction()

function(npu_op_library name kind)
  if(kind STREQUAL "TILING")
    belay_add_host_sources(${ARGN})
  endif()
endfunction()

function(npu_op_kernel_library name)
  cmake_parse_arguments(PARSE_ARGV 1 library "" "SRC_BASE;TILING_LIBRARY" "")
  get_filename_component(base "${library_SRC_BASE}" ABSOLUTE)
  set_property(GLOBAL PROPERTY BELAY_KERNEL_BASE_${name} "${base}")
endfunction()

function(npu_op_kernel_sources name)
  cmake_parse_arguments(PARSE_ARGV 1 kernel "" "OP_TYPE;KERNEL_DIR;KERNEL_FILE" "COMPUTE_UNIT")
  get_property(base GLOBAL PROPERTY BELAY_KERNEL_BASE_${name})
  set_property(GLOBAL APPEND PROPERTY BELAY_PACKAGE_KERNELS
               "${kernel_OP_TYPE}=${base}/${kernel_KERNEL_DIR}/${kernel_KERNEL_FILE}")
endfunction()

# Every part belongs to the one package already.
function(npu_op_package_add)
endfunction()

cmake_policy(POP)
