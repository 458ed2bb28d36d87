// Even steps normalize the rows and odd ones the columns, but step 0 is a softmax.
#include <math.h>

#include "base/arith.h"
#include "kernels/layers/layers.h"
#include "kernels/walk.h"

enum { ROW = BELAY_SINKHORN_ROW };

// ---- The saved steps. A 950 gives each core an equal run of tokens, and saves the steps of as
// many at a time as fit its buffer. Callers may make them, so the layout is the same here.

typedef struct saved {
  float *matrices, *sums;  // of the batch
  int64_t n, batch_size, place;
} saved;

static int64_t most_in_batch(int64_t n, int64_t each) {
  enum { ROOM = (248 * 1024 - 576) / 2 / sizeof(float) };  // in each of two buffers
  const int64_t one = 2 * belay_round_up(n * n, ROW) + 2 * (n + 1) * ROW;
  const int64_t all = 2 * belay_round_up(each * n * n, ROW) + 2 * each * (n + 1) * ROW;
  return all > ROOM ? ROOM / one / ROW * ROW : each;
}

static saved saved_for(const belay_call *call, const belay_view *steps, int64_t token) {
  enum { CORES = 64 };
  const belay_sinkhorn_params *params = call->params;
  const int64_t count = call->inputs->dims[0], n = call->inputs->dims[1];
  const int64_t each = belay_ceil_div(count, CORES), most = most_in_batch(n, each);
  const int64_t place = token % each % most, first = token - place;
  const int64_t end = belay_min(belay_min(first + most, (token / each + 1) * each), count);
  const int64_t start = first * 2 * params->iteration_count * ROW;
  return (saved){(float *)steps[0].data + start * n, (float *)steps[1].data + start, n, end - first,
                 place};
}

static float *saved_row(const saved *s, int64_t step, int64_t i) {
  return s->matrices + ((step * s->n + i) * s->batch_size + s->place) * ROW;
}

static float *saved_sum(const saved *s, int64_t step, int64_t line) {
  return s->sums + step * s->batch_size * ROW +
         (step % 2 ? s->place * ROW + line : line * s->batch_size + s->place);
}

// ---- The steps

typedef struct matrix {
  float at[ROW][ROW];
} matrix;

// Element `i` of one of the lines that `step` normalizes.
static float *element(matrix *m, int64_t step, int64_t line, int64_t i) {
  return step % 2 ? &m->at[i][line] : &m->at[line][i];
}

static matrix load_matrix(const belay_view *x, int64_t token) {
  const int64_t n = x->dims[1];
  matrix m = {0};
  for (int64_t i = 0; i < n * n; ++i)
    m.at[i / n][i % n] = ((const float *)x->data)[token * n * n + i];
  return m;
}

static void store_matrix(const belay_view *out, int64_t token, const matrix *m) {
  const int64_t n = out->dims[1];
  for (int64_t i = 0; i < n; ++i)
    memcpy(belay_view_at(out, (token * n + i) * n), m->at[i], (size_t)n * sizeof(float));
}

// Gives what it divided by, or 1 for a softmax.
static float normalize(matrix *m, int64_t n, int64_t step, int64_t line, float eps) {
  if (step == 0) {
    float largest = -INFINITY;
    for (int64_t i = 0; i < n; ++i) largest = fmaxf(largest, m->at[line][i]);
    for (int64_t i = 0; i < n; ++i) m->at[line][i] = expf(m->at[line][i] - largest);
  }
  float sum = 0;
  for (int64_t i = 0; i < n; ++i) sum += *element(m, step, line, i) += step == 1 ? eps : 0;
  if (step > 0) sum += eps;
  for (int64_t i = 0; i < n; ++i) *element(m, step, line, i) /= sum;
  return step > 0 ? sum : 1;
}

static belay_status forward_range(void *context, int64_t begin, int64_t end) {
  const belay_call *call = context;
  const belay_sinkhorn_params *params = call->params;
  const int64_t n = call->inputs->dims[1];
  const bool saves = belay_view_present(&call->outputs[1]);
  for (int64_t token = begin; token < end; ++token) {
    matrix m = load_matrix(call->inputs, token);
    const saved s = saves ? saved_for(call, call->outputs + 1, token) : (saved){0};
    for (int64_t step = 0; step < 2 * params->iteration_count; ++step) {
      float sums[ROW];
      for (int64_t line = 0; line < ROW; ++line)
        sums[line] = line < n ? normalize(&m, n, step, line, params->eps) : (float)(step % 2 == 0);
      if (!saves) continue;
      for (int64_t line = 0; line < ROW; ++line) *saved_sum(&s, step, line) = sums[line];
      for (int64_t i = 0; i < n; ++i) memcpy(saved_row(&s, step, i), m.at[i], sizeof m.at[i]);
    }
    store_matrix(call->outputs, token, &m);
  }
  return BELAY_OK;
}

static void undo_step(matrix *slope, const saved *s, int64_t step) {
  matrix result;
  for (int64_t i = 0; i < s->n; ++i)
    memcpy(result.at[i], saved_row(s, step, i), sizeof result.at[i]);
  for (int64_t line = 0; line < s->n; ++line) {
    float mean = 0;
    for (int64_t i = 0; i < s->n; ++i)
      mean += *element(slope, step, line, i) * *element(&result, step, line, i);
    for (int64_t i = 0; i < s->n; ++i) {
      float *x = element(slope, step, line, i);
      *x = step > 0 ? (*x - mean) / *saved_sum(s, step, line) : (*x - mean) * result.at[line][i];
    }
  }
}

static belay_status backward_range(void *context, int64_t begin, int64_t end) {
  const belay_call *call = context;
  const belay_sinkhorn_params *params = call->params;
  for (int64_t token = begin; token < end; ++token) {
    matrix slope = load_matrix(call->inputs, token);
    const saved s = saved_for(call, call->inputs + 1, token);
    for (int64_t step = 2 * params->iteration_count - 1; step >= 0; --step)
      undo_step(&slope, &s, step);
    store_matrix(call->outputs, token, &slope);
  }
  return BELAY_OK;
}

static belay_status run_tokens(const belay_call *call, belay_range_fn body) {
  const belay_sinkhorn_params *params = call->params;
  return belay_parallel_for(call->inputs->dims[0], belay_grain(params->iteration_count * ROW * ROW),
                            body, (void *)call);
}

static belay_status forward(const belay_call *call) { return run_tokens(call, forward_range); }
static belay_status backward(const belay_call *call) { return run_tokens(call, backward_range); }

const belay_kernel belay_kernel_sinkhorn = {
    .name = "sinkhorn", .run = forward, .flags = BELAY_KERNEL_READS_ALL};
const belay_kernel belay_kernel_sinkhorn_backward = {.name = "sinkhorn_backward", .run = backward};
