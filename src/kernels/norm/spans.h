// The vector loops of softmax and the norms, over `count` dense floats.
//
// An output may be the same memory as an input. Sums are blocked, in an order that follows from
// `count` alone. An `uncached` output is written past the caches; see belay_copy_uncached.
#ifndef BELAY_KERNELS_NORM_SPANS_H_
#define BELAY_KERNELS_NORM_SPANS_H_

#include <stdbool.h>
#include <stdint.h>

#include "base/isa.h"

// The sum of some terms, and of their products with distances from a center.
typedef struct belay_span_sums {
  double plain;
  double product;
} belay_span_sums;

// What turns a row's gradient into that of its input: dx = scale * dy * gamma + slope * (x - mean)
// + offset.
typedef struct belay_span_gradient {
  float mean;
  float scale;
  float slope;
  float offset;
} belay_span_gradient;

typedef struct belay_span_loops {
  // Passes over NaN. -infinity if there is nothing else.
  float (*largest)(int64_t count, const float *x);

  // The sum of exp(x - shift), for a shift no less than any x. The terms go to `out`, if given.
  float (*exponentials)(int64_t count, const float *x, float shift, float *out);

  // The sums of d and of d * d, where d = x - center.
  belay_span_sums (*moments)(int64_t count, const float *x, float center);

  // The sums of g and of g * (x - center), where g = dy * gamma. `gamma` may be null.
  belay_span_sums (*products)(int64_t count, const float *dy, const float *gamma, const float *x,
                              float center);

  // (x - shift) * scale + offset
  void (*rescale)(int64_t count, const float *x, float shift, float scale, float offset,
                  float *out);

  // (x - mean) * rstd * gamma + beta. Either of the last two may be null.
  void (*normalize)(int64_t count, const float *x, float mean, float rstd, const float *gamma,
                    const float *beta, float *out, bool uncached);

  void (*add)(int64_t count, const float *a, const float *b, float *out);

  // y * (dy - sum), and dy - exp(y) * sum.
  void (*softmax_gradient)(int64_t count, const float *dy, const float *y, float sum, float *out);
  void (*log_softmax_gradient)(int64_t count, const float *dy, const float *y, float sum,
                               float *out);

  // `gamma` may be null.
  void (*input_gradient)(int64_t count, const float *dy, const float *gamma, const float *x,
                         belay_span_gradient gradient, float *out);

  // dgamma += dy * (x - mean) * rstd, and dbeta += dy.
  void (*affine_gradient)(int64_t count, const float *dy, const float *x, float mean, float rstd,
                          float *dgamma, float *dbeta);
} belay_span_loops;

BELAY_ISA_DECLARE(belay_span_loops, belay_spans);

#endif  // BELAY_KERNELS_NORM_SPANS_H_
