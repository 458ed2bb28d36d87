// The product of one block of C, for an A with dense rows, which is read where it lies.
//
// Strips of GEMM_ROWS rows of A sweep over the panels of bands.h. A strip is taken a leg of the
// depth at a time, and meanwhile the next leg is prefetched at an even pace. So memory and
// arithmetic are both busy all the time, and A may be weights that no cache holds. A leg is copied,
// into the first cache, only to be widened, filled or padded.
//
// A lane has the even steps of a column or its odd ones, and the two are added at the end of a leg.
// So a vector has half as many columns as lanes, and a narrow B wastes few of them.
#include "kernels/matmul/bands.h"
#include "kernels/matmul/tile.h"
#include "kernels/vector/neighbours.h"

enum {
  MAX_LEG_STEPS = 640,
  STAGE_STRIDE = MAX_LEG_STEPS + 16,
  STAGE_FLOATS = 4096,  // a leg of a strip, or a piece of B on its way to the panels
  LINE_STEPS = BELAY_LINE_BYTES / 4,
  LEAD_STEPS = 2 * LINE_STEPS,
  VECTOR_COLUMNS = VF32_LANES / 2,
  TILE_COLUMNS = GEMM_VECTORS * VECTOR_COLUMNS,
};
_Static_assert(GEMM_ROWS *STAGE_STRIDE <= STAGE_FLOATS, "the stage holds a leg");

static const gemm_packing *const packing = &BELAY_ISA_NAME(belay_gemm_packing);

static int64_t leg_steps(const belay_gemm *gemm) {
  return belay_round_up(gemm_equal_part(gemm_steps_in(gemm->step, gemm->k), MAX_LEG_STEPS, 32), 2);
}

// As many legs as the panels have room for, so that the rows of A are long streams.
static int64_t slice_steps(const belay_gemm *gemm) {
  const int64_t leg = leg_steps(gemm);
  const int64_t legs = GEMM_PANEL_FLOATS / belay_round_up(gemm->n, VECTOR_COLUMNS) / leg;
  return leg * gemm_equal_part(belay_ceil_div(gemm_steps_in(gemm->step, gemm->k), leg),
                               belay_max(legs, 1), 1);
}

static gemm_blocking blocking(const belay_gemm *gemm) {
  return (gemm_blocking){
      .max_rows = GEMM_BANDED_ROWS,
      .row_multiple = GEMM_ROWS,
      .max_columns = GEMM_BANDED_COLUMNS / (gemm_sums_in_c(gemm) ? 1 : 2),
      .column_multiple = TILE_COLUMNS,
      .min_work = 1 << 18,
  };
}

// ---- The panels
//
// Each has TILE_COLUMNS columns, or for the last the fewest whole vectors. It holds the vectors of
// two steps, then those of the next two, and so on. Zeros fill it out.

static int64_t panel_steps(const gemm_band *b) {
  return belay_round_up(gemm_steps_in(b->gemm->step, b->depth), 2);
}

static int64_t vectors_from(const gemm_band *b, int64_t column) {
  return belay_min(belay_ceil_div(b->of_c.columns - column, VECTOR_COLUMNS), GEMM_VECTORS);
}

static float *panel_at(const gemm_band *b, int64_t column, int64_t step) {
  return b->own + STAGE_FLOATS + column * panel_steps(b) +
         step * VECTOR_COLUMNS * vectors_from(b, column);
}

// The stage has `steps` of `columns`, in the panels of pack.h.
static void zip_stage(const gemm_band *b, int64_t step, int64_t steps, int64_t column,
                      int64_t columns) {
  for (int64_t j = 0; j < columns; j += TILE_COLUMNS) {
    const float *from = b->own + j / GEMM_COLUMNS * steps * GEMM_COLUMNS + j % GEMM_COLUMNS;
    const int64_t vectors = vectors_from(b, column + j);
    vf32 *to = (vf32 *)panel_at(b, column + j, step);
    for (int64_t p = 0; p < steps; p += 2, from += 2 * GEMM_COLUMNS, to += vectors) {
      for (int64_t v = 0; v < vectors; v += 2) {
        const float *even = from + v * VECTOR_COLUMNS;
        vf32 zipped[2];
        vf32_zip(vf32_load(even), p + 1 < steps ? vf32_load(even + GEMM_COLUMNS) : vf32_zero(),
                 zipped);
        to[v] = zipped[0];
        if (v + 1 < vectors) to[v + 1] = zipped[1];
      }
    }
  }
}

// The pieces are long in the direction of B's memory.
static void pack_band(gemm_band *b) {
  const belay_gemm *gemm = b->gemm;
  const int64_t step_depth = gemm_step_depth(gemm->step);
  const bool goes_down = gemm_reads_columns(&gemm->b, gemm->n) != (gemm->b.runs.width > 0);
  const int64_t width = goes_down ? GEMM_COLUMNS : STAGE_FLOATS / LINE_STEPS;
  const int64_t depth = STAGE_FLOATS / width * step_depth;
  for (int64_t j = 0; j < b->of_c.columns; j += width) {
    for (int64_t p = 0; p < b->depth; p += depth) {
      const belay_submatrix piece = {b->p + p, belay_min(depth, b->depth - p), b->of_c.column + j,
                                     belay_min(width, b->of_c.columns - j)};
      (gemm_in_pairs(gemm) ? packing->paired_panels : packing->panels)(&gemm->b, &piece, b->own);
      zip_stage(b, p / step_depth, gemm_steps_in(gemm->step, piece.rows), j, piece.columns);
    }
  }
  if (!gemm_in_pairs(gemm)) return;
  const int64_t count = panel_steps(b) * belay_round_up(b->of_c.columns, VECTOR_COLUMNS);
  b->least_exponent = pairs_least_exponent(panel_at(b, 0, 0), count, GEMM_ANY_EXPONENT);
}

// ---- The tile

// A leg of a strip, and the panel that it meets.
typedef struct leg {
  const char *a[GEMM_ROWS];  // those past `rows` repeat the last
  int64_t rows, steps;       // which are even
  const float *panel;
  int64_t vectors, columns;
  float *sums;
  int64_t stride;
  bool has_earlier;
  uintptr_t ahead;  // in the first row of the next leg
  int64_t a_stride_bytes, pace_bytes;
  // The first tile widens the steps from LEAD_STEPS to `widened_steps`, just ahead of their use.
  aclDataType dtype;
  const char *narrow;
  int64_t widened_steps;
  float *stage;
} leg;

// The packing's prefetches would only wait for memory here.
BELAY_INLINE void widen(aclDataType dtype, const leg *s, int64_t rows, int64_t p, int64_t count) {
  const char *from = s->narrow;
  const int64_t stride_bytes = s->a_stride_bytes;
  float *to = s->stage + p;
  GEMM_UNROLLED(int64_t i = 0; i < rows; ++i, from += stride_bytes) {
    vf32_store(to + i * STAGE_STRIDE, vf32_load_as(dtype, from, p, count));
  }
}

BELAY_INLINE void widen_line(const leg *s, int64_t p) {
  GEMM_UNROLLED(int64_t v = 0; v < LINE_STEPS; v += VF32_LANES) {
    if (s->dtype == ACL_FLOAT16)
      widen(ACL_FLOAT16, s, GEMM_ROWS, p + v, VF32_LANES);
    else
      widen(ACL_BF16, s, GEMM_ROWS, p + v, VF32_LANES);
  }
}

BELAY_INLINE void add_steps(gemm_step step, int rows, int vectors, const leg *s, int64_t p,
                            gemm_tile *tile) {
  vf32 b[GEMM_VECTORS];
  GEMM_UNROLLED(int64_t v = 0; v < vectors; ++v) {
    b[v] = vf32_load(s->panel + p * vectors * VECTOR_COLUMNS + v * VF32_LANES);
  }
  GEMM_UNROLLED(int i = 0; i < rows; ++i) {
    const vf32 a = vf32_splat_two(s->a[i] + 4 * p);
    GEMM_UNROLLED(int v = 0; v < vectors; ++v) {
      tile->sums[i][v] = gemm_multiply_add(step, a, b[v], tile->sums[i][v]);
    }
  }
}

// Each leg is summed from zero, which keeps the rounding error of a long sum small.
BELAY_INLINE void store_sums(int rows, int vectors, const leg *s, const gemm_tile *tile,
                             int64_t columns) {
  GEMM_UNROLLED(int64_t i = 0; i < rows; ++i) {
    if (i == rows - 1 && i == s->rows) break;
    float *row = s->sums + i * s->stride;
    GEMM_UNROLLED(int64_t v = 0; v < vectors; v += 2) {
      const int64_t j = v * VECTOR_COLUMNS;
      const int64_t count = v + 2 < vectors ? VF32_LANES : columns - j;
      vf32 x = vf32_add_twos(tile->sums[i][v], tile->sums[i][v + 1]);
      if (s->has_earlier) x += vf32_load_as(ACL_FLOAT, row, j, count);
      vf32_store_as(ACL_FLOAT, row, j, count, x);
    }
  }
}

BELAY_INLINE void multiply_tile(gemm_step step, int rows, int vectors, const leg *s) {
  GEMM_UNROLLED(int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < vectors * VECTOR_COLUMNS; j += LINE_STEPS)
      belay_prefetch(s->sums, 4 * (i * s->stride + j) + BELAY_LINE_BYTES - 1);
  }
  gemm_tile tile;
  gemm_tile_zero(&tile);
  int64_t p = 0;
  for (uintptr_t ahead = s->ahead; p + LINE_STEPS <= s->steps; ahead += (uintptr_t)s->pace_bytes) {
    GEMM_UNROLLED(int64_t i = 0; i < GEMM_ROWS; ++i) {
      belay_prefetch((const void *)ahead, i * s->a_stride_bytes);
    }
    if (step == GEMM_FLOAT && rows == GEMM_ROWS && p + LEAD_STEPS < s->widened_steps)
      widen_line(s, p + LEAD_STEPS);
#pragma GCC unroll 2
    for (int i = 0; i < LINE_STEPS / 2; ++i, p += 2) add_steps(step, rows, vectors, s, p, &tile);
  }
  for (; p < s->steps; p += 2) add_steps(step, rows, vectors, s, p, &tile);
  store_sums(rows, vectors, s, &tile, s->columns);
}

BELAY_INLINE void multiply_rows(gemm_step step, int rows, const leg *s) {
  if (s->vectors == GEMM_VECTORS)
    multiply_tile(step, rows, GEMM_VECTORS, s);
  else if (s->vectors == 1)
    multiply_tile(step, rows, 1, s);
  else if (GEMM_VECTORS > 2 && s->vectors == 2)
    multiply_tile(step, rows, 2, s);
  else
    multiply_tile(step, rows, GEMM_VECTORS - 1, s);
}

BELAY_INLINE void multiply_panel(gemm_step step, const leg *s) {
  if (s->rows > 4)
    multiply_rows(step, 6, s);
  else if (s->rows > 2)
    multiply_rows(step, 4, s);
  else
    multiply_rows(step, 2, s);
}

__attribute__((noinline)) static void multiply_floats(const leg *s) {
  multiply_panel(GEMM_FLOAT, s);
}
__attribute__((noinline)) static void multiply_pairs(const leg *s) { multiply_panel(GEMM_PAIR, s); }

// Rare, so it takes two rows at a time.
__attribute__((noinline)) static void multiply_tiny_pairs(const leg *s) {
  leg part = *s;
  for (int64_t i = 0; i < s->rows; i += 2, part.sums += 2 * s->stride) {
    part.a[0] = s->a[i];
    part.a[1] = s->a[i + 1];
    part.rows = belay_min(s->rows - i, 2);
    multiply_rows(GEMM_TINY_PAIR, 2, &part);
  }
}

// ---- The strips

BELAY_INLINE void widen_rest(aclDataType dtype, leg *s, int64_t depth) {
  const bool in_tile = dtype != ACL_FLOAT && s->rows == GEMM_ROWS && depth > LEAD_STEPS;
  s->widened_steps = in_tile ? depth / LINE_STEPS * LINE_STEPS : 0;
  for (int64_t p = 0; p < depth; p += VF32_LANES) {
    if (in_tile && p == LEAD_STEPS) p = s->widened_steps;
    if (p + VF32_LANES <= depth)
      widen(dtype, s, s->rows, p, VF32_LANES);
    else if (p < depth)
      widen(dtype, s, s->rows, p, depth - p);
  }
}

static void find_rows(const gemm_band *b, const belay_submatrix *of_a, leg *s) {
  const belay_matrix *a = &b->gemm->a;
  const bool in_pairs = gemm_in_pairs(b->gemm);
  const int64_t depth = of_a->columns, size = gemm_type_size(a->dtype);
  const char *first = a->fill ? NULL : belay_matrix_at(a, of_a->row, of_a->column);
  int64_t stride_bytes = a->row_stride * size;
  s->steps = belay_round_up(gemm_steps_in(b->gemm->step, depth), 2);
  if (a->fill || (a->dtype != ACL_FLOAT && !in_pairs) || depth * size != 4 * s->steps) {
    for (int64_t i = 0; i < s->rows; ++i) memset(b->own + i * STAGE_STRIDE + s->steps - 2, 0, 8);
    if (a->fill) {
      a->fill(a->context, of_a, b->own, STAGE_STRIDE);
    } else if (in_pairs) {
      for (int64_t i = 0; i < s->rows; ++i)
        memcpy(b->own + i * STAGE_STRIDE, first + i * stride_bytes, (size_t)(depth * size));
    } else {
      s->narrow = first;
      GEMM_FOR_TYPE(a->dtype, widen_rest, s, depth);
    }
    first = (const char *)b->own;
    stride_bytes = 4 * STAGE_STRIDE;
  }
  for (int64_t i = 0; i < GEMM_ROWS; ++i)
    s->a[i] = first + belay_min(i, s->rows - 1) * stride_bytes;
}

// Spreads the prefetches of the next leg over the tiles of this one.
static void look_ahead(const gemm_band *b, const belay_submatrix *of_a, leg *s) {
  const belay_matrix *a = &b->gemm->a;
  s->ahead = (uintptr_t)s->a[0];
  if (a->fill) return;
  const int64_t size = gemm_type_size(a->dtype);
  const bool ends_strip = of_a->column + of_a->columns == b->p + b->depth;
  s->ahead = (uintptr_t)belay_matrix_at(a, of_a->row, ends_strip ? b->p : of_a->column) +
             (uintptr_t)(ends_strip ? GEMM_ROWS * s->a_stride_bytes : of_a->columns * size);
}

static bool stays_normal(const gemm_band *b, const leg *s) {
  int32_t least = GEMM_ANY_EXPONENT;
  for (int64_t i = 0; i < s->rows; ++i) least = pairs_least_exponent(s->a[i], s->steps, least);
  return pairs_stay_normal(least, b->least_exponent);
}

static void multiply_leg(const gemm_band *b, const belay_submatrix *of_a, leg *s, float *sums) {
  find_rows(b, of_a, s);
  look_ahead(b, of_a, s);
  void (*multiply)(const leg *) = !gemm_in_pairs(b->gemm) ? multiply_floats
                                  : stays_normal(b, s)    ? multiply_pairs
                                                          : multiply_tiny_pairs;
  const int64_t step = gemm_steps_in(b->gemm->step, of_a->column - b->p);
  s->has_earlier = of_a->column > 0;
  for (int64_t j = 0; j < b->of_c.columns; j += TILE_COLUMNS) {
    s->panel = panel_at(b, j, step);
    s->vectors = vectors_from(b, j);
    s->columns = belay_min(b->of_c.columns - j, TILE_COLUMNS);
    s->sums = sums + j;
    multiply(s);
    s->widened_steps = 0;
    s->ahead += (uintptr_t)(s->steps / LINE_STEPS * s->pace_bytes);
  }
}

static void multiply_unit(const gemm_band *b, const gemm_unit *unit) {
  const belay_gemm *gemm = b->gemm;
  const int64_t depth = leg_steps(gemm) * gemm_step_depth(gemm->step);
  const int64_t end = b->p + b->depth;
  const belay_submatrix of_c = {b->of_c.row + unit->row, unit->rows, b->of_c.column,
                                b->of_c.columns};
  leg s = {.stride = unit->stride, .dtype = gemm->a.dtype, .stage = b->own};
  if (!gemm->a.fill) {
    s.a_stride_bytes = gemm->a.row_stride * gemm_type_size(s.dtype);
    const int64_t bytes = LINE_STEPS * gemm_step_depth(gemm->step) * gemm_type_size(gemm->a.dtype);
    s.pace_bytes = belay_ceil_div(bytes, belay_ceil_div(of_c.columns, TILE_COLUMNS));
  }
  for (int64_t i = 0; i < unit->rows; i += GEMM_ROWS) {
    s.rows = belay_min(GEMM_ROWS, unit->rows - i);
    for (int64_t p = b->p; p < end; p += depth) {
      multiply_leg(b, &(belay_submatrix){of_c.row + i, s.rows, p, belay_min(depth, end - p)}, &s,
                   unit->sums + i * unit->stride);
    }
  }
  if (end == gemm->k) packing->finish(gemm, &of_c, unit->sums, unit->stride);
}

static belay_status run(const belay_gemm *gemm, const belay_submatrix *block, gemm_board *board) {
  const int64_t steps = slice_steps(gemm);
  const int64_t widest = belay_round_up(GEMM_PANEL_FLOATS / steps, TILE_COLUMNS);
  const int64_t width = gemm_equal_part(block->columns, widest, TILE_COLUMNS);
  const gemm_bands bands = {.depth = steps * gemm_step_depth(gemm->step),
                            .width = width,
                            .own_floats = STAGE_FLOATS + steps * belay_round_up(width, LINE_STEPS),
                            .pack = pack_band,
                            .multiply = multiply_unit};
  return belay_gemm_run_bands(gemm, block, &bands, board);
}

const gemm_method BELAY_ISA_NAME(belay_gemm_direct) = {blocking, run, belay_gemm_help_bands};
