# find_package(tikicpulib): the targets tikicpulib::<chip>, with which the host's compiler builds a
# kernel for ICPU_RUN_KF.

include("${CMAKE_CURRENT_LIST_DIR}/common.cmake")

function(belay_add_debugging_targets version)
  set(options -ffp-contract=off -fno-strict-aliasing -fwrapv -Wno-narrowing)
  # With -fwrapv the check for overflow covers only divisions, until Clang 19.
  set(checks -fsanitize=integer-divide-by-zero)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS 19)
    list(APPEND checks -fsanitize=signed-integer-overflow)
  endif()
  list(APPEND checks "-include${BELAY_ASCENDC_ROOT}/include/ascendc/detail/division_trap.h")
  list(APPEND options "$<$<COMPILE_LANGUAGE:CXX>:${checks}>")
  foreach(chip IN LISTS ARGN)
    string(TOLOWER ${chip} lower)
    foreach(target tikicpulib::${chip} tikicpulib::${lower})
      if(NOT TARGET ${target})
        add_library(${target} INTERFACE IMPORTED)
        set_target_properties(${target} PROPERTIES
          INTERFACE_LINK_LIBRARIES host_intf_pub
          INTERFACE_COMPILE_FEATURES cxx_std_17
          INTERFACE_COMPILE_DEFINITIONS
            "ASCENDC_CPU_DEBUG=1;__CCE_KT_TEST__=1;__CCE_AICORE__=${version};BELAY_AICORE_VERSION=${version}"
          INTERFACE_COMPILE_OPTIONS "${options}")
      endif()
    endforeach()
  endforeach()
endfunction()

belay_add_debugging_targets(220 Ascend910B Ascend910B1 Ascend910B2 Ascend910B2C Ascend910B3
  Ascend910B4 Ascend910B4-1 Ascend910_9361 Ascend910_9362 Ascend910_9372 Ascend910_9381
  Ascend910_9382 Ascend910_9391 Ascend910_9392)
belay_add_debugging_targets(200 Ascend310P Ascend310P1 Ascend310P3)
belay_add_debugging_targets(300 Ascend310B Ascend310B1 Ascend310B2 Ascend310B3 Ascend310B4)
belay_add_debugging_targets(100 Ascend910 Ascend910A)
