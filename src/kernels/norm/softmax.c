#include <math.h>

#include "kernels/norm/kernels.h"
#include "kernels/norm/row_sums.h"

static float row_largest(const belay_span_loops *loops, const belay_rows *rows, belay_row *x) {
  float largest = -INFINITY;
  for (int64_t at = 0; at < rows->length; at += BELAY_ROW_BLOCK) {
    const int64_t count = belay_rows_block(rows, at);
    const float candidate = loops->largest(count, belay_row_read(x, at, count));
    if (candidate > largest) largest = candidate;
  }
  return largest;
}

// The sum of exp(x - largest). The terms are left in the targets of `terms`, if that is given.
static double row_exponentials(const belay_span_loops *loops, const belay_rows *rows, belay_row *x,
                               float largest, const belay_row *terms) {
  double sum = 0;
  for (int64_t at = 0; at < rows->length; at += BELAY_ROW_BLOCK) {
    const int64_t count = belay_rows_block(rows, at);
    sum += loops->exponentials(count, belay_row_read(x, at, count), largest,
                               terms ? belay_row_target(terms, at) : NULL);
  }
  return sum;
}

static void softmax_row(const belay_rows *rows) {
  const belay_span_loops *loops = BELAY_ISA_SELECT(belay_spans);
  belay_row *x = &rows->inputs[0];
  belay_row *y = &rows->outputs[0];
  // A buffer holds one block, so the terms of a longer row that needs one are computed twice.
  const bool keeps_terms = !y->store || rows->length <= BELAY_ROW_BLOCK;
  const float largest = row_largest(loops, rows, x);
  const float scale =
      (float)(1 / row_exponentials(loops, rows, x, largest, keeps_terms ? y : NULL));
  for (int64_t at = 0; at < rows->length; at += BELAY_ROW_BLOCK) {
    const int64_t count = belay_rows_block(rows, at);
    float *out = belay_row_target(y, at);
    if (!keeps_terms) loops->exponentials(count, belay_row_read(x, at, count), largest, out);
    loops->rescale(count, out, 0, scale, 0, out);
    belay_row_commit(y, at, count);
  }
}

static void log_softmax_row(const belay_rows *rows) {
  const belay_span_loops *loops = BELAY_ISA_SELECT(belay_spans);
  belay_row *x = &rows->inputs[0];
  belay_row *y = &rows->outputs[0];
  const float largest = row_largest(loops, rows, x);
  // Subtracted after `largest`, which would swallow it if that is far from zero.
  const float log_sum = logf((float)row_exponentials(loops, rows, x, largest, NULL));
  for (int64_t at = 0; at < rows->length; at += BELAY_ROW_BLOCK) {
    const int64_t count = belay_rows_block(rows, at);
    loops->rescale(count, belay_row_read(x, at, count), largest, 1, -log_sum,
                   belay_row_target(y, at));
    belay_row_commit(y, at, count);
  }
}

static void backward_row(const belay_rows *rows, bool is_log) {
  const belay_span_loops *loops = BELAY_ISA_SELECT(belay_spans);
  belay_row *dy = &rows->inputs[0];
  belay_row *y = &rows->inputs[1];
  belay_row *dx = &rows->outputs[0];
  const float sum = (float)(is_log ? belay_row_sums(loops, rows, NULL, NULL, dy, 0).plain
                                   : belay_row_sums(loops, rows, dy, NULL, y, 0).product);
  for (int64_t at = 0; at < rows->length; at += BELAY_ROW_BLOCK) {
    const int64_t count = belay_rows_block(rows, at);
    (is_log ? loops->log_softmax_gradient : loops->softmax_gradient)(
        count, belay_row_read(dy, at, count), belay_row_read(y, at, count), sum,
        belay_row_target(dx, at));
    belay_row_commit(dx, at, count);
  }
}

static void softmax_backward_row(const belay_rows *rows) { backward_row(rows, false); }
static void log_softmax_backward_row(const belay_rows *rows) { backward_row(rows, true); }

#define SOFTMAX_KERNEL(kernel)                                                                \
  static belay_status run_##kernel(const belay_call *call) {                                  \
    return belay_rows_run(call, &(belay_row_method){.row = kernel##_row, .output_count = 1}); \
  }                                                                                           \
  const belay_kernel belay_kernel_##kernel = {                                                \
      .name = #kernel,                                                                        \
      .run = run_##kernel,                                                                    \
      .flags = BELAY_KERNEL_IN_PLACE | BELAY_KERNEL_READS_ALL,                                \
      .strided = BELAY_ALL_OPERANDS,                                                          \
      .converts = BELAY_ALL_OPERANDS}

SOFTMAX_KERNEL(softmax);
SOFTMAX_KERNEL(log_softmax);
SOFTMAX_KERNEL(softmax_backward);
SOFTMAX_KERNEL(log_softmax_backward);
