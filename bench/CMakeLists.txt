# The libraries that bench/cases/native.py loads. The Makefile builds the one that needs PyTorch.

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_custom_target(bench_libraries)
foreach(name allocations belay machine)
  add_library(bench_${name} MODULE EXCLUDE_FROM_ALL native/${name}.c)
  target_link_libraries(bench_${name} PRIVATE belay_options)
  add_dependencies(bench_libraries bench_${name})
endforeach()

target_sources(bench_belay PRIVATE native/operators.c)
target_link_libraries(bench_belay PRIVATE belay)
# These follow the project's own options, and so replace them.
set_source_files_properties(native/machine.c PROPERTIES
  COMPILE_OPTIONS "-O2;-march=native;-mtune=generic;-ffp-contract=fast;-fopenmp")
target_link_options(bench_machine PRIVATE -fopenmp)

set(kernels ${CMAKE_CURRENT_BINARY_DIR}/libbench_kernels.so)
belay_add_ascendc_command(${kernels} native/kernels.asc -O2 -shared)
add_custom_target(bench_kernels DEPENDS ${kernels})
add_dependencies(bench_kernels toolkit)
add_dependencies(bench_libraries bench_kernels)
