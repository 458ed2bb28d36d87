#include "kernels/factory/sequence.h"

#include "base/arith.h"
#include "kernels/convert.h"
#include "kernels/doubles.h"
#include "kernels/walk.h"

enum { BLOCK = 256 };

static belay_status fill_range(void *context, int64_t begin, int64_t end) {
  const belay_call *call = context;
  const belay_sequence_params params = *(const belay_sequence_params *)call->params;
  const belay_view *out = &call->outputs[0];
  const bool is_real = belay_dtype_in(out->dtype, BELAY_FLOATS | BELAY_COMPLEXES);
  const belay_convert_fn store = belay_converter(out->dtype, is_real ? ACL_DOUBLE : ACL_INT64);
  union {
    double reals[BLOCK];
    uint64_t integers[BLOCK];  // unsigned, so that they wrap
  } block;
  for (int64_t first = begin; first < end; first += BLOCK) {
    const int64_t count = belay_min(BLOCK, end - first);
    if (is_real)
      BELAY_ISA_SELECT(belay_doubles)->ramp(count, params.start, params.step, first, block.reals);
    for (int64_t i = 0; !is_real && i < count; ++i)
      block.integers[i] =
          (uint64_t)params.integer_start + (uint64_t)params.integer_step * (uint64_t)(first + i);
    store(count, belay_view_at(out, first * out->strides[0]), out->strides[0], &block, 1);
  }
  return BELAY_OK;
}

static belay_status run_sequence(const belay_call *call) {
  return belay_parallel_for(call->outputs[0].numel, belay_grain(1), fill_range, (void *)call);
}

const belay_kernel belay_kernel_sequence = {
    .name = "sequence", .run = run_sequence, .strided = BELAY_OUTPUT(0)};
