#include "base/arith.h"
#include "kernels/convert.h"
#include "kernels/shape/shape.h"
#include "kernels/walk.h"

static belay_status mask_rows(void *context, int64_t begin, int64_t end) {
  static const uint64_t zero[2];
  const belay_call *call = context;
  const belay_triangle_params *params = call->params;
  const belay_view *x = &call->inputs[0];
  const belay_view *y = &call->outputs[0];
  const int32_t last = y->rank - 1;
  const int64_t columns = y->dims[last];
  const belay_convert_fn move = belay_converter(y->dtype, y->dtype);

  belay_walk walk;
  belay_walk_init(&walk, y->dims, last);
  belay_walk_add(&walk, x->strides);
  belay_walk_add(&walk, y->strides);
  belay_walk_seek(&walk, begin);
  for (int64_t row = begin; row < end; ++row, belay_walk_next(&walk)) {
    // Columns before the edge belong to the lower triangle.
    const int64_t diagonal = walk.index[last - 1] + params->diagonal;
    const int64_t edge = belay_min(belay_max(diagonal + !params->upper, 0), columns);
    const int64_t starts[] = {0, edge, columns};
    for (int side = 0; side < 2; ++side) {
      const int64_t count = starts[side + 1] - starts[side];
      if (count == 0) continue;
      void *to = belay_view_at(y, walk.offsets[1] + starts[side] * y->strides[last]);
      const void *from = belay_view_at(x, walk.offsets[0] + starts[side] * x->strides[last]);
      if (side != params->upper) {
        move(count, to, y->strides[last], zero, 0);
      } else if (to != from) {
        move(count, to, y->strides[last], from, x->strides[last]);
      }
    }
  }
  return BELAY_OK;
}

static belay_status run_triangle(const belay_call *call) {
  const belay_view *y = &call->outputs[0];
  const int64_t columns = y->dims[y->rank - 1];
  return belay_parallel_for(y->numel / columns, belay_grain(columns), mask_rows, (void *)call);
}

const belay_kernel belay_kernel_triangle = {.name = "triangle",
                                            .run = run_triangle,
                                            .flags = BELAY_KERNEL_MOVES | BELAY_KERNEL_IN_PLACE,
                                            .strided = BELAY_ALL_OPERANDS};
