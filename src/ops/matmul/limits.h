// What the chips refuse of matrix products, beyond the rows in src/ops/chips. Plans call these once
// their shapes are known to agree.
#ifndef BELAY_OPS_MATMUL_LIMITS_H_
#define BELAY_OPS_MATMUL_LIMITS_H_

#include "ops/matmul/integers.h"
#include "ops/matmul/plans.h"

// Of a weight that may be in FRACTAL_NZ, in any dense product.
belay_status belay_limit_weight(const belay_tensor *weight);

// Of the weight of aclnnMatmulWeightNz.
belay_status belay_limit_matmul_nz(const belay_tensor *mat2);

// Of a weight that goes to any other operator whose name ends in WeightNz.
belay_status belay_limit_nz(const belay_tensor *weight);

belay_status belay_limit_quantized_product(const belay_tensor *x,
                                           const belay_quantized_tensor *weight,
                                           const belay_tensor *bias, const belay_tensor *out);

// The operands of `p` are as the caller gave them.
belay_status belay_limit_integer_product(const belay_integer_product *p, const belay_tensor *out);

belay_status belay_limit_grouped_product(const belay_grouped_product *p);

#endif  // BELAY_OPS_MATMUL_LIMITS_H_
