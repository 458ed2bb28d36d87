// The pooling driver, and the rows that take one output at a time: any type, and any window.
#include "kernels/pool/pool.h"

#include <math.h>

#include "kernels/conv/reals.h"
#include "kernels/doubles.h"

// Visits the inputs of one output, in row-major order. `visit` gets their positions in the plane.
static inline __attribute__((always_inline)) void visit_inputs(
    const belay_window *window, const belay_window_row *row, belay_span taps,
    void (*visit)(void *state, int64_t position), void *state) {
  const int64_t dilation = window->axes[BELAY_WIDTH].dilation;
  for (int64_t d = 0; d < row->taps[BELAY_DEPTH].count; ++d) {
    for (int64_t h = 0; h < row->taps[BELAY_HEIGHT].count; ++h) {
      const int64_t first = belay_window_line(window, row, d, h) + taps.first;
      for (int64_t k = 0; k < taps.count; ++k) visit(state, first + k * dilation);
    }
  }
}

// The value of one window so far.
typedef struct fold {
  belay_view x;
  int64_t plane_offset;
  double real;
  int64_t integer;
  int32_t position;
} fold;

static fold fold_start(const belay_view *x, const belay_pool *pool, const belay_window_row *row) {
  return (fold){.x = *x, .plane_offset = row->plane * belay_window_inputs(&pool->window)};
}

static inline int64_t integer_at(const fold *state, int64_t position) {
  return ((const int64_t *)state->x.data)[state->plane_offset + position];
}

static inline void add_input(void *context, int64_t position) {
  fold *sum = context;
  if (sum->x.dtype == ACL_INT64)
    sum->integer = (int64_t)((uint64_t)sum->integer + (uint64_t)integer_at(sum, position));
  else
    sum->real += belay_reals_get(&sum->x, sum->plane_offset + position);
}

static inline void compare_input(void *context, int64_t position) {
  fold *best = context;
  if (best->x.dtype == ACL_INT64) {
    if (best->position >= 0 && integer_at(best, position) <= best->integer) return;
    best->integer = integer_at(best, position);
  } else {
    const double value = belay_reals_get(&best->x, best->plane_offset + position);
    if (best->position >= 0 && !(value > best->real) && !isnan(value)) return;
    best->real = value;
  }
  best->position = (int32_t)position;
}

static inline void spread_to_input(void *context, int64_t position) {
  const fold *share = context;
  belay_reals_add(&share->x, share->plane_offset + position, share->real);
}

static void store(const belay_view *y, int64_t offset, const fold *result) {
  if (y->dtype == ACL_INT64)
    ((int64_t *)y->data)[offset] = result->integer;
  else
    belay_reals_set(y, offset, result->real);
}

// For float32 columns that are neighbours. Lines that are neighbours too make one run.
static double sum_dense_inputs(const belay_window *window, const belay_window_row *row,
                               belay_span taps, const fold *start) {
  const int64_t height = row->taps[BELAY_HEIGHT].count;
  const int64_t pitch = window->axes[BELAY_WIDTH].input * window->axes[BELAY_HEIGHT].dilation;
  const int64_t lines = taps.count == pitch ? 1 : height;
  double sum = 0;
  for (int64_t d = 0; height && d < row->taps[BELAY_DEPTH].count; ++d) {
    const int64_t first = start->plane_offset + belay_window_line(window, row, d, 0) + taps.first;
    sum += BELAY_ISA_SELECT(belay_doubles)
               ->sum_floats(taps.count * (height / lines), (const float *)start->x.data + first,
                            lines, pitch);
  }
  return sum;
}

static void average_row(const belay_call *call, const belay_window_row *row, int64_t offset) {
  enum { FEWEST_IN_VECTOR = 4 };
  const belay_pool *pool = call->params;
  const belay_axis *width = &pool->window.axes[BELAY_WIDTH];
  for (int64_t column = 0; column < width->output; ++column) {
    const belay_span taps = belay_axis_taps(width, column);
    fold sum = fold_start(&call->inputs[0], pool, row);
    if (sum.x.dtype == ACL_FLOAT && width->dilation == 1 && taps.count >= FEWEST_IN_VECTOR)
      sum.real = sum_dense_inputs(&pool->window, row, taps, &sum);
    else
      visit_inputs(&pool->window, row, taps, add_input, &sum);
    const int64_t divisor = belay_pool_divisor(pool, row, column, taps);
    sum.real /= (double)divisor;
    // Dividing the lowest integer by -1 would trap.
    sum.integer = divisor == -1 ? (int64_t)(0 - (uint64_t)sum.integer) : sum.integer / divisor;
    store(&call->outputs[0], offset + column, &sum);
  }
}

static void max_row(const belay_call *call, const belay_window_row *row, int64_t offset) {
  const belay_pool *pool = call->params;
  const belay_view *positions = &call->outputs[1];
  const belay_axis *width = &pool->window.axes[BELAY_WIDTH];
  for (int64_t column = 0; column < width->output; ++column, ++offset) {
    fold best = fold_start(&call->inputs[0], pool, row);
    best.real = -INFINITY;
    best.integer = INT64_MIN;
    best.position = -1;
    visit_inputs(&pool->window, row, belay_axis_taps(width, column), compare_input, &best);
    store(&call->outputs[0], offset, &best);
    if (belay_view_present(positions))
      memcpy((char *)positions->data + offset * sizeof(int32_t), &best.position, sizeof(int32_t));
  }
}

static void spread_row(const belay_call *call, const belay_window_row *row, int64_t offset) {
  const belay_pool *pool = call->params;
  const belay_axis *width = &pool->window.axes[BELAY_WIDTH];
  fold share = fold_start(&call->outputs[0], pool, row);
  for (int64_t column = 0; column < width->output; ++column) {
    const belay_span taps = belay_axis_taps(width, column);
    share.real = belay_reals_get(&call->inputs[0], offset + column) /
                 (double)belay_pool_divisor(pool, row, column, taps);
    visit_inputs(&pool->window, row, taps, spread_to_input, &share);
  }
}

typedef struct pool_job {
  const belay_call *call;
  const belay_window *window;
  belay_pool_row_fn *do_row;
} pool_job;

static belay_status pool_rows(void *context, int64_t begin, int64_t end) {
  const pool_job *job = context;
  belay_window_row row = belay_window_row_at(job->window, begin);
  for (int64_t i = begin; i < end; ++i, belay_window_row_next(job->window, &row))
    job->do_row(job->call, &row, i * job->window->axes[BELAY_WIDTH].output);
  return BELAY_OK;
}

static belay_status run_forward(const belay_call *call, belay_pool_row_fn *vector,
                                belay_pool_row_fn *one_by_one) {
  // Past this, a float32 sum in one chain loses digits that the scalar rows keep.
  enum { VECTOR_TAPS_MAX = 256 };
  const belay_window *window = &((const belay_pool *)call->params)->window;
  const int64_t width = window->axes[BELAY_WIDTH].output;
  const int64_t taps = belay_window_taps(window);
  const bool fits_vectors =
      call->inputs[0].dtype == ACL_FLOAT && width > 1 && taps > 0 && taps <= VECTOR_TAPS_MAX;
  pool_job job = {call, window, fits_vectors ? vector : one_by_one};
  const int64_t rows = call->outputs[0].numel / width;
  return belay_parallel_for(rows, belay_grain(width + call->inputs[0].numel / rows), pool_rows,
                            &job);
}

static belay_status run_average(const belay_call *call) {
  return run_forward(call, BELAY_ISA_SELECT(belay_pool_rows)->average, average_row);
}

static belay_status run_max(const belay_call *call) {
  const belay_pool_table *rows = BELAY_ISA_SELECT(belay_pool_rows);
  const belay_axis *width = &((const belay_pool *)call->params)->window.axes[BELAY_WIDTH];
  const bool is_dense = call->inputs[0].dtype == ACL_FLOAT && width->dilation == 1;
  return run_forward(call, rows->max, is_dense ? rows->wide_max : max_row);
}

// Windows overlap, so a whole plane belongs to one thread.
static belay_status spread_planes(void *context, int64_t begin, int64_t end) {
  const pool_job *job = context;
  const int64_t rows = belay_window_rows(job->window);
  for (int64_t plane = begin; plane < end; ++plane) {
    belay_planes_clear(&job->call->outputs[0], belay_window_inputs(job->window), plane, plane + 1);
    if (job->call->inputs[0].numel) BELAY_TRY(pool_rows(context, plane * rows, (plane + 1) * rows));
  }
  return BELAY_OK;
}

static belay_status run_average_backward(const belay_call *call) {
  pool_job job = {call, &((const belay_pool *)call->params)->window, spread_row};
  if (call->outputs[0].dtype == ACL_FLOAT) job.do_row = BELAY_ISA_SELECT(belay_pool_rows)->spread;
  const int64_t size = belay_window_inputs(job.window);
  return belay_parallel_for(call->outputs[0].numel / size, belay_grain(size), spread_planes, &job);
}

const belay_kernel belay_kernel_average_pool = {.name = "average_pool", .run = run_average};
const belay_kernel belay_kernel_max_pool = {.name = "max_pool", .run = run_max};
const belay_kernel belay_kernel_average_pool_backward = {.name = "average_pool_backward",
                                                         .run = run_average_backward};
