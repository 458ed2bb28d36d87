// Strided layouts, and seeing one through another.
#ifndef BELAY_EXECUTOR_LAYOUT_H_
#define BELAY_EXECUTOR_LAYOUT_H_

#include "base/arena.h"
#include "belay/kernel.h"
#include "belay/tensor.h"

// The layout of `tensor`, with no data pointer. It borrows the dimensions and the strides.
static inline belay_view belay_layout_of(const belay_tensor *tensor) {
  return (belay_view){.dims = tensor->shape.dims,
                      .strides = tensor->strides,
                      .numel = belay_tensor_numel(tensor),
                      .rank = (int32_t)tensor->shape.rank,
                      .dtype = tensor->dtype};
}

// Points `view` at copies of its dimensions and strides in `arena`. False if memory is exhausted.
bool belay_layout_keep(belay_view *view, belay_arena *arena);

// Gives each dimension of size 1 the stride that a dense layout would, since any will do. The
// strides of an empty shape all become dense.
void belay_strides_normalise(const int64_t *dims, int64_t *strides, int64_t rank);

// The normalised strides of `x` when it is broadcast to `shape`, which it must allow.
void belay_broadcast_strides(const belay_tensor *x, const belay_shape *shape, int64_t *out_strides);

// Suppose that `copy` fills a block of memory with no gap, and holds the elements of `original`,
// which has the same shape. Finds the strides and offset, in elements from original->data, that
// reach in `original` the elements which `view` reaches in `copy`. `view` starts `view_offset`
// elements after copy->data. False if no strides can. The data pointers themselves are not used.
bool belay_layout_translate(const belay_view *view, int64_t view_offset, const belay_view *copy,
                            const belay_view *original, int64_t *out_strides, int64_t *out_offset);

#endif  // BELAY_EXECUTOR_LAYOUT_H_
