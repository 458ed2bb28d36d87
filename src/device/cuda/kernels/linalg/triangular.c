// The lowering of triangular solves.
#include "device/cuda/kernels/linalg/triangular.h"

void belay_cuda_lower_triangular_solve(belay_cuda_builder *b, const belay_call *call) {
  const belay_triangular_params *params = call->params;
  const belay_view *system = &call->inputs[0], *x = &call->outputs[0];
  if (x->dtype != ACL_DOUBLE) {
    belay_cuda_decline(b);
    return;
  }
  const int32_t rank = x->rank - 2;
  const int64_t count = x->numel / x->dims[rank];
  belay_cuda_begin(b, "triangular_solve", "device/cuda/kernels/linalg/triangular.cuh");
  belay_cuda_constant(b, "RANK", rank);
  belay_cuda_operand(b, "system", system);
  belay_cuda_operand(b, "x", x);
  belay_cuda_shape(b, "batch", x->dims, rank);
  belay_cuda_integers(b, "strides", system->strides, x->rank);
  belay_cuda_integer(b, "order", x->dims[rank]);
  belay_cuda_divider(b, "columns", x->dims[rank + 1]);
  belay_cuda_integer(b, "upper", params->upper);
  belay_cuda_integer(b, "unit_diagonal", params->unit_diagonal);
  belay_cuda_integer(b, "count", count);
  belay_cuda_launch(b, belay_cuda_grid_for(count * 32, 128));
}
