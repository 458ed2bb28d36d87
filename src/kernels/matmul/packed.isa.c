// The packed product of one block of C.
//
// Strips of GEMM_ROWS rows of A sweep over the panels of bands.h from the first cache. So C is
// walked along its rows. A is packed once for each slice, and waits in the third cache.
//
// The tile takes a step of the depth at a time, which is four bytes whatever the type. So the
// buffers and the blocking are the same for all. The dot instruction for bfloat16 flushes
// denormals, so a strip that could meet one takes FMAs in the same order instead.
#include "base/arith.h"
#include "kernels/matmul/bands.h"
#include "kernels/matmul/tile.h"

enum {
  MAX_STEPS = GEMM_MAX_SLICE_STEPS,
  A_STRIDE = MAX_STEPS + 16,  // a constant, so that one pointer reaches a whole strip
  UNIT_FLOATS = GEMM_UNIT_ROWS * A_STRIDE,
  STREAMED_ROWS = 18,
  STREAMED_FLOATS = 4096,
};

static const gemm_packing *const packing = &BELAY_ISA_NAME(belay_gemm_packing);

static const gemm_integer_packing *const integers = &BELAY_ISA_NAME(belay_gemm_integers);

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
  if (!streams_b(gemm)) return gemm_slice_steps(steps);
  const int64_t depth = gemm->b.row_stride == 1 ? 64 : 32;
  return belay_min(steps, streams_down(gemm) ? STREAMED_FLOATS / BELAY_LINE_BYTES
                                             : gemm_steps_in(gemm->step, depth));
}

static int64_t band_limit(const belay_gemm *gemm) {
  const int64_t floats = streams_b(gemm) ? STREAMED_FLOATS : GEMM_PANEL_FLOATS;
  const int64_t columns = floats / belay_max(slice_steps(gemm), 1);
  return belay_round_up(belay_min(columns, GEMM_BANDED_COLUMNS), GEMM_COLUMNS);
}

static gemm_blocking blocking(const belay_gemm *gemm) {
  // A wider block packs A less often, but may need scratch memory for all its sums.
  // Integers are multiplied so fast that packing matters more.
  int64_t columns = gemm_sums_in_c(gemm) || gemm_is_integer(gemm->step) ? GEMM_BANDED_COLUMNS
                                                                        : GEMM_BANDED_COLUMNS / 2;
  if (streams_b(gemm)) columns = streams_down(gemm) ? 0 : 4 * GEMM_BANDED_COLUMNS;
  return (gemm_blocking){
      .max_rows = GEMM_BANDED_ROWS,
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

static int64_t panel_floats(gemm_step step, int64_t depth, int64_t columns) {
  return gemm_steps_in(step, depth) * belay_round_up(columns, GEMM_COLUMNS);
}

// A thread's memory has a unit of A, and then the panels.
static float *panels_of(const gemm_band *b) { return b->own + UNIT_FLOATS; }

static void pack_band(gemm_band *b) {
  const belay_gemm *gemm = b->gemm;
  const belay_submatrix of_b = {b->p, b->depth, b->of_c.column, b->of_c.columns};
  if (gemm_is_integer(gemm->step))
    integers->panels(gemm->step, &gemm->b, &of_b, panels_of(b));
  else
    (gemm_in_pairs(gemm) ? packing->paired_panels : packing->panels)(&gemm->b, &of_b, panels_of(b));
  if (!gemm_in_pairs(gemm)) return;
  const int64_t count = panel_floats(gemm->step, b->depth, b->of_c.columns);
  b->least_exponent = pairs_least_exponent(panels_of(b), count, GEMM_ANY_EXPONENT);
}

// A strip of pairs keeps its least exponent after the end of its first row, for the later bands.
static bool stays_normal(const gemm_band *b, float *a, int64_t rows, int64_t steps) {
  if (b->is_first) {
    int32_t least = GEMM_ANY_EXPONENT;
    for (int64_t i = 0; i < rows; ++i) least = pairs_least_exponent(a + i * A_STRIDE, steps, least);
    a[MAX_STEPS] = (float)least;
  }
  return pairs_stay_normal((int32_t)a[MAX_STEPS], b->least_exponent);
}

// Readies the rows of A from `i` on, and gives those to prefetch while they are used.
static lookahead ready_a(const belay_gemm *gemm, const gemm_band *b, int64_t i, float *to) {
  const int64_t rows = belay_min(GEMM_UNIT_ROWS, b->of_c.rows - i);
  const int64_t next_rows = belay_min(GEMM_UNIT_ROWS, b->of_c.rows - i - rows);
  const int64_t tiles =
      belay_ceil_div(b->of_c.columns, GEMM_COLUMNS) * belay_ceil_div(rows, GEMM_ROWS);
  if (!b->is_first) {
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
    (gemm_in_pairs(gemm) ? packing->paired_rows : packing->rows)(&gemm->a, &of_a, to, A_STRIDE);
  return look_at(&gemm->a, (belay_submatrix){row + rows, next_rows, b->p, b->depth}, tiles);
}

static void multiply_unit(const gemm_band *b, const gemm_unit *unit) {
  const belay_gemm *gemm = b->gemm;
  const belay_submatrix *c = &b->of_c;
  float *a = b->shared ? b->shared + unit->row * A_STRIDE : b->own;
  lookahead ahead = ready_a(gemm, b, unit->row, a);
  strip s = {.panels = panels_of(b),
             .steps = gemm_steps_in(gemm->step, b->depth),
             .columns = c->columns,
             .stride = unit->stride,
             .has_earlier = b->p > 0,
             .ahead = &ahead};
  for (int64_t i = 0; i < unit->rows; i += GEMM_ROWS) {
    const belay_submatrix part = {c->row + unit->row + i, belay_min(GEMM_ROWS, unit->rows - i),
                                  c->column, c->columns};
    s.a = a + i * A_STRIDE;
    s.sums = unit->sums + i * unit->stride;
    if (gemm_is_integer(gemm->step))
      (gemm->step == GEMM_QUAD ? multiply_quads : multiply_words)(&s, part.rows);
    else if (!gemm_in_pairs(gemm))
      multiply_floats(&s, part.rows);
    else if (stays_normal(b, a + i * A_STRIDE, part.rows, s.steps))
      multiply_pairs(&s, part.rows);
    else
      multiply_tiny_pairs(&s, part.rows);
    if (b->p + b->depth < gemm->k) continue;
    (gemm_is_integer(gemm->step) ? integers->finish : packing->finish)(gemm, &part, s.sums,
                                                                       s.stride);
  }
}

// The first band of a slice packs A, just ahead of each unit, and keeps it if there are others.
static belay_status run(const belay_gemm *gemm, const belay_submatrix *block, gemm_board *board) {
  const int64_t depth = belay_max(1, slice_steps(gemm) * gemm_step_depth(gemm->step));
  const int64_t width = gemm_equal_part(block->columns, band_limit(gemm), GEMM_COLUMNS);
  const gemm_bands bands = {.depth = depth,
                            .width = width,
                            .own_floats = UNIT_FLOATS + panel_floats(gemm->step, depth, width),
                            .shared_floats = width < block->columns ? block->rows * A_STRIDE : 0,
                            .pack = pack_band,
                            .multiply = multiply_unit};
  return belay_gemm_run_bands(gemm, block, &bands, board);
}

const gemm_method BELAY_ISA_NAME(belay_gemm_packed) = {blocking, run, belay_gemm_help_bands};
