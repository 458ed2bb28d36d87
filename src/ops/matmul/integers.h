// Products of two quantized matrices, as aclnnQuantMatmulV5 takes them.
#ifndef BELAY_OPS_MATMUL_INTEGERS_H_
#define BELAY_OPS_MATMUL_INTEGERS_H_

#include "ops/matmul/scaled.h"

typedef struct belay_integer_product {
  const belay_tensor *a, *b;
  const belay_tensor *row_scale;  // optional
  const belay_tensor *column_scale;
  const belay_tensor *bias;  // optional
  bool transposes_a, transposes_b;

  // The rest is optional.
  const belay_tensor *offset;  // of the result; or taken from `b`, beside scales by groups
  const belay_tensor *assist;  // the bias of int8 by int4
  int64_t group_size;
  const belay_formula *activation;
} belay_integer_product;

belay_status belay_plan_integer_product(belay_executor *ex, belay_integer_product p,
                                        const belay_tensor *out);

#endif  // BELAY_OPS_MATMUL_INTEGERS_H_
