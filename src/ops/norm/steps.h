// The steps that the norms share. Each follows the rules of belay/compose.h.
#ifndef BELAY_OPS_NORM_STEPS_H_
#define BELAY_OPS_NORM_STEPS_H_

#include "belay/compose.h"

// Statistics in the type in which they were computed, shaped to broadcast against the input.
typedef struct belay_norm_statistics {
  const belay_tensor *mean;  // absent for RMS norm
  const belay_tensor *rstd;
} belay_norm_statistics;

// Over the elements that share statistics: the sums of dy, and of dy * (x - mean).
typedef struct belay_norm_sums {
  const belay_tensor *plain;
  const belay_tensor *product;
} belay_norm_sums;

// The outputs of a backward operator, any of which may be absent.
typedef struct belay_norm_gradients {
  const belay_tensor *input;
  const belay_tensor *gamma;
  const belay_tensor *beta;
} belay_norm_gradients;

// Whether to sum rows with a row kernel. Short ones cost more to set up than to add.
static inline bool belay_norm_rows_pay(aclDataType dtype, int64_t length) {
  return dtype != ACL_DOUBLE && length >= 16;
}

// Makes those of `gradients` absent that `mask` does not ask for, and checks that the rest are not.
belay_status belay_norm_select(belay_bools mask, belay_norm_gradients *gradients);

// The argument `x` as `shape`, after checking its number of elements. Null if it is absent.
const belay_tensor *belay_norm_view(belay_executor *ex, const belay_tensor *x,
                                    const belay_shape *shape);

// Assigns `result` to `out`, which may be absent, and may have any shape with as many elements.
belay_status belay_norm_assign(belay_executor *ex, const belay_tensor *out,
                               const belay_tensor *result);

// (x - mean) * rstd * gamma + beta, all broadcast. `gamma` and `beta` may be absent.
const belay_tensor *belay_norm_apply(belay_executor *ex, const belay_tensor *x,
                                     belay_norm_statistics statistics, const belay_tensor *gamma,
                                     const belay_tensor *beta, aclDataType dtype);

// Sums along the last dimension, which is kept.
belay_norm_sums belay_norm_row_sums(belay_executor *ex, const belay_tensor *dy,
                                    const belay_tensor *x, const belay_tensor *mean);

// Multiplies each of `sums` by `gamma`, which may be absent, and then adds them up over `dims`.
belay_norm_sums belay_norm_pool(belay_executor *ex, belay_norm_sums sums, const belay_tensor *gamma,
                                uint32_t dims);

// The gradient of `x`, where `sums` are those of dy * gamma over `count` elements.
const belay_tensor *belay_norm_input_gradient(belay_executor *ex, const belay_tensor *dy,
                                              const belay_tensor *x,
                                              belay_norm_statistics statistics,
                                              const belay_tensor *gamma, belay_norm_sums sums,
                                              const belay_tensor *count);

// Assigns the gradients of gamma and beta, given `sums` that are still to be added up over `dims`.
belay_status belay_norm_affine_gradients(belay_executor *ex, belay_norm_sums sums,
                                         const belay_tensor *rstd, uint32_t dims,
                                         belay_norm_gradients gradients);

#endif  // BELAY_OPS_NORM_STEPS_H_
