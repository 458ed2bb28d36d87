// CPU debugging: runs a kernel at once, from a plain program, with no device and no stream.
#ifndef ASCENDC_TIKICPULIB_H_
#define ASCENDC_TIKICPULIB_H_

#include <cstdio>
#include <cstdlib>

#include "../securec.h"
#include "detail/launch.h"
#include "kernel_operator.h"

enum class KernelMode { MIX_MODE, AIC_MODE, AIV_MODE, MIX_AIC_1_1 };

namespace belay::ascendc {

inline KernelMode debugMode = KernelMode::MIX_MODE;
inline uint64_t debugTilingKey = 0;

// These calls have no result, so a failure ends the program.
inline void Require(bool succeeded) {
  if (succeeded) return;
  fprintf(stderr, "belay: %s\n", belay_message());
  exit(EXIT_FAILURE);
}

template <class Function, class... Arguments>
void Debug(const char *name, Function *function, int64_t blocks, const Arguments &...arguments) {
  const int32_t vectorCores =
      debugMode == KernelMode::MIX_MODE ? 2 : debugMode != KernelMode::AIC_MODE;
  const belay_core_kernel kernel = {name,        nullptr, debugMode != KernelMode::AIV_MODE,
                                    vectorCores, 0,       false};
  const auto run = [](const belay_core_call *call) {
    return belay_core_debug_run(call, debugTilingKey);
  };
  Require(Start(run, &kernel, function, blocks, arguments...) == BELAY_OK);
}

}  // namespace belay::ascendc

#define ICPU_RUN_KF(kernel, ...) ::belay::ascendc::Debug(#kernel, kernel, __VA_ARGS__)
#define ICPU_SET_TILING_KEY(key) static_cast<void>(::belay::ascendc::debugTilingKey = (key))

namespace AscendC {

using ::KernelMode;

inline void SetKernelMode(KernelMode mode) { belay::ascendc::debugMode = mode; }

inline void *GmAlloc(size_t bytes) {
  void *memory = belay_core_debug_allocate(bytes);
  belay::ascendc::Require(memory != nullptr);
  return memory;
}

inline void GmFree(void *memory) {
  belay::ascendc::Require(belay_core_debug_free(memory) == BELAY_OK);
}

}  // namespace AscendC

#endif  // ASCENDC_TIKICPULIB_H_
