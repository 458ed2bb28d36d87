// SoftMax and LayerNorm. Each row is widened to floats, and its results are rounded once.
#include <math.h>

#include "ascendc/lanes.h"
#include "ascendc/matrices.h"
#include "ascendc/watch.h"

typedef struct normalizing {
  belay_core *core;
  belay_core_tensor to, from;
  const belay_core_tensor *statistics;
  int64_t copies;  // of each statistic of a row
  belay_core_rows shape;
  uint8_t mark;  // of the operands that all rows share
  const float *gamma, *beta;
  float epsilon;
} normalizing;

// False if there is nothing to do.
static bool begin(const belay_core_line *at, normalizing *n, const char *const names[2]) {
  belay_core *core = n->core = belay_core_begin(at, BELAY_PIPE_V);
  if (!core) return false;
  const int64_t size = belay_core_size(n->from);
  const belay_rows rows = {n->shape.count, n->shape.pitch * size, n->shape.columns * size};
  if (rows.pitch_bytes % CORE_BLOCK != 0 || rows.pitch_bytes > INT32_MAX || rows.size_bytes == 0 ||
      rows.size_bytes > rows.pitch_bytes)
    belay_core_fault(core,
                     "has rows of %u values that lie %u apart, but each must have some, in whole "
                     "blocks of its own",
                     n->shape.columns, n->shape.pitch);
  belay_core_expect(core, n->from, "src", BELAY_CORE_UB, CORE_BLOCK);
  belay_core_expect(core, n->to, "dst", BELAY_CORE_UB, CORE_BLOCK);
  belay_core_touch(core, n->from, "src", rows, false);
  belay_core_touch(core, n->to, "dst", rows, true);
  for (int k = 0; n->statistics && k < 2; ++k)
    belay_core_use(core, n->statistics[k], names[k],
                   rows.count * n->copies * belay_core_size(n->statistics[k]), true);
  return rows.count > 0;
}

// Writes `count` elements from `first` on.
static void narrow(belay_core *core, belay_core_tensor to, int64_t first, int64_t count,
                   const float *values, uint8_t mark) {
  const int64_t size = belay_core_size(to);
  (void)belay_convert(values, ACL_FLOAT, count, to.dtype, to.address + first * size);
  belay_junk_write(core, to.address + first * size, count * size, mark);
}

static void each_row(const normalizing *n, float *values,
                     void (*normalize)(const normalizing *n, float *values, float statistics[2])) {
  const int64_t size = belay_core_size(n->from);
  const int64_t columns = n->shape.columns;
  for (int64_t row = 0; row < n->shape.count; ++row) {
    const char *from = n->from.address + row * n->shape.pitch * size;
    const uint8_t mark = belay_junk_read(n->core, from, columns * size);
    float statistics[2];
    (void)belay_convert(from, n->from.dtype, columns, ACL_FLOAT, values);
    normalize(n, values, statistics);
    narrow(n->core, n->to, row * n->shape.pitch, columns, values, mark ? mark : n->mark);
    for (int k = 0; n->statistics && k < 2; ++k)
      for (int64_t i = 0; i < n->copies; ++i)
        narrow(n->core, n->statistics[k], row * n->copies + i, 1, &statistics[k], mark);
  }
}

static float sum_of(const float *values, int64_t count) {
  double sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += values[i];
  return (float)sum;
}

static void softmax_row(const normalizing *n, float *values, float statistics[2]) {
  const int64_t count = n->shape.columns;
  float most = values[0];
  for (int64_t i = 1; i < count; ++i) most = values[i] > most ? values[i] : most;
  for (int64_t i = 0; i < count; ++i) values[i] -= most;
  belay_formula_apply(BELAY_CORE_EXP, ACL_FLOAT, count, (char *)values, (char *)values, NULL, 0);
  const float sum = sum_of(values, count);
  for (int64_t i = 0; i < count; ++i) values[i] /= sum;
  statistics[0] = sum;
  statistics[1] = most;
}

void belay_core_softmax(const belay_core_line *at, belay_core_tensor to, belay_core_tensor from,
                        const belay_core_tensor *statistics, belay_core_rows shape) {
  normalizing n = {.to = to, .from = from, .statistics = statistics, .shape = shape};
  if (statistics) n.copies = CORE_BLOCK / belay_core_size(statistics[0]);
  if (!begin(at, &n, (const char *[]){"the sum", "the maximum"})) return;
  float *values = (float *)belay_core_scratch(n.core, 4 * (int64_t)shape.columns);
  each_row(&n, values, softmax_row);
  belay_scratch_pop(values);
}

static void layer_norm_row(const normalizing *n, float *values, float statistics[2]) {
  const int64_t count = n->shape.columns;
  const float mean = sum_of(values, count) / (float)count;
  double squares = 0;
  for (int64_t i = 0; i < count; ++i) {
    values[i] -= mean;
    squares += (double)values[i] * values[i];
  }
  const float variance = (float)(squares / (double)count);
  const float scale = 1 / sqrtf(variance + n->epsilon);
  for (int64_t i = 0; i < count; ++i) values[i] = values[i] * scale * n->gamma[i] + n->beta[i];
  statistics[0] = mean;
  statistics[1] = variance;
}

void belay_core_layer_norm(const belay_core_line *at, belay_core_tensor to, belay_core_tensor from,
                           const belay_core_tensor *statistics, belay_core_rows shape,
                           belay_core_tensor gamma, belay_core_tensor beta, float epsilon) {
  normalizing n = {NULL, to, from, statistics, 1, shape, .epsilon = epsilon};
  if (!begin(at, &n, (const char *[]){"the mean", "the variance"})) return;
  const int64_t count = shape.columns;
  const int64_t size_bytes = count * belay_core_size(gamma);
  belay_core_use(n.core, gamma, "gamma", size_bytes, false);
  belay_core_use(n.core, beta, "beta", size_bytes, false);
  n.mark = belay_junk_read(n.core, gamma.address, size_bytes);
  if (!n.mark) n.mark = belay_junk_read(n.core, beta.address, size_bytes);
  float *values = (float *)belay_core_scratch(n.core, 3 * 4 * count);
  (void)belay_convert(gamma.address, gamma.dtype, count, ACL_FLOAT, values + count);
  (void)belay_convert(beta.address, beta.dtype, count, ACL_FLOAT, values + 2 * count);
  n.gamma = values + count;
  n.beta = values + 2 * count;
  each_row(&n, values, layer_norm_row);
  belay_scratch_pop(values);
}
