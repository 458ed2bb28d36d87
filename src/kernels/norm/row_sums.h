// Sums over a whole row, whose blocks are added in double.
#ifndef BELAY_KERNELS_NORM_ROW_SUMS_H_
#define BELAY_KERNELS_NORM_ROW_SUMS_H_

#include "kernels/norm/rows.h"
#include "kernels/norm/spans.h"

// As belay_span_loops.products, or with a null `dy` as its moments. `gamma` may be null.
static inline belay_span_sums belay_row_sums(const belay_span_loops *loops, const belay_rows *rows,
                                             belay_row *dy, belay_row *gamma, belay_row *x,
                                             float center) {
  belay_span_sums total = {0};
  for (int64_t at = 0; at < rows->length; at += BELAY_ROW_BLOCK) {
    const int64_t count = belay_rows_block(rows, at);
    const float *values = belay_row_read(x, at, count);
    const belay_span_sums part =
        dy ? loops->products(count, belay_row_read(dy, at, count),
                             gamma ? belay_row_read(gamma, at, count) : NULL, values, center)
           : loops->moments(count, values, center);
    total.plain += part.plain;
    total.product += part.product;
  }
  return total;
}

#endif  // BELAY_KERNELS_NORM_ROW_SUMS_H_
