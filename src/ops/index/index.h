// Gathering and scattering, for any operator's plan to compose with. The rules are those of
// belay/compose.h, and the meanings are PyTorch's. A `dim` may count from the end.
//
// An index is int32 or int64. One that is negative or too large gives BELAY_KERNEL_FAULT at the
// next wait, and the task that meets it writes nothing. Results do not depend on the number of
// threads: elements are applied in the row-major order of the index.
#ifndef BELAY_OPS_INDEX_INDEX_H_
#define BELAY_OPS_INDEX_INDEX_H_

#include "belay/compose.h"

// result[i][j][k] = x[i][index[i][j][k]][k] for dim 1. The result has the shape of `index`.
const belay_tensor *belay_gather(belay_executor *ex, const belay_tensor *x, int64_t dim,
                                 const belay_tensor *index);

// Whole slices of `dim`, which the dimensions of `index`, of any rank, replace in the result.
const belay_tensor *belay_index_select(belay_executor *ex, const belay_tensor *x, int64_t dim,
                                       const belay_tensor *index);

// Each of the next two gives a changed copy of `base`. A broadcast scalar makes a good `base`,
// once cast to the type that the result should have. Sums of halves are kept in float32.

// result[i][index[i][j][k]][k] = source[i][j][k] for dim 1. The last of several writes wins.
const belay_tensor *belay_scatter(belay_executor *ex, const belay_tensor *base, int64_t dim,
                                  const belay_tensor *index, const belay_tensor *source);

// result[i][index[j]][k] += source[i][j][k] for dim 1, with an index of rank 0 or 1.
const belay_tensor *belay_index_add(belay_executor *ex, const belay_tensor *base, int64_t dim,
                                    const belay_tensor *index, const belay_tensor *source);

#endif  // BELAY_OPS_INDEX_INDEX_H_
