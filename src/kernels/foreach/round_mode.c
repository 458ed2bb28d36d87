#include "kernels/foreach/round_mode.h"

#include "kernels/walk.h"

belay_status belay_fail_round_mode(double mode) {
  return belay_fail(BELAY_KERNEL_FAULT, "roundMode is %g, but must be 1, 2, 3, 5 or 7", mode);
}

static belay_status check(const belay_call *call) {
  const double mode = belay_view_f64(&call->inputs[0]);
  for (int known = 0; BELAY_ROUND_MODES >> known != 0; ++known)
    if (BELAY_ROUND_MODES >> known & 1 && mode == known) return BELAY_OK;
  return belay_fail_round_mode(mode);
}

const belay_kernel belay_kernel_check_round_mode = {
    .name = "check_round_mode",
    .run = check,
    .kind = BELAY_TASK_AI_CPU,
    .flags = BELAY_KERNEL_HAS_EFFECTS,
};
