// Sorting, and picking elements by their rank.
#include "ops/sort/sort.h"

#include <math.h>

#include "base/arith.h"
#include "belay/expect.h"
#include "ops/reduce/lines.h"
#include "ops/sort/plans.h"

enum { WANT_VALUES = 1, WANT_INDICES = 2 };

// Makes `*dim` count from the start, and gives the length of a line along it.
static belay_status measure_lines(belay_executor *ex, const belay_tensor *x, int64_t *dim,
                                  int64_t *out_length) {
  BELAY_TRY(belay_executor_status(ex));
  if (!x) return belay_fail(BELAY_NULL_ARGUMENT, "the tensor to sort is null");
  BELAY_TRY(belay_expect_dtype(x, BELAY_REALS));
  BELAY_TRY(belay_wrap_dim("dim", x, dim));
  *out_length = x->shape.rank == 0 ? 1 : x->shape.dims[*dim];
  return BELAY_OK;
}

// Picks `picked` elements from each line. The arguments have been checked.
static belay_sorted pick_sorted(belay_executor *ex, const belay_tensor *x, int64_t dim,
                                belay_sort_params params, int64_t picked, unsigned wanted) {
  enum { FEWEST_SPARE_ITEMS = 16, COST_PER_ELEMENT = 8 };
  belay_shape shape = x->shape;
  if (shape.rank > 0) shape.dims[dim] = picked;
  const belay_sorted result = {
      wanted & WANT_VALUES ? belay_temporary(ex, x->dtype, &shape) : NULL,
      wanted & WANT_INDICES ? belay_temporary(ex, ACL_INT64, &shape) : NULL};
  if (belay_shape_numel(&shape) > 0) {
    const int64_t numel = belay_tensor_numel(x), length = shape.rank ? x->shape.dims[dim] : 1;
    const int64_t threads = belay_min(belay_min(belay_thread_count(), numel / length),
                                      belay_ceil_div(numel, belay_grain(COST_PER_ELEMENT)));
    const int64_t capacity = params.count + belay_min(length - params.count,
                                                      belay_max(params.count, FEWEST_SPARE_ITEMS));
    const belay_tensor *items =
        belay_temporary(ex, ACL_INT64, BELAY_SHAPE(threads, capacity, BELAY_SORT_WORDS));
    belay_record(ex, &belay_kernel_sort, .inputs = BELAY_TENSORS(belay_lines(ex, x, dim)),
                 .outputs = BELAY_TENSORS(belay_lines(ex, result.values, dim),
                                          belay_lines(ex, result.indices, dim)),
                 .scratch = BELAY_TENSORS(items), BELAY_PARAMS(params));
  }
  return belay_executor_status(ex) == BELAY_OK ? result : (belay_sorted){0};
}

// A null `count` means the whole of each line.
static belay_sorted sort_first(belay_executor *ex, const belay_tensor *x, int64_t dim,
                               bool descending, const int64_t *count, unsigned wanted) {
  int64_t length;
  belay_status status = measure_lines(ex, x, &dim, &length);
  if (status == BELAY_OK && count) status = belay_expect_range("k", *count, 0, length);
  if (status != BELAY_OK) return (belay_sorted){.values = belay_executor_fail(ex, status)};
  // A result of rank 0 always holds an element.
  if (count && x->shape.rank > 0) length = *count;
  return pick_sorted(ex, x, dim, (belay_sort_params){length, BELAY_PICK_LAST, descending}, length,
                     wanted);
}

belay_sorted belay_sort(belay_executor *ex, const belay_tensor *x, int64_t dim, bool descending) {
  return sort_first(ex, x, dim, descending, NULL, WANT_VALUES | WANT_INDICES);
}

belay_sorted belay_sort_first(belay_executor *ex, const belay_tensor *x, int64_t dim,
                              bool descending, int64_t count) {
  return sort_first(ex, x, dim, descending, &count, WANT_VALUES | WANT_INDICES);
}

static belay_status assign_sorted(belay_executor *ex, belay_sorted sorted,
                                  const belay_tensor *values, const belay_tensor *indices) {
  if (sorted.values) BELAY_TRY(belay_expect_can_hold(values, sorted.values->dtype));
  if (values) belay_assign(ex, values, sorted.values);
  if (indices) belay_assign(ex, indices, sorted.indices);
  return belay_executor_status(ex);
}

static unsigned wanted_by(const belay_tensor *values, const belay_tensor *indices) {
  return (values ? WANT_VALUES : 0) | (indices ? WANT_INDICES : 0);
}

belay_status belay_plan_sort(belay_executor *ex, const belay_tensor *self, int64_t dim,
                             bool descending, const belay_tensor *values,
                             const belay_tensor *indices) {
  return assign_sorted(ex, sort_first(ex, self, dim, descending, NULL, wanted_by(values, indices)),
                       values, indices);
}

belay_status belay_plan_topk(belay_executor *ex, const belay_tensor *self, int64_t k, int64_t dim,
                             bool largest, const belay_tensor *values,
                             const belay_tensor *indices) {
  return assign_sorted(ex, belay_sort_first(ex, self, dim, largest, k), values, indices);
}

// One element of each line: the one that `pick` names, among the first `*k` or else among all.
static belay_status plan_pick(belay_executor *ex, belay_sort_pick pick, const belay_tensor *self,
                              const int64_t *k, int64_t dim, const belay_tensor *values,
                              const belay_tensor *indices) {
  int64_t length;
  BELAY_TRY(measure_lines(ex, self, &dim, &length));
  BELAY_TRY(belay_expect_elements(self, BELAY_DIM(dim)));
  if (k) BELAY_TRY(belay_expect_range("k", *k, 1, length));
  const belay_sort_params params = {k ? *k : length, pick, false};
  return assign_sorted(ex, pick_sorted(ex, self, dim, params, 1, wanted_by(values, indices)),
                       values, indices);
}

belay_status belay_plan_kthvalue(belay_executor *ex, const belay_tensor *self, int64_t k,
                                 int64_t dim, const belay_tensor *values,
                                 const belay_tensor *indices) {
  return plan_pick(ex, BELAY_PICK_LAST, self, &k, dim, values, indices);
}

belay_status belay_plan_median(belay_executor *ex, belay_sort_pick pick, const belay_tensor *self,
                               int64_t dim, const belay_tensor *values,
                               const belay_tensor *indices) {
  return plan_pick(ex, pick, self, NULL, dim, values, indices);
}

belay_status belay_plan_median_of_all(belay_executor *ex, belay_sort_pick pick,
                                      const belay_tensor *self, const belay_tensor *out) {
  const int64_t numel = belay_tensor_numel(self);
  if (numel == 0) return belay_assign(ex, out, belay_real(ex, NAN));
  return belay_plan_median(ex, pick, belay_reshape(ex, self, BELAY_SHAPE(numel)), 0, out, NULL);
}
