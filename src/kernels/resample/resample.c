// One pass of a separable resize: a banded matrix, built from the filter, applied along an axis.
#include "kernels/resample/resample.h"

#include "base/arith.h"
#include "kernels/conv/reals.h"

static void build_band(const belay_resampling *axis, const belay_band *band,
                       const belay_view *weights, double *taps) {
  band->starts[0] = 0;
  for (int64_t o = 0; o < axis->outputs; ++o) {
    const int64_t count = belay_resampling_taps(axis, o, &band->firsts[o], taps);
    for (int64_t k = 0; k < count; ++k) belay_reals_set(weights, band->starts[o] + k, taps[k]);
    band->starts[o + 1] = band->starts[o] + count;
  }
}

// Both ends of the taps only move forward, so the outputs that use an input are consecutive too.
static void build_transposed_band(const belay_resampling *axis, const belay_band *band,
                                  const belay_view *weights, double *taps) {
  int64_t first;
  for (int64_t i = 0; i < axis->inputs; ++i) band->firsts[i] = band->starts[i + 1] = 0;
  for (int64_t o = 0; o < axis->outputs; ++o) {
    const int64_t count = belay_resampling_taps(axis, o, &first, taps);
    for (int64_t i = first; i < first + count; ++i)
      if (band->starts[i + 1]++ == 0) band->firsts[i] = o;
  }
  band->starts[0] = 0;
  for (int64_t i = 0; i < axis->inputs; ++i) band->starts[i + 1] += band->starts[i];
  for (int64_t o = 0; o < axis->outputs; ++o) {
    const int64_t count = belay_resampling_taps(axis, o, &first, taps);
    for (int64_t i = first; i < first + count; ++i)
      belay_reals_set(weights, band->starts[i] + o - band->firsts[i], taps[i - first]);
  }
}

typedef struct pass_job {
  belay_band band;
  int64_t inner;
  const belay_view *from, *to;
} pass_job;

static void combine_rows_f64(const double *rows, const double *weights, int64_t count,
                             int64_t inner, double *to) {
  for (int64_t i = 0; i < inner; ++i) {
    double sum = 0;
    for (int64_t k = 0; k < count; ++k) sum += weights[k] * rows[k * inner + i];
    to[i] = sum;
  }
}

static belay_status make_rows(void *context, int64_t begin, int64_t end) {
  const pass_job *job = context;
  const belay_band *band = &job->band;
  const belay_resample_table *table = BELAY_ISA_SELECT(belay_resample_f32);
  for (int64_t row = begin; row < end; ++row) {
    const int64_t i = row % band->to_size;
    const int64_t from = (row / band->to_size * band->from_size + band->firsts[i]) * job->inner;
    const int64_t start = band->starts[i];
    const int64_t count = band->starts[i + 1] - start;
    if (job->to->dtype == ACL_FLOAT) {
      table->combine_rows((float *)job->from->data + from, (float *)band->weights + start, count,
                          job->inner, (float *)job->to->data + row * job->inner);
    } else {
      combine_rows_f64((double *)job->from->data + from, (double *)band->weights + start, count,
                       job->inner, (double *)job->to->data + row * job->inner);
    }
  }
  return BELAY_OK;
}

static belay_status make_lines(void *context, int64_t begin, int64_t end) {
  enum { BUFFERED_SIZE_MAX = 16384 };
  const pass_job *job = context;
  const belay_band *band = &job->band;
  float *buffer = NULL;
  if (band->from_size <= BUFFERED_SIZE_MAX) {
    buffer = belay_scratch_push((size_t)band->from_size * BELAY_RESAMPLE_LINES * sizeof(float));
    if (!buffer) return BELAY_OUT_OF_MEMORY;
  }
  BELAY_ISA_SELECT(belay_resample_f32)
      ->apply_to_lines(band, (float *)job->from->data + begin * band->from_size, end - begin,
                       buffer, (float *)job->to->data + begin * band->to_size);
  belay_scratch_pop(buffer);
  return BELAY_OK;
}

static belay_status run_pass(const belay_call *call) {
  const belay_resample_pass *pass = call->params;
  const belay_resampling *axis = &pass->axis;
  pass_job job = {.band = {.firsts = call->scratch[0].data,
                           .weights = call->scratch[1].data,
                           .from_size = pass->transposed ? axis->outputs : axis->inputs,
                           .to_size = pass->transposed ? axis->inputs : axis->outputs},
                  .inner = pass->inner,
                  .from = &call->inputs[0],
                  .to = &call->outputs[0]};
  belay_band *band = &job.band;
  band->starts = band->firsts + band->to_size;
  (pass->transposed ? build_transposed_band : build_band)(axis, band, &call->scratch[1],
                                                          call->scratch[2].data);
  const int64_t line_cost = band->starts[band->to_size] + band->to_size;
  if (job.inner == 1 && job.to->dtype == ACL_FLOAT) {
    return belay_parallel_for(job.to->numel / band->to_size,
                              belay_round_up(belay_grain(line_cost), BELAY_RESAMPLE_LINES),
                              make_lines, &job);
  }
  return belay_parallel_for(job.to->numel / job.inner,
                            belay_grain(line_cost / band->to_size * job.inner / 4), make_rows,
                            &job);
}

const belay_kernel belay_kernel_resample = {.name = "resample", .run = run_pass};
const belay_kernel belay_kernel_resample_image = {
    .name = "resample_image", .run = run_pass, .kind = BELAY_TASK_DVPP};
