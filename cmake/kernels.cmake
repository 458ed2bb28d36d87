# Sources that are compiled more than once: *.isa.c for each instruction set, and each file of
# formulas for each lane. Defines BELAY_VARIANT_SOURCES.

set(BELAY_ISAS scalar)
set(BELAY_FLAGS_scalar "")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND BELAY_ISAS avx2 avx512)
  set(BELAY_FLAGS_avx2 -mavx2 -mfma -mf16c)
  if(BELAY_EMULATE_AVX512)
    set(BELAY_FLAGS_avx512 ${BELAY_FLAGS_avx2} -Wno-psabi -DBELAY_EMULATE_AVX512)
    set_source_files_properties(src/base/isa.c PROPERTIES COMPILE_DEFINITIONS BELAY_EMULATE_AVX512)
  else()
    set(BELAY_FLAGS_avx512 ${BELAY_FLAGS_avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  list(APPEND BELAY_ISAS neon)
  # Scheduling before register allocation hoists loads until the matrix tile spills.
  set(BELAY_FLAGS_neon $<$<C_COMPILER_ID:GNU>:-fno-schedule-insns>)
endif()

set(BELAY_VARIANT_SOURCES "")

# Adds the source `name`.c, holding `text`, compiled for `isa`.
function(belay_add_variant name isa text)
  set(source ${BELAY_GENERATED_DIR}/variants/${name}.c)
  string(TOUPPER ${isa} upper)
  file(CONFIGURE OUTPUT ${source} CONTENT "#define BELAY_TARGET_${upper}\n${text}" @ONLY)
  set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "${BELAY_FLAGS_${isa}}")
  set(BELAY_VARIANT_SOURCES ${BELAY_VARIANT_SOURCES} ${source} PARENT_SCOPE)
endfunction()

file(GLOB_RECURSE isa_sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src src/*.isa.c)
foreach(source IN LISTS isa_sources)
  foreach(isa IN LISTS BELAY_ISAS)
    belay_add_variant(${source}.${isa} ${isa} "#include \"${source}\"\n")
  endforeach()
endforeach()

file(GLOB formula_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src
     src/kernels/formulas/*.h)
foreach(file IN LISTS formula_files)
  set(select "#define BELAY_FORMULAS \"${file}\"\n")
  foreach(isa IN LISTS BELAY_ISAS)
    belay_add_variant(${file}.f32.${isa} ${isa} "${select}#include \"kernels/map/lane_f32.inc\"\n")
  endforeach()
  foreach(lane f64 i64 c128)
    belay_add_variant(${file}.${lane} scalar "${select}#include \"kernels/map/lane_${lane}.inc\"\n")
  endforeach()
  set_source_files_properties(${BELAY_GENERATED_DIR}/variants/${file}.i64.c
                              PROPERTIES COMPILE_OPTIONS -fwrapv)
  belay_add_variant(${file} scalar "${select}#include \"kernels/map/descriptors.inc\"\n")
endforeach()

# The GPU's kernels are compiled when they are used, so the library holds their text.
file(GLOB_RECURSE gpu_kernels CONFIGURE_DEPENDS src/*.cuh)
set(embedded ${BELAY_GENERATED_DIR}/gpu_kernels.c)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${Python3_EXECUTABLE} -B tools/embed_kernels.py ${PROJECT_SOURCE_DIR}/src ${embedded}
  DEPENDS ${gpu_kernels} tools/embed_kernels.py
  DEPFILE ${embedded}.d
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  COMMENT "Embedding the GPU's kernels"
  VERBATIM)
list(APPEND BELAY_VARIANT_SOURCES ${embedded})
