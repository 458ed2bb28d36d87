// The plans of the operators that rearrange, join and pad. For an in-place one, `out` is `self`.
#ifndef BELAY_OPS_SHAPE_PLANS_H_
#define BELAY_OPS_SHAPE_PLANS_H_

#include "ops/shape/shape.h"

// ---- views.c

belay_status belay_plan_permute(belay_executor *ex, const belay_tensor *self, belay_ints dims,
                                const belay_tensor *out);
belay_status belay_plan_slice(belay_executor *ex, const belay_tensor *self, int64_t dim,
                              int64_t start, int64_t end, int64_t step, const belay_tensor *out);
belay_status belay_plan_flip(belay_executor *ex, const belay_tensor *self, belay_ints dims,
                             const belay_tensor *out);
belay_status belay_plan_channel_shuffle(belay_executor *ex, const belay_tensor *self,
                                        int64_t groups, const belay_tensor *out);
belay_status belay_plan_split(belay_executor *ex, const belay_tensor *self, belay_ints sizes,
                              int64_t dim, belay_tensors out);
belay_status belay_plan_split_evenly(belay_executor *ex, const belay_tensor *self, uint64_t size,
                                     int64_t dim, belay_tensors out);
belay_status belay_plan_flatten(belay_executor *ex, const belay_tensor *self, int64_t axis,
                                const belay_tensor *out);
belay_status belay_plan_expand(belay_executor *ex, const belay_tensor *self, belay_ints size,
                               const belay_tensor *out);

// A view of Python's `start:end:step` along each of `axes`. Without `steps` they are 1.
const belay_tensor *belay_slice_axes(belay_executor *ex, const belay_tensor *x, belay_ints starts,
                                     belay_ints ends, belay_ints axes, belay_ints steps);

// A view of `x` in which `dim`, counted from the start, has become `outer` groups of `inner`.
const belay_tensor *belay_split_dim(belay_executor *ex, const belay_tensor *x, int64_t dim,
                                    int64_t outer, int64_t inner);

// ---- join.c

belay_status belay_plan_cat(belay_executor *ex, belay_tensors tensors, int64_t dim,
                            const belay_tensor *out);
belay_status belay_plan_stack(belay_executor *ex, belay_tensors tensors, int64_t dim,
                              const belay_tensor *out);
belay_status belay_plan_chunk_cat(belay_executor *ex, belay_tensors tensors, int64_t dim,
                                  int64_t chunk_count, const belay_tensor *out);
belay_status belay_plan_roll(belay_executor *ex, const belay_tensor *self, belay_ints shifts,
                             belay_ints dims, const belay_tensor *out);

// ---- repeat.c

belay_status belay_plan_repeat(belay_executor *ex, const belay_tensor *self, belay_ints repeats,
                               const belay_tensor *out);
belay_status belay_plan_repeat_each(belay_executor *ex, const belay_tensor *self, int64_t repeats,
                                    int64_t dim, int64_t size, const belay_tensor *out);
belay_status belay_plan_repeat_counted(belay_executor *ex, const belay_tensor *self,
                                       const belay_tensor *repeats, int64_t dim, int64_t size,
                                       const belay_tensor *out);
belay_status belay_plan_repeat_backward(belay_executor *ex, const belay_tensor *grad,
                                        const belay_tensor *repeats, int64_t dim,
                                        const belay_tensor *out);
belay_status belay_plan_unfold_backward(belay_executor *ex, const belay_tensor *grad,
                                        belay_ints sizes, int64_t dim, int64_t size, int64_t step,
                                        const belay_tensor *out);

// Each of 0, ..., count - 1, as many times as `repeats` says, which makes `size` in all.
const belay_tensor *belay_repeat_positions(belay_executor *ex, const belay_tensor *repeats,
                                           int64_t count, int64_t size);

// ---- pad.c

typedef enum belay_edge { BELAY_EDGE_REFLECT, BELAY_EDGE_REPLICATE } belay_edge;

belay_status belay_plan_constant_pad(belay_executor *ex, const belay_tensor *self, belay_ints pads,
                                     const belay_tensor *value, const belay_tensor *out);
// Pads the last `dim_count` dimensions. With `grad`, `out` gets the gradient of `self` instead.
belay_status belay_plan_edge_pad(belay_executor *ex, belay_edge edge, int64_t dim_count,
                                 const belay_tensor *grad, const belay_tensor *self,
                                 belay_ints pads, const belay_tensor *out);

// ---- matrix.c

belay_status belay_plan_triangle(belay_executor *ex, const belay_tensor *self, bool upper,
                                 int64_t diagonal, const belay_tensor *out);
belay_status belay_plan_diag(belay_executor *ex, const belay_tensor *self, int64_t diagonal,
                             const belay_tensor *out);
belay_status belay_plan_fill_diagonal(belay_executor *ex, const belay_tensor *self,
                                      const belay_tensor *value, bool wrap);

#endif  // BELAY_OPS_SHAPE_PLANS_H_
