# The parts of the toolkit that build Ascend C kernels, where clients' scripts look for each.

# Puts `text` at `path` in the build tree and in an installed one.
function(belay_toolkit_file path text)
  file(CONFIGURE OUTPUT ${path} CONTENT "${text}" @ONLY)
  cmake_path(GET path PARENT_PATH dir)
  install(FILES ${PROJECT_BINARY_DIR}/${path} DESTINATION ${dir})
endfunction()

# The same for a folder of the source tree.
function(belay_toolkit_folder path source)
  cmake_path(GET path PARENT_PATH dir)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${dir})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${source} ${PROJECT_BINARY_DIR}/${path} SYMBOLIC)
  install(DIRECTORY ${source}/ DESTINATION ${path} PATTERN __pycache__ EXCLUDE)
endfunction()

belay_toolkit_folder(compiler/tikcpp/belay_ascendc tools/ascendc)
belay_toolkit_folder(compiler/tikcpp/cmake cmake/ascendc)

foreach(command ascendc-c++ belay-ascendc msopgen)
  configure_file(tools/ascendc/command.in bin/${command} @ONLY FILE_PERMISSIONS
                 OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
  install(PROGRAMS ${PROJECT_BINARY_DIR}/bin/${command} DESTINATION bin)
endforeach()
belay_toolkit_file(bin/setenv.bash [[. "$(dirname -- "${BASH_SOURCE:-$0}")/../set_env.sh"
]])

# A file at `path` that finds the toolkit from where it lies, and includes `module`.
function(belay_toolkit_entry path module)
  cmake_path(GET path PARENT_PATH dir)
  string(REGEX REPLACE "[^/]+" ".." up ${dir})
  belay_toolkit_file(${path} "\
get_filename_component(belay_root \"\${CMAKE_CURRENT_LIST_DIR}\" REALPATH)
get_filename_component(belay_root \"\${belay_root}/${up}\" ABSOLUTE)
set(BELAY_ASCENDC_ROOT \"\${belay_root}\" CACHE INTERNAL \"\")
include(\"\${belay_root}/compiler/tikcpp/cmake/${module}.cmake\")
")
endfunction()

belay_toolkit_entry(compiler/tikcpp/ascendc_kernel_cmake/ascendc.cmake library)
belay_toolkit_entry(tools/tikcpp/ascendc_kernel_cmake/ascendc.cmake library)
belay_toolkit_entry(tools/tikicpulib/lib/cmake/tikicpulibConfig.cmake debugging)
belay_toolkit_entry(share/cmake/tikicpulib/tikicpulibConfig.cmake debugging)
belay_toolkit_entry(compiler/tikcpp/ascendc_kernel_cmake/ASCConfig.cmake projects)
belay_toolkit_entry(share/cmake/ASC/ASCConfig.cmake projects)

# Hosts link these. Their code is in headers or in libbelay.so, so each is a linker script.
foreach(library tiling_api register platform ascendalog c_sec exe_graph graph_base)
  belay_toolkit_file(lib64/lib${library}.a "INPUT(-lbelay)\n")
endforeach()
# Scripts also look for the headers and libraries under the name of the machine.
set(machine_folder ${PROJECT_BINARY_DIR}/${CMAKE_SYSTEM_PROCESSOR}-linux)
file(MAKE_DIRECTORY ${machine_folder})
file(CREATE_LINK ../include ${machine_folder}/include SYMBOLIC)
install(DIRECTORY ${machine_folder} DESTINATION . PATTERN lib64 EXCLUDE)
foreach(library ascendcl nnopbase opapi acl_op_compiler belay)
  belay_toolkit_file(${CMAKE_SYSTEM_PROCESSOR}-linux/lib64/lib${library}.a
                     "INPUT(../../lib64/lib${library}.so)\n")
endforeach()

# Builds `output` from one file with this tree's kernel compiler, which needs the target `toolkit`.
function(belay_add_ascendc_command output source)
  file(GLOB compiler_sources ${PROJECT_SOURCE_DIR}/tools/ascendc/*.py)
  list(TRANSFORM BELAY_SANITIZE PREPEND -fsanitize= OUTPUT_VARIABLE sanitize)
  add_custom_command(
    OUTPUT ${output}
    COMMAND Python3::Interpreter ${PROJECT_BINARY_DIR}/bin/ascendc-c++ ${ARGN}
            "$<$<BOOL:${CMAKE_CXX_COMPILER}>:--cxx=${CMAKE_CXX_COMPILER}>"
            ${sanitize}
            -MD -MF ${output}.d -MQ ${output} ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${output}
    DEPENDS ${source} ${compiler_sources}
    DEPFILE ${output}.d
    COMMAND_EXPAND_LISTS VERBATIM)
endfunction()
