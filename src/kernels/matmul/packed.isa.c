// The packed product of one block of C.
//
// The depth is cut into slices, and the columns into bands. For each pair, the panels of B are
// packed to stay in the second cache, and strips of GEMM_ROWS rows of A sweep over them from the
// first. So C is walked along its rows. A is packed once for each slice, and waits in the third
// cache.
//
// The tile takes a step of the depth at a time, which is four bytes whatever the type. So the
// buffers and the blocking are the same for all. The dot instruction for bfloat16 flushes
// denormals, so a strip that could meet one takes FMAs in the same order instead.
#include "base/arith.h"
#include "kernels/matmul/blocks.h"
#include "kernels/matmul/tile.h"

enum {
  MAX_STEPS = 320,
  // Of B: half of the smallest second cache that is common with this instruction set.
  PANEL_FLOATS = (VF32_LANES == 16 ? 128 : 64) * 1024,
  MAX_COLUMNS = 1024,
  MAX_ROWS = 1056,
  A_ROWS = 48,                // packed at a time: whole strips, and whole vectors to transpose
  A_STRIDE = MAX_STEPS + 16,  // a constant, so that one pointer reaches a whole strip
  STREAMED_ROWS = 18,
  STREAMED_FLOATS = 4096,
};

static const gemm_packing *const packing = &BELAY_ISA_NAME(belay_gemm_packing);

static const gemm_integer_packing *const integers = &BELAY_ISA_NAME(belay_gemm_integers);

static bool in_pairs(const belay_gemm *gemm) {
  return VECTOR_MAY_DOT_PAIRS && gemm->step == GEMM_PAIR;
}

// A few rows of integers are as fast as B can be read. Its panels then stay in the first cache, and
// are shaped to follow its memory: down the depth, or across the columns.
static bool streams_b(const belay_gemm *gemm) {
  return gemm_is_integer(gemm->step) && gemm->m <= STREAMED_ROWS;
}

static bool streams_down(const belay_gemm *gemm) {
  return (gemm->b.row_stride == 1) != (gemm->b.runs.width > 0);
}

static int64_t slice_steps(const belay_gemm *gemm) {
  const int64_t steps = gemm_steps_in(gemm->step, gemm->k);
  if (!streams_b(gemm)) return gemm_equal_part(steps, MAX_STEPS, 32);
  const int64_t depth = gemm->b.row_stride == 1 ? 64 : 32;
  return belay_min(steps, streams_down(gemm) ? STREAMED_FLOATS / BELAY_LINE_BYTES
                                             : gemm_steps_in(gemm->step, depth));
}

static int64_t band_limit(const belay_gemm *gemm) {
  const int64_t floats = streams_b(gemm) ? STREAMED_FLOATS : PANEL_FLOATS;
  const int64_t columns = floats / belay_max(slice_steps(gemm), 1);
  return belay_round_up(belay_min(columns, MAX_COLUMNS), GEMM_COLUMNS);
}

// Sums are kept in C if it can hold them, and is not still needed as the addend.
static bool sums_in_c(const belay_gemm *gemm) {
  return gemm->c.dtype == (gemm_is_integer(gemm->step) ? ACL_INT32 : ACL_FLOAT) &&
         gemm->c.column_stride == 1 &&
         !(gemm_has_addend(gemm) && gemm->addend.data == gemm->c.data);
}

static gemm_blocking blocking(const belay_gemm *gemm) {
  // A wider block packs A less often, but may need scratch memory for all its sums.
  // Integers are multiplied so fast that packing matters more.
  int64_t columns = sums_in_c(gemm) || gemm_is_integer(gemm->step) ? MAX_COLUMNS : MAX_COLUMNS / 2;
  if (streams_b(gemm)) columns = streams_down(gemm) ? 0 : 4 * MAX_COLUMNS;
  return (gemm_blocking){
      .max_rows = MAX_ROWS,
      .row_multiple = GEMM_ROWS,
      .max_columns = belay_max(columns, band_limit(gemm)),
      .column_multiple = GEMM_COLUMNS,
      .min_work = 1 << 18,
  };
}

// The rows of A that are needed next. The tiles prefetch them a few lines at a time, so that
// their trip from memory overlaps the arithmetic. It saves a third of the time spent packing.
typedef struct lookahead {
  const void *first;
  int64_t runs_left, run_bytes, stride_bytes;  // a run is dense
  int64_t run_offset, done_bytes;
  int64_t lines_per_tile;
} lookahead;

static lookahead look_at(const belay_matrix *a, belay_submatrix block, int64_t tiles) {
  enum { MAX_LINES_PER_TILE = 24 };  // about as many misses as a core can have in flight
  const bool by_rows = a->column_stride == 1;
  if (a->fill || a->runs.width || !(by_rows || a->row_stride == 1) || block.rows <= 0 ||
      block.columns == 0)
    return (lookahead){0};
  const int64_t size = gemm_type_size(a->dtype);
  lookahead ahead = {.first = belay_matrix_at(a, block.row, block.column),
                     .runs_left = by_rows ? block.rows : block.columns,
                     .run_bytes = (by_rows ? block.columns : block.rows) * size,
                     .stride_bytes = (by_rows ? a->row_stride : a->column_stride) * size};
  if (((uintptr_t)ahead.first | (uintptr_t)ahead.stride_bytes) % BELAY_LINE_BYTES)
    ahead.run_bytes += BELAY_LINE_BYTES;
  const int64_t lines = ahead.runs_left * belay_ceil_div(ahead.run_bytes, BELAY_LINE_BYTES);
  ahead.lines_per_tile = belay_min(belay_ceil_div(lines, tiles), MAX_LINES_PER_TILE);
  return ahead;
}

BELAY_INLINE void look_further(lookahead *ahead) {
  lookahead now = *ahead;
  for (int64_t i = 0; i < now.lines_per_tile && now.runs_left > 0; ++i) {
    belay_prefetch_far(now.first, now.run_offset + now.done_bytes);
    now.done_bytes += BELAY_LINE_BYTES;
    if (now.done_bytes < now.run_bytes) continue;
    now.done_bytes = 0;
    now.run_offset += now.stride_bytes;
    --now.runs_left;
  }
  *ahead = now;
}

// Sets sums = earlier + a * panels, over one strip.
typedef struct strip {
  const float *a;
  const float *panels;
  int64_t steps;
  int64_t columns;
  float *sums;
  int64_t stride;
  bool has_earlier;
  lookahead *ahead;
} strip;

BELAY_INLINE vf32 add_sums(gemm_step step, vf32 a, vf32 b) {
  return gemm_is_integer(step) ? (vf32)((vu32)a + (vu32)b) : a + b;
}

static void store_edge(gemm_step step, const strip *s, const float *tile, int64_t rows,
                       int64_t column) {
  for (int64_t i = 0; i < rows; ++i) {
    float *row = s->sums + i * s->stride;
    for (int64_t j = column; j < s->columns; j += VF32_LANES) {
      const int64_t count = belay_min(VF32_LANES, s->columns - j);
      vf32 x = vf32_load(tile + i * GEMM_COLUMNS + j - column);
      if (s->has_earlier) x = add_sums(step, x, vf32_load_as(ACL_FLOAT, row, j, count));
      vf32_store_as(ACL_FLOAT, row, j, count, x);
    }
  }
}

BELAY_INLINE void multiply_tile(gemm_step step, const strip *s, int rows, int vectors,
                                int64_t column) {
  float *sums = s->sums + column;
  const int64_t stride = s->stride;
  GEMM_UNROLLED(int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < vectors * VF32_LANES; j += BELAY_LINE_BYTES / 4)
      belay_prefetch(sums, 4 * (i * stride + j) + BELAY_LINE_BYTES - 1);
  }
  look_further(s->ahead);
  gemm_tile tile;
  gemm_tile_zero(&tile);
  if (step == GEMM_QUAD) {
    GEMM_UNROLLED(int64_t i = 0; i < rows; ++i) {
      GEMM_UNROLLED(int64_t v = 0; v < vectors; ++v) {
        tile.sums[i][v] = vf32_splat_pair(s->a + i * A_STRIDE + s->steps);
      }
    }
  }
  gemm_tile_multiply_as(step, &tile, rows, vectors, s->steps, s->a, A_STRIDE, 1,
                        s->panels + column * s->steps, GEMM_COLUMNS);
  if (column + vectors * VF32_LANES > s->columns) {
    float edge[GEMM_ROWS * GEMM_COLUMNS];
    gemm_tile_store(&tile, rows, vectors, edge, GEMM_COLUMNS);
    store_edge(step, s, edge, rows, column);
    return;
  }
  // Each slice is summed from zero, which keeps the rounding error of a long sum small.
  if (s->has_earlier) {
    GEMM_UNROLLED(int64_t i = 0; i < rows; ++i) {
      GEMM_UNROLLED(int64_t v = 0; v < vectors; ++v) {
        tile.sums[i][v] =
            add_sums(step, tile.sums[i][v], vf32_load(sums + i * stride + v * VF32_LANES));
      }
    }
  }
  gemm_tile_store(&tile, rows, vectors, sums, stride);
}

BELAY_INLINE void sweep(int rows, gemm_step step, const strip *s) {
  int64_t column = 0;
  for (; s->columns - column > GEMM_COLUMNS / 2; column += GEMM_COLUMNS)
    multiply_tile(step, s, rows, GEMM_VECTORS, column);
  if (column < s->columns) multiply_tile(step, s, rows, GEMM_VECTORS / 2, column);
}

__attribute__((noinline)) static void multiply_floats(const strip *s, int64_t rows) {
  GEMM_FOR_ROWS(rows, sweep, GEMM_FLOAT, s);
}
__attribute__((noinline)) static void multiply_pairs(const strip *s, int64_t rows) {
  GEMM_FOR_ROWS(rows, sweep, GEMM_PAIR, s);
}
__attribute__((noinline)) static void multiply_quads(const strip *s, int64_t rows) {
  GEMM_FOR_ROWS(rows, sweep, GEMM_QUAD, s);
}
__attribute__((noinline)) static void multiply_words(const strip *s, int64_t rows) {
  GEMM_FOR_ROWS(rows, sweep, GEMM_WORDS, s);
}
// Rare, so it takes a row at a time.
__attribute__((noinline)) static void multiply_tiny_pairs(const strip *s, int64_t rows) {
  strip row = *s;
  for (; rows > 0; --rows, row.a += A_STRIDE, row.sums += row.stride)
    sweep(1, GEMM_TINY_PAIR, &row);
}

// What the threads of one block share. A round is one band of one slice, and a unit is A_ROWS of
// its rows.
typedef struct plan {
  const belay_gemm *gemm;
  belay_submatrix of_c;
  int64_t depth, band_width;  // of all but the last
  int64_t bands, rounds, units;
  float *a;     // for the later bands of a slice; null if there are none
  float *sums;  // null if there is one slice, and a strip's sums are finished at once
  int64_t stride;
} plan;

// One thread's round, and the memory that is its own.
typedef struct band {
  int64_t round;
  belay_submatrix of_c;
  int64_t p, depth;
  bool packs_a;  // the first band of a slice does, just ahead of each unit
  float *panels;
  int32_t least_exponent;  // in those, if they hold pairs
  float *a, *sums;         // for a unit and for a strip, where the plan has none
} band;

static bool band_push(const plan *work, band *out_band) {
  const int64_t panel_floats =
      gemm_steps_in(work->gemm->step, work->depth) * belay_round_up(work->band_width, GEMM_COLUMNS);
  const int64_t a_floats = work->a ? 0 : A_ROWS * A_STRIDE;
  const int64_t sum_floats = work->sums ? 0 : GEMM_ROWS * work->stride;
  float *panels =
      belay_scratch_push(sizeof(float) * (size_t)(panel_floats + a_floats + sum_floats));
  if (!panels) return false;
  *out_band = (band){.round = -1,
                     .of_c = work->of_c,
                     .panels = panels,
                     .a = panels + panel_floats,
                     .sums = panels + panel_floats + a_floats};
  return true;
}

static void band_start(const plan *work, int64_t round, band *b) {
  const belay_gemm *gemm = work->gemm;
  const int64_t skipped = round % work->bands * work->band_width;
  b->round = round;
  b->of_c.column = work->of_c.column + skipped;
  b->of_c.columns = belay_min(work->band_width, work->of_c.columns - skipped);
  b->p = round / work->bands * work->depth;
  b->depth = belay_min(work->depth, gemm->k - b->p);
  b->packs_a = skipped == 0;
  const belay_submatrix of_b = {b->p, b->depth, b->of_c.column, b->of_c.columns};
  if (gemm_is_integer(gemm->step))
    integers->panels(gemm->step, &gemm->b, &of_b, b->panels);
  else
    (in_pairs(gemm) ? packing->paired_panels : packing->panels)(&gemm->b, &of_b, b->panels);
  if (!in_pairs(gemm)) return;
  const int64_t count =
      gemm_steps_in(gemm->step, b->depth) * belay_round_up(b->of_c.columns, GEMM_COLUMNS);
  b->least_exponent = pairs_least_exponent(b->panels, count, GEMM_ANY_EXPONENT);
}

// A strip of pairs keeps its least exponent after the end of its first row, for the later bands.
static bool stays_normal(const band *b, float *a, int64_t rows, int64_t steps) {
  if (b->packs_a) {
    int32_t least = GEMM_ANY_EXPONENT;
    for (int64_t i = 0; i < rows; ++i) least = pairs_least_exponent(a + i * A_STRIDE, steps, least);
    a[MAX_STEPS] = (float)least;
  }
  return pairs_stay_normal((int32_t)a[MAX_STEPS], b->least_exponent);
}

// Readies the rows of A from `i` on, and gives those to prefetch while they are used.
static lookahead ready_a(const belay_gemm *gemm, const band *b, int64_t i, float *to) {
  const int64_t rows = belay_min(A_ROWS, b->of_c.rows - i);
  const int64_t next_rows = belay_min(A_ROWS, b->of_c.rows - i - rows);
  const int64_t tiles =
      belay_ceil_div(b->of_c.columns, GEMM_COLUMNS) * belay_ceil_div(rows, GEMM_ROWS);
  if (!b->packs_a) {
    // Only a strip ahead, since it is read straight from there.
    const int64_t later = belay_min(rows, b->of_c.rows - i - GEMM_ROWS);
    return look_at(&(belay_matrix){.data = to, ACL_FLOAT, A_STRIDE, 1},
                   (belay_submatrix){GEMM_ROWS, later, 0, gemm_steps_in(gemm->step, b->depth)},
                   tiles);
  }
  const int64_t row = b->of_c.row + i;
  const belay_submatrix of_a = {row, rows, b->p, b->depth};
  if (gemm_is_integer(gemm->step))
    integers->rows(gemm->step, &gemm->a, &of_a, to, A_STRIDE);
  else
    (in_pairs(gemm) ? packing->paired_rows : packing->rows)(&gemm->a, &of_a, to, A_STRIDE);
  return look_at(&gemm->a, (belay_submatrix){row + rows, next_rows, b->p, b->depth}, tiles);
}

static void multiply_unit(const plan *work, int64_t number, band *b) {
  const belay_gemm *gemm = work->gemm;
  if (number / work->units != b->round) band_start(work, number / work->units, b);
  const belay_submatrix *c = &b->of_c;
  const int64_t first = number % work->units * A_ROWS;
  float *a = work->a ? work->a + first * A_STRIDE : b->a;
  lookahead ahead = ready_a(gemm, b, first, a);
  strip s = {.panels = b->panels,
             .steps = gemm_steps_in(gemm->step, b->depth),
             .columns = c->columns,
             .stride = work->stride,
             .has_earlier = b->p > 0,
             .ahead = &ahead};
  for (int64_t i = first; i < belay_min(first + A_ROWS, c->rows); i += GEMM_ROWS) {
    const belay_submatrix part = {c->row + i, belay_min(GEMM_ROWS, c->rows - i), c->column,
                                  c->columns};
    float *rows = a + (i - first) * A_STRIDE;
    s.a = rows;
    s.sums = work->sums ? work->sums + i * work->stride + (c->column - work->of_c.column) : b->sums;
    if (gemm_is_integer(gemm->step))
      (gemm->step == GEMM_QUAD ? multiply_quads : multiply_words)(&s, part.rows);
    else if (!in_pairs(gemm))
      multiply_floats(&s, part.rows);
    else if (stays_normal(b, rows, part.rows, s.steps))
      multiply_pairs(&s, part.rows);
    else
      multiply_tiny_pairs(&s, part.rows);
    if (b->p + b->depth < gemm->k) continue;
    (gemm_is_integer(gemm->step) ? integers->finish : packing->finish)(gemm, &part, s.sums,
                                                                       s.stride);
  }
}

static void take_units(gemm_post *post, band *b) {
  for (int64_t number; (number = belay_gemm_take(post)) >= 0; belay_gemm_done(post, number))
    multiply_unit(post->work, number, b);
}

// With no memory to be had, the owner simply gets no help.
static void help(gemm_post *post) {
  band b;
  if (!band_push(post->work, &b)) return;
  take_units(post, &b);
  belay_scratch_pop(b.panels);
}

static belay_status run_plan(const plan *work, gemm_board *board) {
  _Static_assert(MAX_ROWS <= GEMM_MAX_UNITS * A_ROWS, "a post has room for every unit");
  band b;
  if (!band_push(work, &b)) return BELAY_OUT_OF_MEMORY;
  gemm_post *post = board ? belay_gemm_post(board, work, work->rounds, work->units) : NULL;
  if (post) {
    take_units(post, &b);
    belay_gemm_withdraw(post);
  } else {
    for (int64_t i = 0; i < work->rounds * work->units; ++i) multiply_unit(work, i, &b);
  }
  belay_scratch_pop(b.panels);
  return BELAY_OK;
}

static belay_status run(const belay_gemm *gemm, const belay_submatrix *block, gemm_board *board) {
  const bool in_c = sums_in_c(gemm);
  plan work = {.gemm = gemm,
               .of_c = *block,
               .depth = belay_max(1, slice_steps(gemm) * gemm_step_depth(gemm->step)),
               .band_width = gemm_equal_part(block->columns, band_limit(gemm), GEMM_COLUMNS),
               .units = belay_ceil_div(block->rows, A_ROWS),
               .stride = in_c ? gemm->c.row_stride : belay_round_up(block->columns, GEMM_COLUMNS)};
  const int64_t slices = belay_max(1, belay_ceil_div(gemm->k, work.depth));
  work.bands = belay_ceil_div(block->columns, work.band_width);
  work.rounds = slices * work.bands;
  const int64_t a_floats = work.bands > 1 ? block->rows * A_STRIDE : 0;
  const int64_t sum_floats = in_c || slices == 1 ? 0 : block->rows * work.stride;
  float *shared = belay_scratch_push(sizeof(float) * (size_t)(a_floats + sum_floats));
  if (!shared) return BELAY_OUT_OF_MEMORY;
  if (a_floats) work.a = shared;
  if (sum_floats) work.sums = shared + a_floats;
  if (in_c) work.sums = belay_matrix_at(&gemm->c, block->row, block->column);
  const belay_status status = run_plan(&work, board);
  belay_scratch_pop(shared);
  return status;
}

const gemm_method BELAY_ISA_NAME(belay_gemm_packed) = {blocking, run, help};
