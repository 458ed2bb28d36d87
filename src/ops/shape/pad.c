#include <inttypes.h>

#include "base/arith.h"
#include "belay/expect.h"
#include "kernels/formulas/index.h"
#include "ops/index/indexing.h"
#include "ops/shape/plans.h"

// Pads are kept far enough from overflow that a few of them and a size can be added up.
#define PAD_LIMIT (INT64_MAX / 8)

static belay_status padded_shape(const belay_tensor *x, belay_ints pads, belay_shape *out_shape) {
  BELAY_TRY(belay_expect_count(pads, 0, 2 * x->shape.rank));
  BELAY_TRY(belay_expect_each(pads, -PAD_LIMIT, PAD_LIMIT));
  *out_shape = x->shape;
  bool valid = pads.count % 2 == 0;
  for (int64_t i = 0; valid && i < pads.count; i += 2) {
    int64_t *size = &out_shape->dims[x->shape.rank - 1 - i / 2];
    valid = belay_checked_add(*size, pads.values[i] + pads.values[i + 1], size) && *size >= 0;
  }
  if (valid) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT,
                    "%s is %s, but must hold pairs that leave no size of the shape %s negative",
                    pads.name ? pads.name : "pad", belay_dims_text(pads.values, pads.count).text,
                    belay_shape_text(&x->shape).text);
}

// Fills the borders of one dimension at a time and narrows the views, so each element is written
// once.
static belay_status pad_into(belay_executor *ex, const belay_tensor *x, belay_ints pads,
                             const belay_tensor *value, const belay_tensor *to) {
  for (int64_t i = pads.count - 2; i >= 0; i -= 2) {
    BELAY_TRY(belay_executor_status(ex));
    const int64_t dim = x->shape.rank - 1 - i / 2;
    const int64_t size = to->shape.dims[dim];
    const int64_t before = pads.values[i];
    const int64_t begin = belay_max(before, 0);
    const int64_t end = size - belay_max(pads.values[i + 1], 0);
    if (end <= begin) return belay_copy(ex, to, value);
    if (begin > 0) BELAY_TRY(belay_copy(ex, belay_slice(ex, to, dim, 0, begin, 1), value));
    if (end < size) BELAY_TRY(belay_copy(ex, belay_slice(ex, to, dim, end, size - end, 1), value));
    to = belay_slice(ex, to, dim, begin, end - begin, 1);
    x = belay_slice(ex, x, dim, begin - before, end - begin, 1);
  }
  return belay_copy(ex, to, x);
}

const belay_tensor *belay_constant_pad(belay_executor *ex, const belay_tensor *x, belay_ints pads,
                                       const belay_tensor *value) {
  if (belay_executor_status(ex)) return NULL;
  belay_shape shape;
  const belay_status status = padded_shape(x, pads, &shape);
  if (status) return belay_executor_fail(ex, status);
  const belay_tensor *result = belay_temporary(ex, x->dtype, &shape);
  return pad_into(ex, x, pads, value, result) ? NULL : result;
}

belay_status belay_plan_constant_pad(belay_executor *ex, const belay_tensor *self, belay_ints pads,
                                     const belay_tensor *value, const belay_tensor *out) {
  belay_shape shape;
  BELAY_TRY(padded_shape(self, pads, &shape));
  return pad_into(ex, self, pads, value, belay_output_view(ex, out, self, &shape));
}

// The element of `self` behind each one of its padded form. It is one gather, whose gradient is one
// scatter, however the borders of several dimensions meet or a negative pad cuts into them.
static belay_status edge_indexing(belay_executor *ex, belay_edge edge, const belay_tensor *self,
                                  belay_ints pads, belay_indexing *out_indexing) {
  belay_shape shape;
  BELAY_TRY(padded_shape(self, pads, &shape));
  const bool reflects = edge == BELAY_EDGE_REFLECT;
  const belay_tensor *indices[BELAY_MAX_RANK] = {0};
  for (int64_t i = 0; i < pads.count; i += 2) {
    const int64_t dim = shape.rank - 1 - i / 2;
    const int64_t size = self->shape.dims[dim];
    if (size == 0 || (reflects && belay_max(pads.values[i], pads.values[i + 1]) >= size))
      return belay_fail(BELAY_INVALID_ARGUMENT,
                        "%s is %s, but dimension %" PRId64 " of self has size %" PRId64
                        ", which is too little to %s",
                        pads.name, belay_dims_text(pads.values, pads.count).text, dim, size,
                        reflects ? "reflect" : "replicate");
    indices[dim] = belay_map(
        ex, reflects ? &belay_formula_reflected_position : &belay_formula_replicated_position,
        ACL_INT64, belay_arange(ex, ACL_INT64, shape.dims[dim]), belay_integer(ex, pads.values[i]),
        belay_integer(ex, size - 1));
    for (int64_t later = dim + 1; later < shape.rank; ++later)
      indices[dim] = belay_unsqueeze(ex, indices[dim], later - dim);
  }
  return belay_indexing_advanced(ex, self, (belay_tensors){indices, shape.rank, NULL},
                                 out_indexing);
}

belay_status belay_plan_edge_pad(belay_executor *ex, belay_edge edge, int64_t dim_count,
                                 const belay_tensor *grad, const belay_tensor *self,
                                 belay_ints pads, const belay_tensor *out) {
  BELAY_TRY(belay_expect_rank(self, dim_count, BELAY_MAX_RANK));
  BELAY_TRY(belay_expect_count(pads, 2 * dim_count, 2 * dim_count));
  belay_indexing indexing;
  BELAY_TRY(edge_indexing(ex, edge, self, pads, &indexing));
  if (!grad) return belay_assign_moved(ex, out, self, belay_indexed_read(ex, self, &indexing));
  BELAY_TRY(belay_expect_shape(grad, &indexing.shape));
  return belay_assign_moved(ex, out, grad, belay_indexed_sum(ex, &self->shape, &indexing, grad));
}
