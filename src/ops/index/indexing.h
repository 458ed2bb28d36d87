// Which elements of a tensor some indices pick, and the reading and writing of them. The rules are
// those of belay/compose.h. An indexing serves any tensor of the shape that it was made for.
#ifndef BELAY_OPS_INDEX_INDEXING_H_
#define BELAY_OPS_INDEX_INDEXING_H_

#include "belay/compose.h"
#include "kernels/index/indexed.h"

typedef struct belay_indexing {
  belay_shape shape;                               // of the picked elements
  const belay_tensor *indices[BELAY_MAX_INDICES];  // views with that shape
  int32_t count;
  belay_indexed_params params;
} belay_indexing;

// As torch.gather: one element for each of `index`.
belay_status belay_indexing_elements(belay_executor *ex, const belay_tensor *x, int64_t dim,
                                     const belay_tensor *index, belay_indexing *out_indexing);

// As torch.index_select: one slice of `dim` for each element of `index`, which has any rank.
belay_status belay_indexing_slices(belay_executor *ex, const belay_tensor *x, int64_t dim,
                                   const belay_tensor *index, belay_indexing *out_indexing);

// As NumPy's x[a, :, b], where a null index stands for the colon. Only here may an index be
// negative; for the others, set params.wraps afterwards.
belay_status belay_indexing_advanced(belay_executor *ex, const belay_tensor *x,
                                     belay_tensors indices, belay_indexing *out_indexing);

// Records a task that only checks the indices.
belay_status belay_indexed_check(belay_executor *ex, const belay_indexing *indexing);

const belay_tensor *belay_indexed_read(belay_executor *ex, const belay_tensor *x,
                                       const belay_indexing *indexing);

// A copy of `base` with `source`, converted and broadcast, combined into the picked elements.
const belay_tensor *belay_indexed_changed(belay_executor *ex, const belay_tensor *base,
                                          const belay_indexing *indexing,
                                          const belay_tensor *source, belay_combine combine);

// The same into the output argument `out`, which is left alone if an index is bad. If `out` is
// `self`, the time taken follows the number of picked elements, not the size of `self`.
belay_status belay_indexed_update(belay_executor *ex, const belay_tensor *self,
                                  const belay_indexing *indexing, const belay_tensor *source,
                                  belay_combine combine, const belay_tensor *out);

// Zeros of `shape` plus `source`, in the type of `source`: the gradient of belay_indexed_read.
const belay_tensor *belay_indexed_sum(belay_executor *ex, const belay_shape *shape,
                                      const belay_indexing *indexing, const belay_tensor *source);

#endif  // BELAY_OPS_INDEX_INDEXING_H_
