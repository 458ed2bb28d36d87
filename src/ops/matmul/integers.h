// Products of two quantized matrices.
#ifndef BELAY_OPS_MATMUL_INTEGERS_H_
#define BELAY_OPS_MATMUL_INTEGERS_H_

#include "belay/compose.h"

typedef struct belay_integer_product {
  const belay_tensor *a, *b;
  const belay_tensor *row_scale;  // optional
  const belay_tensor *column_scale;
  const belay_tensor *bias;  // optional
  bool transposes_a, transposes_b;
} belay_integer_product;

belay_status belay_plan_integer_product(belay_executor *ex, belay_integer_product p,
                                        const belay_tensor *out);

belay_status belay_plan_encode_scales(belay_executor *ex, const belay_tensor *scale,
                                      const belay_tensor *out);

#endif  // BELAY_OPS_MATMUL_INTEGERS_H_
