// The inner loops of gathers and scatters.
#ifndef BELAY_KERNELS_INDEX_LOOPS_H_
#define BELAY_KERNELS_INDEX_LOOPS_H_

#include "kernels/index/indexed.h"
#include "kernels/map/formula.h"

// Pairs table[offsets[i] * table_stride] with plain[i * plain_stride], for each i in order.
typedef void belay_indexed_loop(int64_t count, char *table, const int64_t *offsets,
                                int64_t table_stride, char *plain, int64_t plain_stride);

belay_indexed_loop *belay_gather_loop(aclDataType dtype);

// `dtype` is a result of belay_combine_dtype.
belay_indexed_loop *belay_scatter_loop(belay_combine combine, aclDataType dtype);

// The same arithmetic as a formula, and its loop over dense rows. Null for BELAY_COMBINE_REPLACE.
const belay_formula *belay_combine_formula(belay_combine combine);
belay_formula_loop *belay_combine_rows_loop(belay_combine combine, aclDataType dtype);

#endif  // BELAY_KERNELS_INDEX_LOOPS_H_
