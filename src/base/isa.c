#include "base/isa.h"

#include <stdatomic.h>
#include <stddef.h>

#include "base/settings.h"

// Every name is valid on every machine: a cap above what the machine has changes nothing. Those of
// this architecture come first, in the order of belay_isa.
#if defined(__aarch64__)
static const char *const isa_names[] = {"scalar", "neon", "avx2", "avx512", NULL};
#else
static const char *const isa_names[] = {"scalar", "avx2", "avx512", "neon", NULL};
#endif

belay_isa belay_isa_supported(void) {
#if defined(__x86_64__)
  // These builtins also ask, through XGETBV, whether the OS saves the wide registers.
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return BELAY_ISA_SCALAR;
#if defined(BELAY_EMULATE_AVX512)
  return BELAY_ISA_AVX512;
#else
  return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                 __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")
             ? BELAY_ISA_AVX512
             : BELAY_ISA_AVX2;
#endif
#elif defined(__aarch64__)
  return BELAY_ISA_NEON;  // the ABI requires it
#else
  return BELAY_ISA_SCALAR;
#endif
}

static belay_status read_cap(int *out_cap) {
  return belay_setting_choice("BELAY_ISA", isa_names, BELAY_ISA_COUNT, out_cap);
}

belay_status belay_isa_check_setting(void) {
  int cap = 0;
  return read_cap(&cap);
}

belay_isa belay_isa_current(void) {
  // Threads that race here all store the same value.
  static atomic_int chosen = -1;
  int isa = atomic_load_explicit(&chosen, memory_order_relaxed);
  if (isa < 0) {
    int cap = 0;
    (void)read_cap(&cap);  // the runtime reports a wrong value when it starts
    isa = (int)belay_isa_supported();
    if (cap < isa) isa = cap;
    atomic_store_explicit(&chosen, isa, memory_order_relaxed);
  }
  return (belay_isa)isa;
}

bool belay_isa_has_bf16_dot(void) {
#if defined(BELAY_EMULATE_AVX512)
  return belay_isa_current() == BELAY_ISA_AVX512;
#elif defined(__x86_64__)
  return belay_isa_current() == BELAY_ISA_AVX512 && __builtin_cpu_supports("avx512bf16");
#else
  return false;
#endif
}

const char *belay_isa_name(belay_isa isa) { return isa_names[isa]; }
