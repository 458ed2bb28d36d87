# What the three ways to build a kernel share. BELAY_ASCENDC_ROOT is the toolkit.

include(GNUInstallDirs)

# The toolkit's headers and runtime, for host code.
if(NOT TARGET host_intf_pub)
  add_library(host_intf_pub INTERFACE IMPORTED GLOBAL)
  set(belay_include "${BELAY_ASCENDC_ROOT}/include")
  set_target_properties(host_intf_pub PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${belay_include};${belay_include}/ascendc;${belay_include}/aclnn"
    INTERFACE_LINK_DIRECTORIES "${BELAY_ASCENDC_ROOT}/lib64")
  foreach(belay_library ascendcl nnopbase belay)
    set_property(TARGET host_intf_pub APPEND PROPERTY
      INTERFACE_LINK_LIBRARIES "${BELAY_ASCENDC_ROOT}/lib64/lib${belay_library}.so")
  endforeach()
endif()

# The options that give belay's kernel compiler this build's compiler, flags and chip.
function(belay_ascendc_options out)
  string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
  set(flags "${CMAKE_CXX_FLAGS_${type}}")
  if(NOT type)
    set(flags -O1)
  endif()
  separate_arguments(flags NATIVE_COMMAND "${flags} ${CMAKE_CXX_FLAGS}")
  set(chips ${ASCEND_COMPUTE_UNIT} ${SOC_VERSION} Ascend910B1)
  list(GET chips 0 chip)
  if(CMAKE_CXX_COMPILER)
    list(APPEND flags "--cxx=${CMAKE_CXX_COMPILER}")
  endif()
  set(${out} ${flags} "--soc=${chip}" PARENT_SCOPE)
endfunction()
