// Matrix products, for plans and for other families to compose with.
#ifndef BELAY_OPS_MATMUL_MATMUL_H_
#define BELAY_OPS_MATMUL_MATMUL_H_

#include "belay/compose.h"

// The product by torch.matmul's rules: a vector is a row on the left and a column on the right, and
// leading dimensions broadcast. The operands may have any strides and types. Sums are kept in
// belay_dtype_compute(dtype) and rounded once to `dtype`.
const belay_tensor *belay_matmul(belay_executor *ex, const belay_tensor *a, const belay_tensor *b,
                                 aclDataType dtype);

// The same with `addend`, which may be absent, broadcast and added before the rounding.
const belay_tensor *belay_matmul_add(belay_executor *ex, const belay_tensor *a,
                                     const belay_tensor *b, const belay_tensor *addend,
                                     aclDataType dtype);

#endif  // BELAY_OPS_MATMUL_MATMUL_H_
