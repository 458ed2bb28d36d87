#include <math.h>

#include "kernels/norm/kernels.h"
#include "kernels/norm/row_sums.h"
#include "kernels/norm/statistics.h"

static belay_statistics statistics_about(const belay_span_loops *loops, const belay_rows *rows,
                                         belay_row *x, float center) {
  const belay_span_sums sums = belay_row_sums(loops, rows, NULL, NULL, x, center);
  return belay_statistics_about(center, sums.plain, sums.product, 1 / (double)rows->length);
}

static belay_statistics row_statistics(const belay_span_loops *loops, const belay_rows *rows,
                                       belay_row *x, bool centered) {
  if (!centered || rows->length == 0)
    return (belay_statistics){
        0, belay_row_sums(loops, rows, NULL, NULL, x, 0).product / (double)rows->length};
  // One pass is enough if the mean is small beside the spread, since nothing then cancels.
  const belay_statistics first = statistics_about(loops, rows, x, 0);
  if (4 * first.mean * first.mean <= first.variance && isfinite(first.variance)) return first;
  return statistics_about(loops, rows, x, (float)first.mean);
}

static void add_rows(const belay_span_loops *loops, const belay_rows *rows, belay_row *a,
                     belay_row *b, belay_row *sum) {
  for (int64_t at = 0; at < rows->length; at += BELAY_ROW_BLOCK) {
    const int64_t count = belay_rows_block(rows, at);
    loops->add(count, belay_row_read(a, at, count), belay_row_read(b, at, count),
               belay_row_target(sum, at));
    belay_row_commit(sum, at, count);
  }
}

static void normalize_row(const belay_rows *rows) {
  enum { X, GAMMA, BETA, RESIDUAL };
  enum { Y, MEAN, RSTD, SUM };
  const belay_span_loops *loops = BELAY_ISA_SELECT(belay_spans);
  const belay_normalize_params *params = rows->call->params;
  belay_row *in = rows->inputs;
  belay_row *out = rows->outputs;
  belay_row *x = &in[X];
  if (in[RESIDUAL].data) {
    add_rows(loops, rows, x, &in[RESIDUAL], &out[SUM]);
    x = &out[SUM];
  }
  const belay_statistics found = row_statistics(loops, rows, x, params->centered);
  const float mean = (float)found.mean;
  const float rstd = (float)(1 / sqrt(found.variance + params->epsilon));
  for (int64_t at = 0; out[Y].data && at < rows->length; at += BELAY_ROW_BLOCK) {
    const int64_t count = belay_rows_block(rows, at);
    loops->normalize(count, belay_row_read(x, at, count), mean, rstd,
                     belay_row_read(&in[GAMMA], at, count), belay_row_read(&in[BETA], at, count),
                     belay_row_target(&out[Y], at), out[Y].uncached);
    belay_row_commit(&out[Y], at, count);
  }
  belay_row_set(&out[MEAN], mean);
  belay_row_set(&out[RSTD], rstd);
}

static belay_status run_normalize(const belay_call *call) {
  return belay_rows_run(
      call, &(belay_row_method){.row = normalize_row, .output_count = 4, .streams = true});
}

const belay_kernel belay_kernel_normalize = {
    .name = "normalize",
    .run = run_normalize,
    .flags = BELAY_KERNEL_READS_ALL | BELAY_KERNEL_IN_PLACE,
    .strided = BELAY_ALL_OPERANDS,
    .converts = BELAY_ALL_OPERANDS & ~BELAY_OUTPUT(3),  // the sum's type decides its rounding
    .reads_late = BELAY_INPUT(1) | BELAY_INPUT(2),      // gamma and beta follow the sum
};

static void moments_row(const belay_rows *rows) {
  const belay_statistics found =
      row_statistics(BELAY_ISA_SELECT(belay_spans), rows, rows->inputs, true);
  belay_row_set(&rows->outputs[0], (float)found.mean);
  belay_row_set(&rows->outputs[1], (float)(found.mean - (float)found.mean));
  belay_row_set(&rows->outputs[2], (float)found.variance);
}

static belay_status run_moments(const belay_call *call) {
  return belay_rows_run(call, &(belay_row_method){.row = moments_row, .output_count = 3});
}

const belay_kernel belay_kernel_moments = {
    .name = "moments",
    .run = run_moments,
    .flags = BELAY_KERNEL_READS_ALL,
    .strided = BELAY_ALL_OPERANDS,
    .converts = BELAY_ALL_OPERANDS,
};

// This row's group of partial sums, zeroed if the row is its first. Null if none are wanted.
static float *partial_sums(const belay_rows *rows, const belay_view *all) {
  if (!belay_view_present(all)) return NULL;
  float *sums = (float *)all->data + rows->number / BELAY_NORMALIZE_GROUP * 2 * rows->length;
  if (rows->number % BELAY_NORMALIZE_GROUP == 0)
    memset(sums, 0, 2 * (size_t)rows->length * sizeof(float));
  return sums;
}

static void normalize_backward_row(const belay_rows *rows) {
  enum { DY, X, GAMMA, MEAN, RSTD };
  const belay_span_loops *loops = BELAY_ISA_SELECT(belay_spans);
  belay_row *in = rows->inputs;
  belay_row *dx = &rows->outputs[0];
  float *partial = partial_sums(rows, &rows->call->outputs[1]);
  belay_span_gradient gradient = {.mean = belay_row_get(&in[MEAN]),
                                  .scale = belay_row_get(&in[RSTD])};
  if (dx->data) {
    const belay_span_sums sums =
        belay_row_sums(loops, rows, &in[DY], &in[GAMMA], &in[X], gradient.mean);
    const double rstd = gradient.scale;
    const double share = -rstd / (double)rows->length;
    gradient.slope = (float)(sums.product * rstd * rstd * share);
    gradient.offset = in[MEAN].data ? (float)(sums.plain * share) : 0;
  }
  for (int64_t at = 0; at < rows->length; at += BELAY_ROW_BLOCK) {
    const int64_t count = belay_rows_block(rows, at);
    const float *dy = belay_row_read(&in[DY], at, count);
    const float *x = belay_row_read(&in[X], at, count);
    if (partial)
      loops->affine_gradient(count, dy, x, gradient.mean, gradient.scale, partial + at,
                             partial + rows->length + at);
    if (!dx->data) continue;
    loops->input_gradient(count, dy, belay_row_read(&in[GAMMA], at, count), x, gradient,
                          belay_row_target(dx, at));
    belay_row_commit(dx, at, count);
  }
}

static belay_status run_normalize_backward(const belay_call *call) {
  return belay_rows_run(
      call, &(belay_row_method){
                .row = normalize_backward_row, .output_count = 1, .group = BELAY_NORMALIZE_GROUP});
}

const belay_kernel belay_kernel_normalize_backward = {
    .name = "normalize_backward",
    .run = run_normalize_backward,
    .flags = BELAY_KERNEL_IN_PLACE,
    .strided = BELAY_ALL_INPUTS | BELAY_OUTPUT(0),
    .converts = BELAY_ALL_INPUTS | BELAY_OUTPUT(0),
};

static void gradient_sums_row(const belay_rows *rows) {
  belay_row *in = rows->inputs;
  const belay_span_sums sums = belay_row_sums(BELAY_ISA_SELECT(belay_spans), rows, &in[0], NULL,
                                              &in[1], belay_row_get(&in[2]));
  belay_row_set(&rows->outputs[0], (float)sums.plain);
  belay_row_set(&rows->outputs[1], (float)sums.product);
}

static belay_status run_gradient_sums(const belay_call *call) {
  return belay_rows_run(call, &(belay_row_method){.row = gradient_sums_row, .output_count = 2});
}

const belay_kernel belay_kernel_gradient_sums = {
    .name = "gradient_sums",
    .run = run_gradient_sums,
    .strided = BELAY_ALL_OPERANDS,
    .converts = BELAY_ALL_OPERANDS,
};
