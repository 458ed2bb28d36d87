#include "kernels/foreach/round_mode.h"

#include "kernels/walk.h"

static belay_status check(const belay_call *call) {
  const double mode = belay_view_f64(&call->inputs[0]);
  if (mode == 1 || mode == 2 || mode == 3 || mode == 5 || mode == 7) return BELAY_OK;
  return belay_fail(BELAY_KERNEL_FAULT, "roundMode is %g, but must be 1, 2, 3, 5 or 7", mode);
}

const belay_kernel belay_kernel_check_round_mode = {
    .name = "check_round_mode",
    .run = check,
    .kind = BELAY_TASK_AI_CPU,
    .flags = BELAY_KERNEL_HAS_EFFECTS,
};
