#include "ops/index/indexing.h"

#include <inttypes.h>
#include <stdio.h>

#include "belay/expect.h"
#include "ops/shape/shape.h"

static const char *name_of(const belay_tensor *x, const char *fallback) {
  return x->name ? x->name : fallback;
}

static void begin(belay_indexing *indexing, const char *index_name) {
  memset(indexing, 0, sizeof *indexing);
  memset(indexing->params.table_dims, -1, sizeof indexing->params.table_dims);
  snprintf(indexing->params.index_name, sizeof indexing->params.index_name, "%s", index_name);
}

// Makes `index` pick from `dim` of `x`. Its last dimension lines up with the one before `end`.
static belay_status add_index(belay_executor *ex, belay_indexing *indexing, const belay_tensor *x,
                              int64_t dim, const belay_tensor *index, int64_t end) {
  if (belay_tensor_numel(index) > 0) BELAY_TRY(belay_expect_dtype(index, BELAY_INDICES));
  const int64_t bound = x->shape.rank ? x->shape.dims[dim] : 1;
  if (bound == 0 && belay_shape_numel(&indexing->shape) != 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s has shape %s, but must be empty, since dimension %" PRId64
                      " of %s has size 0",
                      indexing->params.index_name, belay_shape_text(&index->shape).text, dim,
                      name_of(x, "the indexed tensor"));
  if (indexing->count == BELAY_MAX_INDICES)
    return belay_fail(BELAY_INVALID_ARGUMENT, "%s has more than the %d tensors that are supported",
                      indexing->params.index_name, BELAY_MAX_INDICES);

  int64_t strides[BELAY_MAX_RANK] = {0};
  for (int64_t d = 0; d < index->shape.rank; ++d)
    strides[end - index->shape.rank + d] = index->shape.dims[d] == 1 ? 0 : index->strides[d];
  indexing->params.bounds[indexing->count] = bound;
  indexing->params.indexed_dims[indexing->count] = (int8_t)dim;
  indexing->indices[indexing->count++] = belay_as_strided(ex, index, &indexing->shape, strides, 0);
  return belay_executor_status(ex);
}

belay_status belay_indexing_elements(belay_executor *ex, const belay_tensor *x, int64_t dim,
                                     const belay_tensor *index, belay_indexing *out_indexing) {
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(belay_wrap_dim("dim", x, &dim));
  begin(out_indexing, name_of(index, "index"));
  out_indexing->shape = index->shape;

  // As in PyTorch, an empty index may have any shape.
  const int64_t rank = x->shape.rank;
  if (belay_tensor_numel(index) > 0) {
    BELAY_TRY(belay_expect_rank(index, rank > 1 ? rank : 0, rank > 1 ? rank : 1));
    for (int64_t d = 0; d < index->shape.rank; ++d) {
      if (d == dim) continue;
      if (index->shape.dims[d] > x->shape.dims[d])
        return belay_fail(
            BELAY_INVALID_ARGUMENT,
            "%s has shape %s, but may exceed that of %s, %s, only in dimension %" PRId64,
            name_of(index, "index"), belay_shape_text(&index->shape).text,
            name_of(x, "the indexed tensor"), belay_shape_text(&x->shape).text, dim);
      out_indexing->params.table_dims[d] = (int8_t)d;
    }
  }
  return add_index(ex, out_indexing, x, dim, index, index->shape.rank);
}

belay_status belay_indexing_slices(belay_executor *ex, const belay_tensor *x, int64_t dim,
                                   const belay_tensor *index, belay_indexing *out_indexing) {
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(belay_wrap_dim("dim", x, &dim));
  const belay_tensor *indices[BELAY_MAX_RANK] = {0};
  indices[dim] = index;
  const belay_tensors list = {indices, dim + 1, name_of(index, "index")};
  BELAY_TRY(belay_indexing_advanced(ex, belay_at_least_1d(ex, x), list, out_indexing));
  out_indexing->params.wraps = false;
  return BELAY_OK;
}

belay_status belay_indexing_advanced(belay_executor *ex, const belay_tensor *x,
                                     belay_tensors indices, belay_indexing *out_indexing) {
  BELAY_TRY(belay_executor_status(ex));
  const char *name = indices.name ? indices.name : "indices";
  int64_t first = -1, last = -1, count = 0;
  for (int64_t d = 0; d < indices.count; ++d) {
    if (!indices.items[d]) continue;
    if (count++ == 0) first = d;
    last = d;
  }
  if (count == 0 || indices.count > x->shape.rank)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s has %" PRId64 " tensors, %" PRId64
                      " of them present, but %s has rank %" PRId64 " and needs at least one",
                      name, indices.count, count, name_of(x, "the indexed tensor"), x->shape.rank);
  belay_shape picks;
  BELAY_TRY(belay_result_shape(indices, &picks));
  const int64_t rank = x->shape.rank - count + picks.rank;
  if (rank > BELAY_MAX_RANK)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s would give the result rank %" PRId64 ", but the limit is %d", name, rank,
                      BELAY_MAX_RANK);

  // The indices' dimensions take the place of those they index, or go first if those are apart.
  const int64_t start = last - first + 1 == count ? first : 0;
  begin(out_indexing, name);
  out_indexing->params.wraps = true;
  out_indexing->shape.rank = rank;
  memcpy(&out_indexing->shape.dims[start], picks.dims, (size_t)picks.rank * sizeof *picks.dims);
  for (int64_t d = 0, kept = 0; d < x->shape.rank; ++d) {
    if (d < indices.count && indices.items[d]) continue;
    const int64_t to = kept < start ? kept : kept + picks.rank;
    out_indexing->shape.dims[to] = x->shape.dims[d];
    out_indexing->params.table_dims[to] = (int8_t)d;
    ++kept;
  }
  for (int64_t d = first; d <= last; ++d)
    if (indices.items[d])
      BELAY_TRY(add_index(ex, out_indexing, x, d, indices.items[d], start + picks.rank));
  return BELAY_OK;
}

// Records `kernel` on the indices and, unless they are null, one more input and an output.
static belay_status record(belay_executor *ex, const belay_kernel *kernel,
                           const belay_indexing *indexing, belay_combine combine,
                           const belay_tensor *input, const belay_tensor *output) {
  if (belay_shape_numel(&indexing->shape) == 0) return belay_executor_status(ex);
  const belay_tensor *inputs[BELAY_MAX_INDICES + 1];
  memcpy(inputs, indexing->indices, sizeof indexing->indices);
  inputs[indexing->count] = input;
  belay_indexed_params params = indexing->params;
  params.combine = (int8_t)combine;
  return belay_record(ex, kernel, .inputs = {inputs, indexing->count + (input != NULL), NULL},
                      .outputs = {&output, output != NULL, NULL}, BELAY_PARAMS(params));
}

belay_status belay_indexed_check(belay_executor *ex, const belay_indexing *indexing) {
  return record(ex, &belay_kernel_check_indices, indexing, BELAY_COMBINE_REPLACE, NULL, NULL);
}

const belay_tensor *belay_indexed_read(belay_executor *ex, const belay_tensor *x,
                                       const belay_indexing *indexing) {
  if (belay_executor_status(ex)) return NULL;
  const belay_tensor *result = belay_temporary(ex, x->dtype, &indexing->shape);
  return record(ex, &belay_kernel_gather, indexing, BELAY_COMBINE_REPLACE, belay_at_least_1d(ex, x),
                result)
             ? NULL
             : result;
}

static belay_status scatter(belay_executor *ex, const belay_tensor *table,
                            const belay_indexing *indexing, const belay_tensor *source,
                            belay_combine combine) {
  BELAY_TRY(belay_executor_status(ex));
  if (belay_shape_numel(&indexing->shape) == 0) return BELAY_OK;
  if (combine >= BELAY_COMBINE_MAX) BELAY_TRY(belay_expect_dtype(table, BELAY_REALS));
  // The kernel converts a single value itself, which spares a fill its workspace.
  if (source->shape.rank > 0) source = belay_cast(ex, source, table->dtype);
  return record(ex, &belay_kernel_scatter, indexing, combine,
                belay_broadcast(ex, source, &indexing->shape), belay_at_least_1d(ex, table));
}

const belay_tensor *belay_indexed_changed(belay_executor *ex, const belay_tensor *base,
                                          const belay_indexing *indexing,
                                          const belay_tensor *source, belay_combine combine) {
  if (belay_executor_status(ex)) return NULL;
  const belay_tensor *table = belay_clone(ex, base, belay_combine_dtype(combine, base->dtype));
  const belay_status status = scatter(ex, table, indexing, source, combine);
  return status ? belay_executor_fail(ex, status) : belay_cast(ex, table, base->dtype);
}

belay_status belay_indexed_update(belay_executor *ex, const belay_tensor *self,
                                  const belay_indexing *indexing, const belay_tensor *source,
                                  belay_combine combine, const belay_tensor *out) {
  const belay_tensor *table = out == self ? out : belay_output_view(ex, out, self, &self->shape);
  BELAY_TRY(belay_executor_status(ex));
  belay_indexing checked;
  if (out != self) {
    BELAY_TRY(belay_indexed_check(ex, indexing));
    checked = *indexing;
    checked.params.is_checked = true;
    indexing = &checked;
  }
  const aclDataType wide = belay_combine_dtype(combine, self->dtype);
  if (wide != self->dtype) {
    if (belay_shape_numel(&indexing->shape) > belay_tensor_numel(self) / 4)
      return belay_copy(ex, table, belay_indexed_changed(ex, self, indexing, source, combine));
    // Few elements are picked, so only those are widened, in a table whose rest is never touched.
    const belay_tensor *sparse = belay_temporary(ex, wide, &self->shape);
    BELAY_TRY(scatter(ex, sparse, indexing, belay_indexed_read(ex, self, indexing),
                      BELAY_COMBINE_REPLACE));
    BELAY_TRY(scatter(ex, sparse, indexing, source, combine));
    source = belay_indexed_read(ex, sparse, indexing);
    combine = BELAY_COMBINE_REPLACE;
  }
  if (out != self) BELAY_TRY(belay_copy(ex, table, self));
  return scatter(ex, table, indexing, source, combine);
}

const belay_tensor *belay_indexed_sum(belay_executor *ex, const belay_shape *shape,
                                      const belay_indexing *indexing, const belay_tensor *source) {
  if (belay_executor_status(ex)) return NULL;
  const aclDataType dtype = belay_combine_dtype(BELAY_COMBINE_ADD, source->dtype);
  const belay_tensor *sums = belay_full(ex, dtype, shape, belay_integer(ex, 0));
  const belay_status status = scatter(ex, sums, indexing, source, BELAY_COMBINE_ADD);
  return status ? belay_executor_fail(ex, status) : belay_cast(ex, sums, source->dtype);
}
