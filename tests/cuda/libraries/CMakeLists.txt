# Stand-ins for cuBLASLt and cuDNN, beside the simulated driver. Never installed.

get_target_property(directory cuda_simulator LIBRARY_OUTPUT_DIRECTORY)

function(belay_add_stand_in name version)
  string(TOLOWER ${name} source)
  find_path(BELAY_${name}_INCLUDE_DIR ${name}.h HINTS ${BELAY_CUDA_INCLUDE_DIR})
  if(NOT BELAY_${name}_INCLUDE_DIR)
    return()
  endif()
  add_library(stand_in_${source} SHARED ${source}.c)
  set_target_properties(stand_in_${source} PROPERTIES
    OUTPUT_NAME ${name} SOVERSION ${version} LIBRARY_OUTPUT_DIRECTORY ${directory})
  target_include_directories(stand_in_${source} SYSTEM PRIVATE ${BELAY_${name}_INCLUDE_DIR})
  target_link_libraries(stand_in_${source} PRIVATE cuda_simulator belay_options)
endfunction()

belay_add_stand_in(cublasLt 13)
belay_add_stand_in(cudnn 9)
