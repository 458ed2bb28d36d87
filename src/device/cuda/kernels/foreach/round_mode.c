#include "device/cuda/kernels/foreach/round_mode.h"

#include "device/cuda/kernels/describe.h"
#include "kernels/foreach/round_mode.h"

static belay_status explain_mode(const int64_t values[BELAY_CUDA_FAULT_VALUES]) {
  return belay_fail_round_mode(belay_cuda_fault_real(values[0]));
}

void belay_cuda_lower_check_round_mode(belay_cuda_builder *b, const belay_call *call) {
  if (!belay_cuda_converts_all(b, call)) return;
  belay_cuda_begin(b, "check_round_mode", "device/cuda/kernels/foreach/round_mode.cuh");
  belay_cuda_operand(b, "mode", &call->inputs[0]);
  belay_cuda_integer(b, "modes", BELAY_ROUND_MODES);
  belay_cuda_may_fault(b, explain_mode);
  belay_cuda_launch(b, belay_cuda_grid_for(1, 1));
}
