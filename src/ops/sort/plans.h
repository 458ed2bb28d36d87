// The plans of the operators that sort, search and count.
#ifndef BELAY_OPS_SORT_PLANS_H_
#define BELAY_OPS_SORT_PLANS_H_

#include "belay/compose.h"
#include "kernels/sort/sort.h"

// In these four, either output may be absent.
belay_status belay_plan_sort(belay_executor *ex, const belay_tensor *self, int64_t dim,
                             bool descending, const belay_tensor *values,
                             const belay_tensor *indices);
belay_status belay_plan_topk(belay_executor *ex, const belay_tensor *self, int64_t k, int64_t dim,
                             bool largest, const belay_tensor *values, const belay_tensor *indices);
belay_status belay_plan_kthvalue(belay_executor *ex, const belay_tensor *self, int64_t k,
                                 int64_t dim, const belay_tensor *values,
                                 const belay_tensor *indices);
belay_status belay_plan_median(belay_executor *ex, belay_sort_pick pick, const belay_tensor *self,
                               int64_t dim, const belay_tensor *values,
                               const belay_tensor *indices);

belay_status belay_plan_median_of_all(belay_executor *ex, belay_sort_pick pick,
                                      const belay_tensor *self, const belay_tensor *out);

belay_status belay_plan_search(belay_executor *ex, const belay_tensor *sorted,
                               const belay_tensor *values, bool is_int32, bool is_right,
                               const belay_tensor *sorter, const belay_tensor *out);

// One of `elements` and `tests` is a scalar.
belay_status belay_plan_is_in(belay_executor *ex, const belay_tensor *elements,
                              const belay_tensor *tests, bool invert, const belay_tensor *out);

// With a null `dim`, `self` is flattened. `inverse` and `counts` may be absent.
belay_status belay_plan_unique(belay_executor *ex, const belay_tensor *self, const int64_t *dim,
                               bool sorts, const belay_tensor *values, const belay_tensor *inverse,
                               const belay_tensor *counts);

// Entry i, a row of `coordinates` and of `values`, goes to row groups[i] of the outputs.
belay_status belay_plan_coalesce(belay_executor *ex, int64_t group_count,
                                 const belay_tensor *groups, const belay_tensor *coordinates,
                                 const belay_tensor *values, const belay_tensor *new_coordinates,
                                 const belay_tensor *new_values);

belay_status belay_plan_histogram(belay_executor *ex, const belay_tensor *self, int64_t bins,
                                  const belay_scalar *min, const belay_scalar *max,
                                  const belay_tensor *out);
belay_status belay_plan_bincount(belay_executor *ex, const belay_tensor *self,
                                 const belay_tensor *weights, int64_t min_length,
                                 const belay_tensor *out);

#endif  // BELAY_OPS_SORT_PLANS_H_
