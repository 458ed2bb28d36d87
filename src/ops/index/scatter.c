#include "belay/expect.h"
#include "kernels/formulas/arithmetic.h"
#include "kernels/formulas/index.h"
#include "ops/elementwise/elementwise.h"
#include "ops/index/plans.h"

// Makes the indexing of a scatter, and cuts `*source` to the part that it uses.
static belay_status index_elements(belay_executor *ex, const belay_tensor *base, int64_t dim,
                                   const belay_tensor *index, const belay_tensor **source,
                                   belay_indexing *out_indexing) {
  BELAY_TRY(belay_indexing_elements(ex, base, dim, index, out_indexing));
  if ((*source)->flags & BELAY_TENSOR_SCALAR || belay_tensor_numel(index) == 0) return BELAY_OK;
  const belay_tensor *whole = belay_at_least_1d(ex, *source);
  const belay_tensor *part = belay_at_least_1d(ex, index);
  BELAY_TRY(belay_executor_status(ex));
  bool fits = whole->shape.rank == part->shape.rank;
  for (int64_t d = 0; fits && d < part->shape.rank; ++d)
    fits = part->shape.dims[d] <= whole->shape.dims[d];
  if (!fits)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "src has shape %s, but must have the rank of index, %s, and be no smaller",
                      belay_shape_text(&(*source)->shape).text,
                      belay_shape_text(&index->shape).text);
  *source = belay_as_strided(ex, whole, &index->shape, whole->strides, 0);
  return belay_executor_status(ex);
}

// Makes the indexing of whole slices by an index of rank 0 or 1. `source` may be null.
static belay_status index_slices(belay_executor *ex, const belay_tensor *base, int64_t dim,
                                 const belay_tensor *index, const belay_tensor *source,
                                 belay_indexing *out_indexing) {
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(belay_expect_rank(index, 0, 1));
  BELAY_TRY(belay_indexing_slices(ex, base, dim, belay_at_least_1d(ex, index), out_indexing));
  return belay_expect_shape(source ? belay_at_least_1d(ex, source) : NULL, &out_indexing->shape);
}

const belay_tensor *belay_scatter(belay_executor *ex, const belay_tensor *base, int64_t dim,
                                  const belay_tensor *index, const belay_tensor *source) {
  belay_indexing indexing;
  const belay_status status = index_elements(ex, base, dim, index, &source, &indexing);
  if (status) return belay_executor_fail(ex, status);
  return belay_indexed_changed(ex, base, &indexing, source, BELAY_COMBINE_REPLACE);
}

const belay_tensor *belay_index_add(belay_executor *ex, const belay_tensor *base, int64_t dim,
                                    const belay_tensor *index, const belay_tensor *source) {
  belay_indexing indexing;
  const belay_status status = index_slices(ex, base, dim, index, source, &indexing);
  if (status) return belay_executor_fail(ex, status);
  return belay_indexed_changed(ex, base, &indexing, source, BELAY_COMBINE_ADD);
}

belay_status belay_plan_scatter(belay_executor *ex, const belay_tensor *self, int64_t dim,
                                const belay_tensor *index, const belay_tensor *source,
                                int64_t reduce, bool include_self, const belay_tensor *out) {
  BELAY_TRY(belay_expect_range("reduce", reduce, 0, BELAY_REDUCE_MEAN));
  const bool is_mean = reduce == BELAY_REDUCE_MEAN;
  const belay_combine combine = is_mean ? BELAY_COMBINE_ADD : (belay_combine)reduce;
  if (combine != BELAY_COMBINE_REPLACE)
    BELAY_TRY(belay_expect_dtype(self, combine < BELAY_COMBINE_MAX ? BELAY_NUMBERS : BELAY_REALS));
  if (!(source->flags & BELAY_TENSOR_SCALAR)) {
    BELAY_TRY(belay_expect_same_dtype(source, self));
  } else if (combine != BELAY_COMBINE_REPLACE) {
    // The value is rounded to the type of self before any arithmetic.
    const belay_tensor *rounded = belay_cast(ex, source, self->dtype);
    source = belay_broadcast(ex, rounded, &index->shape);
  }
  belay_indexing indexing;
  BELAY_TRY(index_elements(ex, self, dim, index, &source, &indexing));
  if (include_self && !is_mean)
    return belay_indexed_update(ex, self, &indexing, source, combine, out);

  const aclDataType wide = belay_combine_dtype(combine, self->dtype);
  const belay_tensor *result = belay_cast(ex, self, wide);
  if (!include_self) {
    // Any one of the values that meet in an element is a neutral start for their extreme.
    const bool has_identity = combine == BELAY_COMBINE_ADD || combine == BELAY_COMBINE_MULTIPLY;
    const belay_tensor *start =
        has_identity ? belay_integer(ex, combine == BELAY_COMBINE_MULTIPLY) : source;
    result = belay_indexed_changed(ex, result, &indexing, start, BELAY_COMBINE_REPLACE);
  }
  result = belay_indexed_changed(ex, result, &indexing, source, combine);
  if (is_mean) {
    const belay_tensor *counts =
        belay_indexed_sum(ex, &self->shape, &indexing, belay_integer(ex, 1));
    counts = belay_map(ex, &belay_formula_add, ACL_INT64, counts, belay_integer(ex, include_self));
    result = belay_map(ex, &belay_formula_scattered_mean, wide, result, counts);
  }
  return belay_assign_moved(ex, out, self, result);
}

belay_status belay_plan_index_update(belay_executor *ex, const belay_tensor *self, int64_t dim,
                                     const belay_tensor *index, const belay_tensor *source,
                                     const belay_scalar *alpha, const belay_tensor *out) {
  BELAY_TRY(belay_expect_same_dtype(source, self));
  belay_indexing indexing;
  BELAY_TRY(index_slices(ex, self, dim, index, source, &indexing));
  if (!alpha) return belay_indexed_update(ex, self, &indexing, source, BELAY_COMBINE_REPLACE, out);
  const aclDataType wide = belay_combine_dtype(BELAY_COMBINE_ADD, self->dtype);
  // The usual alpha saves a pass over the source, and its temporary.
  const bool is_one =
      !belay_dtype_in(alpha->dtype, BELAY_COMPLEXES) && belay_scalar_to_f64(alpha) == 1;
  const belay_tensor *factor = belay_scalar_constant(ex, alpha);
  if (self->dtype == ACL_BOOL) factor = belay_cast(ex, factor, ACL_BOOL);
  const belay_tensor *scaled = is_one ? belay_cast(ex, source, wide)
                                      : belay_map(ex, &belay_formula_mul, wide, source, factor);
  return belay_indexed_update(ex, self, &indexing, scaled, BELAY_COMBINE_ADD, out);
}

belay_status belay_plan_index_fill(belay_executor *ex, const belay_tensor *self, int64_t dim,
                                   const belay_tensor *index, const belay_tensor *value,
                                   const belay_tensor *out) {
  belay_indexing indexing;
  BELAY_TRY(index_slices(ex, self, dim, index, NULL, &indexing));
  indexing.params.wraps = true;
  return belay_indexed_update(ex, self, &indexing, value, BELAY_COMBINE_REPLACE, out);
}

belay_status belay_plan_index_fill_listed(belay_executor *ex, const belay_tensor *self, int64_t dim,
                                          belay_ints index, const belay_tensor *value,
                                          const belay_tensor *out) {
  BELAY_TRY(belay_wrap_dim("dim", self, &dim));
  const int64_t size = self->shape.rank ? self->shape.dims[dim] : 1;
  BELAY_TRY(belay_expect_each(index, -size, size - 1));
  const belay_tensor *held =
      belay_host_tensor(ex, ACL_INT64, BELAY_SHAPE(index.count), index.values);
  return belay_plan_index_fill(ex, self, dim, held, value, out);
}

// Whether `index` is a mask, and `values` the same for each of its picks.
static bool fills_under_mask(const belay_tensor *self, const belay_tensor *index,
                             const belay_tensor *values) {
  if (!index || index->dtype != ACL_BOOL || belay_tensor_numel(index) == 0) return false;
  const int64_t extra = values->shape.rank - (self->shape.rank - index->shape.rank);
  return index->shape.rank <= self->shape.rank &&
         (extra <= 0 || (extra == 1 && values->shape.dims[0] == 1));
}

static belay_status plan_masked_put(belay_executor *ex, const belay_tensor *self,
                                    const belay_tensor *mask, const belay_tensor *values,
                                    bool accumulate) {
  belay_shape shape = self->shape;
  shape.rank = mask->shape.rank;
  BELAY_TRY(belay_expect_shape(mask, &shape));
  while (shape.rank < self->shape.rank) shape.dims[shape.rank++] = 1;
  values = belay_broadcast(ex, values, &self->shape);
  if (accumulate) values = belay_map(ex, &belay_formula_add, self->dtype, self, values);
  mask = belay_reshape(ex, mask, &shape);
  BELAY_TRY(belay_executor_status(ex));
  return belay_plan_where(ex, mask, values, self, self);
}

belay_status belay_plan_index_put(belay_executor *ex, const belay_tensor *self,
                                  belay_tensors indices, const belay_tensor *values,
                                  bool accumulate) {
  BELAY_TRY(belay_expect_same_dtype(values, self));
  if (accumulate) BELAY_TRY(belay_expect_dtype(self, BELAY_NUMBERS));
  if (indices.count == 1 && fills_under_mask(self, indices.items[0], values))
    return plan_masked_put(ex, self, indices.items[0], values, accumulate);
  belay_indexing indexing;
  BELAY_TRY(belay_indexing_listed(ex, self, indices, NULL, values, &indexing));
  return belay_indexed_update(ex, self, &indexing, values,
                              accumulate ? BELAY_COMBINE_ADD : BELAY_COMBINE_REPLACE, self);
}

belay_status belay_plan_put(belay_executor *ex, const belay_tensor *self, const belay_tensor *index,
                            const belay_tensor *source, bool accumulate) {
  BELAY_TRY(belay_expect_same_dtype(source, self));
  BELAY_TRY(belay_expect_numel(source, belay_tensor_numel(index)));
  if (accumulate) BELAY_TRY(belay_expect_dtype(self, BELAY_NUMBERS));
  const belay_combine combine = accumulate ? BELAY_COMBINE_ADD : BELAY_COMBINE_REPLACE;
  const belay_tensor *flat = belay_flatten(ex, self);
  belay_indexing indexing;
  BELAY_TRY(belay_indexing_slices(ex, flat, 0, index, &indexing));
  indexing.params.wraps = true;
  source = belay_reshape(ex, source, &index->shape);
  if (belay_tensor_is_dense(self))
    return belay_indexed_update(ex, flat, &indexing, source, combine, flat);
  const belay_tensor *changed = belay_indexed_changed(ex, flat, &indexing, source, combine);
  return belay_copy(ex, self, belay_reshape(ex, changed, &self->shape));
}

belay_status belay_plan_one_hot(belay_executor *ex, const belay_tensor *self, int64_t depth,
                                const belay_tensor *on, const belay_tensor *off, int64_t axis,
                                const belay_tensor *out) {
  BELAY_TRY(belay_expect_range("numClasses", depth, 0, INT64_MAX));
  BELAY_TRY(belay_expect_range("axis", axis, -self->shape.rank - 1, self->shape.rank));
  BELAY_TRY(belay_expect_numel(on, 1));
  BELAY_TRY(belay_expect_numel(off, 1));
  BELAY_TRY(belay_expect_same_dtype(on, off));
  if (axis < 0) axis += self->shape.rank + 1;
  const bool is_index = belay_dtype_in(self->dtype, BELAY_INDICES);
  const belay_tensor *index =
      belay_unsqueeze(ex, is_index ? self : belay_cast(ex, self, ACL_INT64), axis);
  BELAY_TRY(belay_executor_status(ex));
  belay_shape shape = index->shape;
  shape.dims[axis] = depth;

  const belay_tensor *base = belay_broadcast(ex, belay_reshape(ex, off, BELAY_RANK_0), &shape);
  belay_indexing indexing;
  BELAY_TRY(belay_indexing_elements(ex, base, axis, index, &indexing));
  return belay_indexed_update(ex, base, &indexing, belay_reshape(ex, on, BELAY_RANK_0),
                              BELAY_COMBINE_REPLACE, out);
}
