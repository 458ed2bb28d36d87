#include "ops/index/indexing.h"

#include <inttypes.h>

#include "aclop/call.h"
#include "kernels/formulas/arithmetic.h"
#include "kernels/formulas/logic.h"
#include "kernels/formulas/rounding.h"
#include "ops/shape/shape.h"
#include "ops/sort/sort.h"

typedef const belay_aclop_call *call;

const belay_tensor *belay_aclop_coordinates(belay_executor *ex, const belay_tensor *places,
                                            const belay_shape *shape) {
  belay_shape sizes = *shape;
  int64_t strides[BELAY_MAX_RANK];
  for (int64_t d = 0; d < sizes.rank; ++d) sizes.dims[d] = belay_max(sizes.dims[d], 1);
  belay_dense_strides(sizes.dims, sizes.rank, strides);
  const belay_tensor *steps =
      belay_map(ex, &belay_formula_div_trunc, ACL_INT64, belay_unsqueeze(ex, places, 1),
                belay_host_tensor(ex, ACL_INT64, BELAY_SHAPE(sizes.rank), strides));
  return belay_map(ex, &belay_formula_fmod, ACL_INT64, steps,
                   belay_host_tensor(ex, ACL_INT64, BELAY_SHAPE(sizes.rank), sizes.dims));
}

// `indexed` has a 1 for each dimension that has an index, and those are the inputs from `first` on.
static belay_status read_indices(call c, int64_t first, belay_indexing *out_indexing) {
  const belay_ints indexed = belay_aclop_ints(c, "indexed");
  const belay_tensor *indices[BELAY_MAX_RANK] = {0};
  BELAY_TRY(belay_expect_count(indexed, 1, c->in[0]->shape.rank));
  int64_t next = first;
  for (int64_t d = 0; d < indexed.count; ++d) {
    if (indexed.values[d] && next++ < c->input_count) indices[d] = c->in[next - 1];
    BELAY_TRY(belay_expect_dtype(indices[d], BELAY_INDICES));
  }
  if (next != c->input_count)
    return belay_fail(BELAY_INVALID_ARGUMENT, "indexed is %s, but there are %" PRId64 " indices",
                      belay_dims_text(indexed.values, indexed.count).text, c->input_count - first);
  return belay_indexing_advanced(c->ex, c->in[0],
                                 (belay_tensors){indices, indexed.count, "indices"}, out_indexing);
}

static belay_status plan_index(belay_executor *ex, call c) {
  belay_indexing indexing;
  BELAY_TRY(read_indices(c, 3, &indexing));
  return belay_assign(ex, c->out[0], belay_indexed_read(ex, c->in[0], &indexing));
}

static belay_status update(call c, const belay_indexing *indexing, const belay_tensor *source,
                           bool adds) {
  BELAY_TRY(belay_expect_same_dtype(source, c->in[0]));
  BELAY_TRY(belay_expect_dtype(source, BELAY_NUMBERS));
  return belay_indexed_update(c->ex, c->in[0], indexing, source,
                              adds ? BELAY_COMBINE_ADD : BELAY_COMBINE_REPLACE, c->out[0]);
}

static belay_status plan_index_put(belay_executor *ex, call c) {
  (void)ex;
  belay_indexing indexing;
  BELAY_TRY(read_indices(c, 4, &indexing));
  return update(c, &indexing, c->in[1], belay_aclop_int(c, "accumulate", 0));
}

// The last dimension of the indices holds coordinates.
static belay_status plan_add_points(belay_executor *ex, call c) {
  const belay_tensor *points = c->in[1];
  BELAY_TRY(belay_expect_dtype(points, BELAY_INDICES));
  BELAY_TRY(belay_expect_rank(points, 1, BELAY_MAX_RANK));
  const int64_t count = belay_tensor_dim(points, -1);
  BELAY_TRY(belay_expect_range("the last dimension of indices", count, 1, c->in[0]->shape.rank));
  const belay_tensor *indices[BELAY_MAX_RANK];
  for (int64_t d = 0; d < count; ++d) indices[d] = belay_select(ex, points, -1, d);
  belay_indexing indexing;
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(
      belay_indexing_advanced(ex, c->in[0], (belay_tensors){indices, count, "indices"}, &indexing));
  return update(c, &indexing, c->in[2], true);
}

// The indices and the updates lack the dimension.
static belay_status plan_store_along(belay_executor *ex, call c) {
  const int64_t dim = belay_aclop_int(c, "dimension", 0);
  return BELAY_RUN(c, "Scatter(x, dimension, $0, $1, 0, y)", belay_unsqueeze(ex, c->in[1], dim),
                   belay_unsqueeze(ex, c->in[2], dim));
}

// One number of repeats stands for all.
static belay_status plan_repeat(belay_executor *ex, call c) {
  int64_t axis = belay_aclop_int(c, "axis", 0);
  BELAY_TRY(belay_expect_rank(c->out[0], 1, BELAY_MAX_RANK));
  BELAY_TRY(belay_wrap_dim("axis", c->out[0], &axis));
  const belay_aclop_call sized =
      belay_aclop_with(c, (belay_ints){&c->out[0]->shape.dims[axis], 1, "size"});
  return BELAY_RUN(&sized, "RepeatInterleaveWithDim(x, $0, axis, size, y)",
                   belay_at_least_1d(ex, c->in[1]));
}

// An output without room for every element has just enough for those that are not zero.
static belay_status plan_nonzero(belay_executor *ex, call c) {
  const belay_tensor *x = c->in[0], *y = c->out[0];
  const bool transposes = belay_aclop_int(c, "transpose", 0);
  BELAY_TRY(belay_expect_rank(y, 2, 2));
  const int64_t count = y->shape.dims[transposes];
  if (count >= belay_tensor_numel(x))
    return BELAY_RUN(c, transposes ? "NonzeroV2(x, y)" : "Nonzero(x, y)", NULL);
  const belay_tensor *flags = belay_cast(ex, belay_flatten(ex, x), ACL_BOOL);
  const belay_tensor *places = belay_sort_first(ex, flags, 0, true, count).indices;
  return belay_assign(ex, transposes ? belay_transpose(ex, y, 0, 1) : y,
                      belay_aclop_coordinates(ex, places, &x->shape));
}

// Row i of `start` and `end` has a range along `axis` for value i, and for each index of the first
// dimension if that is another.
static belay_status plan_fill_ranges(belay_executor *ex, call c) {
  enum { MOST_VALUES = 256 };
  const belay_tensor *x = c->in[0], *start = c->in[1], *end = c->in[2], *values = c->in[3];
  int64_t axis = belay_aclop_int(c, "axis", -1);
  BELAY_TRY(belay_expect_rank(x, 1, BELAY_MAX_RANK));
  BELAY_TRY(belay_wrap_dim("axis", x, &axis));
  BELAY_TRY(belay_expect_rank(start, 2, 2));
  BELAY_TRY(belay_expect_shape(end, &start->shape));
  BELAY_TRY(belay_expect_shape(values, BELAY_SHAPE(start->shape.dims[0])));
  BELAY_TRY(belay_expect_range("the length of value", start->shape.dims[0], 0, MOST_VALUES));
  belay_shape ranges = {.rank = x->shape.rank}, places = ranges;
  for (int64_t d = 0; d < ranges.rank; ++d) {
    ranges.dims[d] = d == 0 ? start->shape.dims[1] : 1;
    places.dims[d] = d == axis ? x->shape.dims[d] : 1;
  }
  BELAY_TRY(
      belay_expect_range("the width of start", ranges.dims[0], 1, axis ? x->shape.dims[0] : 1));
  const belay_tensor *place =
      belay_reshape(ex, belay_arange(ex, ACL_INT64, x->shape.dims[axis]), &places);
  for (int64_t i = 0; i < start->shape.dims[0]; ++i) {
    const belay_tensor *from = belay_reshape(ex, belay_select(ex, start, 0, i), &ranges);
    const belay_tensor *to = belay_reshape(ex, belay_select(ex, end, 0, i), &ranges);
    const belay_tensor *inside = belay_map(ex, &belay_formula_logical_and, ACL_BOOL,
                                           belay_map(ex, &belay_formula_ge, ACL_INT64, place, from),
                                           belay_map(ex, &belay_formula_lt, ACL_INT64, place, to));
    x = belay_map(ex, &belay_formula_where, c->in[0]->dtype, inside, belay_select(ex, values, 0, i),
                  x);
  }
  return belay_assign(ex, c->out[0], x);
}

// clang-format off
const belay_aclop_row belay_aclop_indexing[] = {
    {BELAY_ACLOP(Gather, "x indices -> y"), "GatherV2(x, 0, indices, y)", .when = "batch_dims=0"},
    {BELAY_ACLOP(GatherV2, "x indices #axis -> y"), "GatherV2(x, axis, indices, y)", .when = "batch_dims=0"},
    {BELAY_ACLOP(GatherV2D, "x indices -> y"), .recipe = "GatherV2(x, axis, indices, y)"},
    {BELAY_ACLOP(GatherElements, "x index -> y"), .recipe = "Gather(x, dim=0, index, y)"},
    {BELAY_ACLOP(Index, "x #indexed _ indices... -> y"), .plan = plan_index},
    {BELAY_ACLOP(IndexPutV2, "x value #indexed _ indices... -> y"), .plan = plan_index_put},
    {BELAY_ACLOP(IndexFillD, "x kept filled -> y"), .recipe = "Addcmul(filled, x, kept, 1, y)"},
    {BELAY_ACLOP(InplaceIndexAdd, "x indices updates #alpha? -> y"), .recipe = "IndexAdd(x, axis, indices, updates, alpha=1, y)"},
    {BELAY_ACLOP(ScatterElements, "x indices updates -> y"), .recipe = "Scatter(x, axis=0, indices, updates, reduction=none{none|add|mul}, y)"},
    {BELAY_ACLOP(ScatterUpdate, "x indices updates -> y"), .recipe = "IndexCopy(x, 0, indices, updates, y)"},
    {BELAY_ACLOP(ScatterNdUpdate, "x indices updates -> y"), .recipe = "ScatterNd(x, indices, updates, y)"},
    {BELAY_ACLOP(Scatter, "x indices updates -> y"), "InplaceCopy(y, x); InplaceScatterUpdate(y, indices, updates, axis=0)", .when = "reduce==update"},
    {BELAY_ACLOP(ScatterNdAdd, "x indices updates -> y"), .plan = plan_add_points},
    {BELAY_ACLOP(ArgMaxGrad, "x indices updates -> y"), .plan = plan_store_along},
    {BELAY_ACLOP(RepeatInterleave, "x repeats -> y"), .plan = plan_repeat, .when = "axis"},
    {BELAY_ACLOP(MaskedScatter, "x mask updates -> y"), .recipe = "InplaceCopy(y, x); InplaceMaskedScatter(y, mask, updates)"},
    {BELAY_ACLOP(MaskedFillRange, "x start end value -> y"), .plan = plan_fill_ranges},
    {BELAY_ACLOP(MaskedSelect, "x mask -> y"), .recipe = "MaskedSelect(x, mask, y)"},
    {BELAY_ACLOP(NonZero, "x -> y"), .plan = plan_nonzero},
    {BELAY_ACLOP(EmbeddingDenseGrad, "dy indices -> dweight"),
     .recipe = "EmbeddingDenseBackward(dy, indices, num_weights, padding_idx=-1, scale_grad_by_freq=0, dweight)"},
    {BELAY_ACLOP(EmbeddingBag, "weight indices offsets factors? -> y bags sizes largest"),
     .recipe = "EmbeddingBag(weight, indices, offsets, 0, mode=mean{sum|mean|max}, 0, factors, include_last_offset=0, padding_idx=-1, y, bags, sizes, largest)"},
    {.recipe = NULL},
};
// clang-format on
