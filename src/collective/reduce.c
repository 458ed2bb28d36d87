#include "collective/reduce.h"

#include <stdalign.h>

#include "base/arith.h"
#include "belay/parallel.h"
#include "kernels/convert.h"
#include "kernels/map/formula.h"
// It needs the macros of the header above.
#include "kernels/formulas/arithmetic.h"

// A block's partial results stay in the first-level cache. Less than a grain is not worth another
// core, which a rank seldom has to spare.
enum { BLOCK = 1024, GRAIN = 256 * BLOCK };

typedef struct reduction {
  belay_formula_loop *loop;
  belay_convert_fn widen, narrow;  // null if the lane has the type itself
  const void *const *sources;
  int32_t source_count;
  int64_t element_bytes;
  char *out;
} reduction;

static const void *load(const reduction *self, int32_t source, int64_t first, int64_t count,
                        void *spare) {
  const char *values = (const char *)self->sources[source] + first * self->element_bytes;
  if (!self->widen) return values;
  self->widen(count, spare, 1, values, 1);
  return spare;
}

static belay_status reduce_range(void *context, int64_t begin, int64_t end) {
  const reduction *self = context;
  alignas(64) char partial[BLOCK * sizeof(int64_t)];
  alignas(64) char operand[BLOCK * sizeof(int64_t)];
  for (int64_t first = begin; first < end; first += BLOCK) {
    const int64_t count = belay_min(BLOCK, end - first);
    char *out = self->out + first * self->element_bytes;
    const void *inputs[2] = {load(self, 0, first, count, partial)};
    for (int32_t source = 1; source < self->source_count; ++source) {
      inputs[1] = load(self, source, first, count, operand);
      self->loop(count, source == self->source_count - 1 && !self->narrow ? out : partial, inputs,
                 0);
      inputs[0] = partial;
    }
    if (self->narrow) self->narrow(count, out, 1, partial, 1);
  }
  return BELAY_OK;
}

void belay_reduce_ranks(const belay_terms *terms, const void *const *sources, int32_t source_count,
                        int64_t size_bytes, void *out) {
  static const belay_formula *const formulas[] = {[HCCL_REDUCE_SUM] = &belay_formula_add,
                                                  [HCCL_REDUCE_PROD] = &belay_formula_mul,
                                                  [HCCL_REDUCE_MAX] = &belay_formula_maximum,
                                                  [HCCL_REDUCE_MIN] = &belay_formula_minimum};
  const belay_formula *formula = formulas[terms->op];
  const aclDataType dtype = belay_call_dtype(terms->type);
  belay_lane lane = belay_lane_of(dtype);
  if (belay_dtype_in(dtype, BELAY_INTEGERS) && dtype != ACL_INT64 &&
      belay_formula_loop_for(formula, BELAY_LANE_I32))
    lane = BELAY_LANE_I32;
  const aclDataType wide = belay_lane_dtype(lane);
  reduction self = {belay_formula_loop_for(formula, lane),
                    wide == dtype ? NULL : belay_converter(wide, dtype),
                    wide == dtype ? NULL : belay_converter(dtype, wide),
                    sources,
                    source_count,
                    belay_dtype_size(dtype),
                    out};
  (void)belay_parallel_for(size_bytes / self.element_bytes, GRAIN, reduce_range, &self);
}
