// The lowerings of pooling and unpooling.
#include "device/cuda/kernels/pool/pool.h"

#include "device/cuda/kernels/conv/window.h"

// The threads that share an output: a warp if its window is large, as in global pooling.
static int team_for(const belay_call *call) {
  const belay_window *window = &((const belay_pool *)call->params)->window;
  const int64_t taps = belay_window_taps(window);
  const int64_t size = taps ? taps : belay_window_inputs(window) / belay_window_outputs(window);
  return size >= 48 ? 32 : 1;
}

static void launch(belay_cuda_builder *b, const belay_call *call, int team) {
  const belay_pool *pool = call->params;
  belay_cuda_constant(b, "TEAM", team);
  belay_cuda_operand(b, "x", &call->inputs[0]);
  belay_cuda_operand(b, "y", &call->outputs[0]);
  belay_cuda_window(b, &pool->window);
  belay_cuda_integer(b, "divisor", pool->divisor);
  belay_cuda_integer(b, "counts_padding", pool->counts_padding);
  belay_cuda_integer(b, "count", call->outputs[0].numel);
  belay_cuda_launch(b, belay_cuda_grid_for(call->outputs[0].numel * team, 256));
}

void belay_cuda_lower_average_pool(belay_cuda_builder *b, const belay_call *call) {
  const aclDataType dtype = call->outputs[0].dtype;
  const int team = team_for(call);
  belay_cuda_begin(b, "average_pool", "device/cuda/kernels/pool/average.cuh");
  belay_cuda_type(b, "sum_t", dtype == ACL_INT64 ? ACL_UINT64 : team > 1 ? ACL_DOUBLE : dtype);
  launch(b, call, team);
}

void belay_cuda_lower_average_pool_backward(belay_cuda_builder *b, const belay_call *call) {
  belay_cuda_begin(b, "average_pool_backward", "device/cuda/kernels/pool/average_backward.cuh");
  launch(b, call, 1);
}

void belay_cuda_lower_max_pool(belay_cuda_builder *b, const belay_call *call) {
  belay_cuda_begin(b, "max_pool", "device/cuda/kernels/pool/max.cuh");
  belay_cuda_operand(b, "positions", &call->outputs[1]);
  launch(b, call, team_for(call));
}

static void launch_unpool(belay_cuda_builder *b, const belay_call *call, const void *claims,
                          int64_t per_plane, int64_t count) {
  belay_cuda_operand(b, "positions", &call->inputs[1]);
  belay_cuda_pointer(b, "claims", "uint32_t", claims);
  belay_cuda_divider(b, "value_plane", per_plane);
  belay_cuda_divider(b, "result_plane", ((const belay_unpool *)call->params)->plane_size);
  belay_cuda_integer(b, "count", count);
  belay_cuda_launch(b, belay_cuda_grid_for(count, 256));
}

void belay_cuda_lower_unpool(belay_cuda_builder *b, const belay_call *call) {
  const belay_unpool *unpool = call->params;
  const belay_view *values = &call->inputs[0], *result = &call->outputs[0];
  const int64_t per_plane = values->numel / (result->numel / unpool->plane_size);
  if (per_plane > UINT32_MAX) {
    belay_cuda_decline(b);
    return;
  }
  const int64_t claims_bytes = result->numel * 3 * (int64_t)sizeof(uint32_t);
  void *claims = belay_cuda_scratch(b, claims_bytes);
  belay_cuda_clear(b, claims, claims_bytes);

  belay_cuda_begin(b, "unpool_claim", "device/cuda/kernels/pool/unpool_claim.cuh");
  belay_cuda_may_fault(b, belay_unpool_refused);
  belay_cuda_integer(b, "lowest", unpool->sums ? -1 : 0);
  launch_unpool(b, call, claims, per_plane, values->numel);

  belay_cuda_begin(b, "unpool_fill", "device/cuda/kernels/pool/unpool_fill.cuh");
  belay_cuda_constant(b, "SUMS", unpool->sums);
  belay_cuda_operand(b, "values", values);
  belay_cuda_operand(b, "result", result);
  launch_unpool(b, call, claims, per_plane, result->numel);
}
