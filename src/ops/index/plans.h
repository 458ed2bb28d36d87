// The plans of the indexing operators. For an in-place operator, `out` is `self`.
#ifndef BELAY_OPS_INDEX_PLANS_H_
#define BELAY_OPS_INDEX_PLANS_H_

#include "ops/index/index.h"
#include "ops/index/indexing.h"
#include "ops/shape/shape.h"

// ---- gather.c

belay_status belay_plan_index(belay_executor *ex, const belay_tensor *self, belay_tensors indices,
                              const belay_tensor *out);
belay_status belay_plan_take(belay_executor *ex, const belay_tensor *self,
                             const belay_tensor *index, const belay_tensor *out);

// ---- scatter.c

// `reduce` is a belay_combine, or this.
#define BELAY_REDUCE_MEAN BELAY_COMBINE_COUNT

// `source` may be a scalar.
belay_status belay_plan_scatter(belay_executor *ex, const belay_tensor *self, int64_t dim,
                                const belay_tensor *index, const belay_tensor *source,
                                int64_t reduce, bool include_self, const belay_tensor *out);
// With `alpha` it adds that multiple of `source`; with null it copies.
belay_status belay_plan_index_update(belay_executor *ex, const belay_tensor *self, int64_t dim,
                                     const belay_tensor *index, const belay_tensor *source,
                                     const belay_scalar *alpha, const belay_tensor *out);
belay_status belay_plan_index_fill(belay_executor *ex, const belay_tensor *self, int64_t dim,
                                   const belay_tensor *index, const belay_tensor *value,
                                   const belay_tensor *out);
belay_status belay_plan_index_fill_listed(belay_executor *ex, const belay_tensor *self, int64_t dim,
                                          belay_ints index, const belay_tensor *value,
                                          const belay_tensor *out);
belay_status belay_plan_index_put(belay_executor *ex, const belay_tensor *self,
                                  belay_tensors indices, const belay_tensor *values,
                                  bool accumulate);
belay_status belay_plan_put(belay_executor *ex, const belay_tensor *self, const belay_tensor *index,
                            const belay_tensor *source, bool accumulate);
belay_status belay_plan_one_hot(belay_executor *ex, const belay_tensor *self, int64_t depth,
                                const belay_tensor *on, const belay_tensor *off, int64_t axis,
                                const belay_tensor *out);

// ---- coordinates.c

belay_status belay_plan_gather_nd(belay_executor *ex, const belay_tensor *self,
                                  const belay_tensor *indices, bool wraps, const belay_tensor *out);
belay_status belay_plan_scatter_nd(belay_executor *ex, const belay_tensor *self,
                                   const belay_tensor *indices, const belay_tensor *updates,
                                   const belay_tensor *out);
// aclnnInplaceScatterUpdate.
belay_status belay_plan_scatter_runs(belay_executor *ex, const belay_tensor *self,
                                     const belay_tensor *indices, const belay_tensor *updates,
                                     int64_t axis);
belay_status belay_plan_scatter_list(belay_executor *ex, belay_tensors members,
                                     const belay_tensor *starts, const belay_tensor *updates,
                                     const belay_tensor *mask, const char *reduce, int64_t axis);

// ---- index_list.c

// The indexing of `self` by a list in which torch-npu has put a placeholder for each colon. One of
// `out` and `values` is null, and the other has, or broadcasts to, the shape of what is picked.
belay_status belay_indexing_listed(belay_executor *ex, const belay_tensor *self,
                                   belay_tensors indices, const belay_tensor *out,
                                   const belay_tensor *values, belay_indexing *out_indexing);

// ---- masked.c

belay_status belay_plan_nonzero(belay_executor *ex, const belay_tensor *self, bool transposed,
                                const belay_tensor *out);
belay_status belay_plan_masked_select(belay_executor *ex, const belay_tensor *self,
                                      const belay_tensor *mask, const belay_tensor *out);
belay_status belay_plan_masked_scatter(belay_executor *ex, const belay_tensor *self,
                                       const belay_tensor *mask, const belay_tensor *source);

// ---- embedding.c

belay_status belay_plan_embedding_backward(belay_executor *ex, const belay_tensor *grad,
                                           const belay_tensor *indices, int64_t row_count,
                                           int64_t padding, bool scale_by_frequency,
                                           const belay_tensor *out);
belay_status belay_plan_embedding_renorm(belay_executor *ex, const belay_tensor *self,
                                         const belay_tensor *indices, double max_norm,
                                         double norm_type);

typedef struct belay_embedding_bag_args {
  const belay_tensor *weight, *indices, *offsets, *sample_weights;
  int64_t mode;
  bool include_last_offset;
  int64_t padding;
  const belay_tensor *output, *bag_of_index, *bag_sizes, *max_rows;
} belay_embedding_bag_args;

belay_status belay_plan_embedding_bag(belay_executor *ex, const belay_embedding_bag_args *args);

#endif  // BELAY_OPS_INDEX_PLANS_H_
