// Affine quantization, real and simulated.
#ifndef BELAY_OPS_ELEMENTWISE_QUANTIZE_H_
#define BELAY_OPS_ELEMENTWISE_QUANTIZE_H_

#include "belay/compose.h"

// Level q stands for (q - zero_point) * scale. Each tensor has one element, or one for each index
// of `axis`. An absent zero point is 0.
typedef struct belay_quantizer {
  const belay_tensor *scale;
  const belay_tensor *zero_point;
  int64_t axis;
} belay_quantizer;

// The nearest levels that the type of `out` holds.
belay_status belay_plan_quantize(belay_executor *ex, belay_quantizer quantizer,
                                 const belay_tensor *x, const belay_tensor *out);

// The values of the nearest levels in [low, high]. `mask` is true where none had to be clamped.
belay_status belay_plan_fake_quantize(belay_executor *ex, belay_quantizer quantizer, int64_t low,
                                      int64_t high, const belay_tensor *x, const belay_tensor *out,
                                      const belay_tensor *mask);

#endif  // BELAY_OPS_ELEMENTWISE_QUANTIZE_H_
