// Instruction sets, and the choice of one at run time.
//
// A file named *.isa.c is compiled once per instruction set. Its functions are static, and it
// exposes one constant table:
//
//   const belay_foo_table BELAY_ISA_NAME(belay_foo) = {...};
//
// Portable code declares the tables with BELAY_ISA_DECLARE(belay_foo_table, belay_foo) and gets
// the chosen one with BELAY_ISA_SELECT(belay_foo).
#ifndef BELAY_BASE_ISA_H_
#define BELAY_BASE_ISA_H_

#include <stdbool.h>

#include "belay/status.h"

// In rising order of preference. "scalar" is portable C.
typedef enum belay_isa {
  BELAY_ISA_SCALAR,
#if defined(__x86_64__)
  BELAY_ISA_AVX2,
  BELAY_ISA_AVX512,
#elif defined(__aarch64__)
  BELAY_ISA_NEON,
#endif
  BELAY_ISA_COUNT
} belay_isa;

// The best set that the CPU and the OS support.
belay_isa belay_isa_supported(void);

// That, capped by BELAY_ISA. Chosen once. Thread-safe.
belay_isa belay_isa_current(void);

// Whether the current set is AVX-512, and the CPU also has its dot product of bfloat16 pairs.
bool belay_isa_has_bf16_dot(void);

// Fails if BELAY_ISA names no instruction set.
belay_status belay_isa_check_setting(void);

const char *belay_isa_name(belay_isa isa);

// BELAY_ISA_EACH(prefix) is the list prefix_scalar, prefix_avx2, ... in the order of belay_isa.
#if defined(__x86_64__)
#define BELAY_ISA_EACH(prefix) prefix##_scalar, prefix##_avx2, prefix##_avx512
#elif defined(__aarch64__)
#define BELAY_ISA_EACH(prefix) prefix##_scalar, prefix##_neon
#else
#define BELAY_ISA_EACH(prefix) prefix##_scalar
#endif

#define BELAY_ISA_DECLARE(type, name) extern const type BELAY_ISA_EACH(name)
#define BELAY_ISA_TABLE(name, isa) ((__typeof__(&name##_scalar)[]){BELAY_ISA_EACH(&name)}[(isa)])
#define BELAY_ISA_SELECT(name) BELAY_ISA_TABLE(name, belay_isa_current())

#if defined(BELAY_TARGET_AVX512)
#define BELAY_ISA_NAME(name) name##_avx512
#elif defined(BELAY_TARGET_AVX2)
#define BELAY_ISA_NAME(name) name##_avx2
#elif defined(BELAY_TARGET_NEON)
#define BELAY_ISA_NAME(name) name##_neon
#else
#define BELAY_ISA_NAME(name) name##_scalar
#endif

#endif  // BELAY_BASE_ISA_H_
