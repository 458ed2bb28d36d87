#include "base/features.h"

#include <stdatomic.h>

#include "base/isa.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

static atomic_uint hidden;

static bool has_byte_dot(void) {
  // Portable vectors spell it out, so that their tests cover the layout that it needs.
  if (belay_isa_current() == BELAY_ISA_SCALAR) return true;
#if defined(__x86_64__)
  if (belay_isa_current() == BELAY_ISA_AVX512) return __builtin_cpu_supports("avx512vnni");
  unsigned a = 0, b = 0, c = 0, d = 0;
  return __get_cpuid_count(7, 1, &a, &b, &c, &d) && a & bit_AVXVNNI;
#elif defined(__aarch64__)
  return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#else
  return false;
#endif
}

static bool is_intel(void) {
#if defined(__x86_64__)
  return __builtin_cpu_is("intel");
#else
  return false;
#endif
}

belay_features belay_features_current(void) {
  // Threads that race here all store the same value.
  static atomic_int found = -1;
  int features = atomic_load_explicit(&found, memory_order_relaxed);
  if (features < 0) {
    features = (belay_isa_has_bf16_dot() ? BELAY_HAS_BF16_DOT : 0) |
               (has_byte_dot() ? BELAY_HAS_BYTE_DOT : 0) | (is_intel() ? BELAY_IS_INTEL : 0);
    atomic_store_explicit(&found, features, memory_order_relaxed);
  }
  const belay_features changed = atomic_load_explicit(&hidden, memory_order_relaxed);
  return (belay_features)features ^ (changed & ((belay_features)features | BELAY_IS_INTEL));
}

void belay_features_hide(belay_features features) {
  atomic_store_explicit(&hidden, features, memory_order_relaxed);
}
