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
    if(source MATCHES "map/loops_i(32|64)")
      set_property(SOURCE ${BELAY_GENERATED_DIR}/variants/${source}.${isa}.c
                   APPEND PROPERTY COMPILE_OPTIONS -fwrapv)
    endif()
  endforeach()
endforeach()

# Adds the loops of the `rows` in the formulas of `file`, on a lane of src/kernels/lanes/.
macro(belay_add_loops file lane isa rows)
  belay_add_variant(${file}.${lane}.${isa} ${isa} "#include \"kernels/lanes/${lane}.inc\"
#define BELAY_FORMULAS \"${file}\"
#define BELAY_ROWS ${rows}
#include \"kernels/map/loops.inc\"\n")
endmacro()

# The marked rows that these leave out, and the other lanes, are in src/kernels/map/loops_*.isa.c.
file(GLOB formula_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src
     src/kernels/formulas/*.h)
foreach(file IN LISTS formula_files)
  foreach(isa IN LISTS BELAY_ISAS)
    belay_add_loops(${file} f32 ${isa} ALL_ROWS)
  endforeach()
  # The loops take two vectors at a time, and this interleaves them. Sixteen registers are too few.
  set_property(SOURCE ${BELAY_GENERATED_DIR}/variants/${file}.f32.avx512.c APPEND
               PROPERTY COMPILE_OPTIONS "$<$<C_COMPILER_ID:GNU>:-fschedule-insns$<SEMICOLON>-fsched-pressure>")
  belay_add_loops(${file} c128 scalar ALL_ROWS)
  belay_add_loops(${file} f64 scalar "PLAIN_ROWS | TRUTH_ROWS | ORDER_ROWS")
  belay_add_loops(${file} i64 scalar PLAIN_ROWS)
  set_source_files_properties(${BELAY_GENERATED_DIR}/variants/${file}.i64.scalar.c
                              PROPERTIES COMPILE_OPTIONS -fwrapv)
  belay_add_variant(${file} scalar
                    "#define BELAY_FORMULAS \"${file}\"\n#include \"kernels/map/descriptors.inc\"\n")
endforeach()
set_source_files_properties(src/kernels/reduce/loops_i64.c PROPERTIES COMPILE_OPTIONS -fwrapv)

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
