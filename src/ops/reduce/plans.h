// The plans of the reduction and scan operators. An empty or absent `dims` means all of them.
#ifndef BELAY_OPS_REDUCE_PLANS_H_
#define BELAY_OPS_REDUCE_PLANS_H_

#include "kernels/reduce/reduce.h"
#include "ops/reduce/reduce.h"

#define BELAY_NO_DIMS ((belay_ints){0})
#define BELAY_ONE_DIM(dim) ((belay_ints){&(dim), 1, #dim})

// The two forms of the composing functions in reduce.h.
typedef const belay_tensor *belay_typed_reduce_fn(belay_executor *ex, const belay_tensor *x,
                                                  uint32_t dims, bool keepdim, aclDataType dtype);
typedef const belay_tensor *belay_reduce_fn(belay_executor *ex, const belay_tensor *x,
                                            uint32_t dims, bool keepdim);

belay_typed_reduce_fn belay_reduce_nansum;

// The positions of `extremes`, which belay_reduce_max or belay_reduce_min made from `x` and `dims`.
const belay_tensor *belay_locate(belay_executor *ex, const belay_tensor *x, uint32_t dims,
                                 const belay_tensor *extremes);

// `out_positions` is for a maximum or a minimum, and null otherwise.
const belay_tensor *belay_scan(belay_executor *ex, belay_reduction reduction, const belay_tensor *x,
                               int64_t dim, aclDataType dtype, const belay_tensor **out_positions);

// As in PyTorch, `self` is first converted to `dtype`.
belay_status belay_plan_accumulate(belay_executor *ex, belay_typed_reduce_fn *reduce,
                                   const belay_tensor *self, belay_ints dims, bool keepdim,
                                   aclDataType dtype, const belay_tensor *out);
belay_status belay_plan_scan(belay_executor *ex, belay_reduction reduction,
                             const belay_tensor *self, int64_t dim, aclDataType dtype,
                             const belay_tensor *out);
belay_status belay_plan_directed_sum(belay_executor *ex, const belay_tensor *self, int64_t dim,
                                     bool exclusive, bool reverse, const belay_tensor *out);

// Either output may be absent, and `indices` is for extremes alone.
belay_status belay_plan_reduce(belay_executor *ex, belay_reduce_fn *reduce,
                               const belay_tensor *self, belay_ints dims, bool keepdim,
                               const belay_tensor *out, const belay_tensor *indices);
belay_status belay_plan_aminmax(belay_executor *ex, const belay_tensor *self, belay_ints dims,
                                bool keepdim, const belay_tensor *min, const belay_tensor *max);
belay_status belay_plan_running_extreme(belay_executor *ex, belay_reduction reduction,
                                        const belay_tensor *self, int64_t dim,
                                        const belay_tensor *values, const belay_tensor *indices);

belay_status belay_plan_logsumexp(belay_executor *ex, const belay_tensor *self, belay_ints dims,
                                  bool keepdim, const belay_tensor *out);
belay_status belay_plan_norm(belay_executor *ex, const belay_tensor *self, const belay_scalar *p,
                             belay_ints dims, bool keepdim, aclDataType dtype,
                             const belay_tensor *out);
belay_status belay_plan_renorm(belay_executor *ex, const belay_tensor *self, const belay_scalar *p,
                               int64_t dim, const belay_scalar *max_norm, const belay_tensor *out);

// Any of the outputs may be absent.
belay_status belay_plan_moments(belay_executor *ex, const belay_tensor *self, belay_ints dims,
                                int64_t correction, bool keepdim, const belay_tensor *mean,
                                const belay_tensor *variance, const belay_tensor *deviation);

belay_status belay_plan_equal(belay_executor *ex, const belay_tensor *self,
                              const belay_tensor *other, const belay_tensor *out);
belay_status belay_plan_sum_list(belay_executor *ex, belay_tensors tensors,
                                 const belay_tensor *out);
belay_status belay_plan_einsum(belay_executor *ex, belay_tensors tensors, const char *text,
                               const belay_tensor *out);

#endif  // BELAY_OPS_REDUCE_PLANS_H_
