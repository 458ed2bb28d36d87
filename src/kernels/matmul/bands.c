#include "kernels/matmul/bands.h"

// What the threads of one block share.
typedef struct plan {
  const belay_gemm *gemm;
  belay_submatrix of_c;
  gemm_bands method;
  int64_t bands, rounds, units;
  float *shared;
  float *sums;  // null if there is one slice, and a unit's sums are finished at once
  int64_t stride;
} plan;

typedef struct worker {
  int64_t round;
  gemm_band band;
  float *sums;  // of a unit, where the plan has none
} worker;

static bool worker_push(const plan *work, worker *out_worker) {
  const int64_t sum_floats = work->sums ? 0 : GEMM_UNIT_ROWS * work->stride;
  float *own = belay_scratch_push(sizeof(float) * (size_t)(work->method.own_floats + sum_floats));
  if (!own) return false;
  *out_worker = (worker){.round = -1,
                         .band = {work->gemm, work->of_c, .own = own,
                                  .shared = work->method.shared_floats ? work->shared : NULL},
                         .sums = own + work->method.own_floats};
  return true;
}

static void start_round(const plan *work, int64_t round, worker *w) {
  const int64_t skipped = round % work->bands * work->method.width;
  gemm_band *b = &w->band;
  w->round = round;
  b->of_c.column = work->of_c.column + skipped;
  b->of_c.columns = belay_min(work->method.width, work->of_c.columns - skipped);
  b->p = round / work->bands * work->method.depth;
  b->depth = belay_min(work->method.depth, work->gemm->k - b->p);
  b->is_first = skipped == 0;
  work->method.pack(b);
}

static void multiply_unit(const plan *work, int64_t number, worker *w) {
  if (number / work->units != w->round) start_round(work, number / work->units, w);
  const int64_t row = number % work->units * GEMM_UNIT_ROWS;
  gemm_unit unit = {row, belay_min(GEMM_UNIT_ROWS, work->of_c.rows - row), w->sums, work->stride};
  if (work->sums)
    unit.sums = work->sums + row * work->stride + (w->band.of_c.column - work->of_c.column);
  work->method.multiply(&w->band, &unit);
}

static void take_units(gemm_post *post, worker *w) {
  for (int64_t number; (number = belay_gemm_take(post)) >= 0; belay_gemm_done(post, number))
    multiply_unit(post->work, number, w);
}

// With no memory to be had, the owner simply gets no help.
void belay_gemm_help_bands(gemm_post *post) {
  worker w;
  if (!worker_push(post->work, &w)) return;
  take_units(post, &w);
  belay_scratch_pop(w.band.own);
}

static belay_status run_plan(const plan *work, gemm_board *board) {
  worker w;
  if (!worker_push(work, &w)) return BELAY_OUT_OF_MEMORY;
  gemm_post *post = board ? belay_gemm_post(board, work, work->rounds, work->units) : NULL;
  if (post) {
    take_units(post, &w);
    belay_gemm_withdraw(post);
  } else {
    for (int64_t i = 0; i < work->rounds * work->units; ++i) multiply_unit(work, i, &w);
  }
  belay_scratch_pop(w.band.own);
  return BELAY_OK;
}

belay_status belay_gemm_run_bands(const belay_gemm *gemm, const belay_submatrix *block,
                                  const gemm_bands *bands, gemm_board *board) {
  enum { WIDEST_TILE = 64, LINE_FLOATS = BELAY_LINE_BYTES / sizeof(float) };
  const int64_t slices = belay_max(1, belay_ceil_div(gemm->k, bands->depth));
  plan work = {gemm, *block, *bands, .bands = belay_ceil_div(block->columns, bands->width),
               .units = belay_ceil_div(block->rows, GEMM_UNIT_ROWS)};
  work.rounds = slices * work.bands;
  // A line more than is needed keeps the rows out of each other's cache sets.
  work.stride =
      belay_round_up(slices > 1 ? block->columns : bands->width, WIDEST_TILE) + LINE_FLOATS;
  const int64_t sum_floats = gemm_sums_in_c(gemm) || slices == 1 ? 0 : block->rows * work.stride;
  work.shared = belay_scratch_push(sizeof(float) * (size_t)(bands->shared_floats + sum_floats));
  if (!work.shared) return BELAY_OUT_OF_MEMORY;
  if (sum_floats) work.sums = work.shared + bands->shared_floats;
  if (gemm_sums_in_c(gemm)) {
    work.sums = belay_matrix_at(&gemm->c, block->row, block->column);
    work.stride = gemm->c.row_stride;
  }
  const belay_status status = run_plan(&work, board);
  belay_scratch_pop(work.shared);
  return status;
}
