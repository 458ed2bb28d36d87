// A few rows times a tiled matrix, which is read once, in the order of its memory.
#include "base/arith.h"
#include "kernels/matmul/blocks.h"
#include "kernels/matmul/thin.h"
#include "kernels/matmul/tile.h"

enum {
  ROWS = VF32_REGISTERS == 32 ? 4 : 3,  // of x, at a time
  ABREAST = 4,                          // vectors of B that meet them at a time
  AHEAD_BYTES = 3072,  // in a stream, as measured on Zen 5. Several rows take a third of it
};

// Whether passes are unrolled. Portable vectors gain nothing from that.
#if defined(VECTOR_AVX512) || defined(VECTOR_AVX2) || defined(VECTOR_NEON)
#define UNROLLS true
#else
#define UNROLLS false
#endif

// A block of a tiled matrix, of a float type or int8.
typedef struct tiles {
  const char *data;  // of the whole matrix
  belay_tile_runs runs;
  belay_submatrix block;
  vf32 *partial;  // room for THIN_PARTIAL_SUMS
} tiles;

BELAY_INLINE int64_t size_of(aclDataType dtype) {
  return dtype == ACL_INT8 ? 1 : gemm_type_size(dtype);
}

BELAY_INLINE vf32 load(aclDataType dtype, const char *from) {
  return dtype == ACL_INT8 ? vf32_from_i32(vi32_load_i8(from))
                           : vf32_load_as(dtype, from, 0, VF32_LANES);
}

// Element `along` of the dimension that is cut, in line `line`.
BELAY_INLINE const char *element(aclDataType dtype, const tiles *b, int64_t along, int64_t line) {
  return b->data + (belay_tile_runs_offset(b->runs, along) + line * b->runs.width) * size_of(dtype);
}

// ---- Runs down the columns
//
// A run of every column comes before the next run of any, so the columns are passed over for a few
// runs at a time, and between passes a sum waits as a vector. The runs of a pass come from equal
// parts of the depth, so that each is followed in memory by that of the next pass. That makes the
// few long streams of streams.h, and is a third faster than taking neighbours.

typedef struct pass {
  int64_t row, column, columns;    // of the sums
  int64_t p, end;                  // of the depth
  int64_t spacing, spacing_bytes;  // between its runs
  bool is_first, is_last;
  vf32 *partial;
} pass;

BELAY_INLINE void dot_vector(aclDataType dtype, int rows, int columns, const float *x,
                             int64_t x_stride, const char *from, int64_t step_bytes, int64_t count,
                             vf32 sums[ROWS][ABREAST]) {
  GEMM_UNROLLED(int64_t j = 0; j < columns; ++j) {
    vf32 y = load(dtype, from + j * step_bytes);
    if (count < VF32_LANES) y = vf32_select(vi32_first(count), y, vf32_zero());
    GEMM_UNROLLED(int64_t i = 0; i < rows; ++i) {
      sums[i][j] = vf32_fma(vf32_load_as(ACL_FLOAT, x, i * x_stride, count), y, sums[i][j]);
    }
  }
}

BELAY_INLINE int64_t usual_width(aclDataType dtype) { return dtype == ACL_INT8 ? 32 : 16; }

// The pass takes `runs` of the usual width, or with none any vectors. The runs are unrolled, since
// a load that stepped from one to the next would send the CPU's prefetcher on past the last.
BELAY_INLINE void dot_tile(aclDataType dtype, int runs, int rows, int columns, const tiles *b,
                           const thin_product *t, const pass *s, int64_t column, const char *from,
                           int64_t ahead_bytes) {
  const int64_t size = size_of(dtype);
  const int64_t width = usual_width(dtype);
  const float *x = t->x + s->row * t->x_stride;
  vf32 *partial = s->partial + column * rows;
  vf32 sums[ROWS][ABREAST] = {0};
  if (!s->is_first) {
    GEMM_UNROLLED(int j = 0; j < columns; ++j) {
      GEMM_UNROLLED(int i = 0; i < rows; ++i) sums[i][j] = partial[j * rows + i];
    }
  }
  GEMM_UNROLLED(int64_t r = 0; r < runs; ++r) {
    const int64_t p = s->p + r * s->spacing;
    const int64_t at = r * s->spacing_bytes;
    GEMM_UNROLLED(int64_t line = 0; line < size * columns * width; line += BELAY_LINE_BYTES) {
      belay_prefetch(from + at, ahead_bytes + line);
    }
    GEMM_UNROLLED(int64_t v = 0; v < width; v += VF32_LANES) {
      dot_vector(dtype, rows, columns, x + p + v, t->x_stride, from + at + v * size, width * size,
                 VF32_LANES, sums);
    }
  }
  for (int64_t p = s->p; !runs && p < s->end; p += VF32_LANES) {
    from = element(dtype, b, b->block.row + p, b->block.column + s->column + column);
    belay_prefetch(from, ahead_bytes);
    belay_prefetch(from, ahead_bytes + BELAY_LINE_BYTES);
    dot_vector(dtype, rows, columns, x + p, t->x_stride, from, b->runs.width * size,
               belay_min(VF32_LANES, s->end - p), sums);
  }
  float *totals = t->sums + s->row * t->sums_stride + s->column + column;
  if (s->is_last) {
    GEMM_UNROLLED(int j = 0; j < columns; ++j) {
      GEMM_UNROLLED(int64_t i = 0; i < rows; ++i)
      totals[i * t->sums_stride + j] = vf32_sum(sums[i][j]);
    }
    return;
  }
  GEMM_UNROLLED(int j = 0; j < columns; ++j) {
    GEMM_UNROLLED(int i = 0; i < rows; ++i) partial[j * rows + i] = sums[i][j];
  }
}

BELAY_INLINE void dot_pass(aclDataType dtype, int runs, int rows, int abreast, const tiles *b,
                           const thin_product *t, const pass *s) {
  const int64_t step_bytes = b->runs.width * size_of(dtype);
  const int64_t length_bytes = s->columns * step_bytes;
  const char *from = element(dtype, b, b->block.row + s->p, b->block.column + s->column);
  // Near its end, a run prefetches the start of the next.
  const int64_t near = belay_min(AHEAD_BYTES / (rows == 1 ? 1 : 3), length_bytes);
  const int64_t far = near - length_bytes + b->runs.stride * size_of(dtype);
  for (int64_t j = 0, at = 0; j < s->columns; j += abreast, at += abreast * step_bytes)
    dot_tile(dtype, runs, rows, abreast, b, t, s, j, from + at,
             at + near < length_bytes ? near : far);
}

// As many passes of `runs` as fit after the end of the last.
BELAY_INLINE void dot_passes(aclDataType dtype, int runs, int rows, const tiles *b,
                             const thin_product *t, pass *s) {
  const int64_t width = usual_width(dtype);
  const int64_t start = s->end;
  const int64_t passes = (b->block.rows - start) / width / runs;
  s->spacing = passes * width;
  s->spacing_bytes = passes * b->runs.stride * size_of(dtype);
  s->end += s->spacing * runs;
  for (s->p = start; s->p < start + s->spacing; s->p += width) {
    s->is_first = s->p == 0;
    s->is_last = s->p + width == start + s->spacing && s->end == b->block.rows;
    dot_pass(dtype, runs, rows, ABREAST, b, t, s);
  }
}

BELAY_INLINE void dot_rows(aclDataType dtype, int rows, int abreast, const tiles *b,
                           const thin_product *t, pass s) {
  enum { OTHER_DEPTH = 128 };  // of a pass over what is left
  const int64_t depth = b->block.rows;
  if (UNROLLS && abreast == ABREAST && b->runs.width == usual_width(dtype) &&
      b->block.row % usual_width(dtype) == 0) {
    // More rows have more sums to put away, and more time to wait for memory.
    if (rows > 1 && VF32_LANES > 4 && dtype != ACL_INT8)
      dot_passes(dtype, rows == 2 ? 6 : 8, rows, b, t, &s);
    dot_passes(dtype, 4, rows, b, t, &s);
  }
  for (s.p = s.end; s.p < depth; s.p = s.end) {
    s.end = belay_min(s.p + OTHER_DEPTH, depth);
    s.is_first = s.p == 0;
    s.is_last = s.end == depth;
    dot_pass(dtype, 0, rows, abreast, b, t, &s);
  }
}

// Each is a function of its own, since one of them all takes a minute to compile.
typedef void dot_fn(tiles b, thin_product t, pass s);
#define DEFINE_DOT(dtype, rows, abreast)                                          \
  static void dot_##dtype##_##rows##_##abreast(tiles b, thin_product t, pass s) { \
    dot_rows(dtype, rows, abreast, &b, &t, s);                                    \
  }
#define DEFINE_DOTS(dtype)                                                           \
  DEFINE_DOT(dtype, 1, 1)                                                            \
  DEFINE_DOT(dtype, 1, ABREAST)                                                      \
  DEFINE_DOT(dtype, 2, ABREAST)                                                      \
  DEFINE_DOT(dtype, ROWS, ABREAST)                                                   \
  static dot_fn *const dots_##dtype[] = {dot_##dtype##_1_1, dot_##dtype##_1_ABREAST, \
                                         dot_##dtype##_2_ABREAST, dot_##dtype##_ROWS_ABREAST};
DEFINE_DOTS(ACL_FLOAT)
DEFINE_DOTS(ACL_FLOAT16)
DEFINE_DOTS(ACL_BF16)
DEFINE_DOTS(ACL_INT8)

// Several rows take few columns at a time, which the later rows find in the second cache.
static void dot(aclDataType dtype, tiles b, thin_product t) {
  dot_fn *const *dots = dtype == ACL_FLOAT     ? dots_ACL_FLOAT
                        : dtype == ACL_FLOAT16 ? dots_ACL_FLOAT16
                        : dtype == ACL_BF16    ? dots_ACL_BF16
                                               : dots_ACL_INT8;
  const int64_t whole = b.block.columns / ABREAST * ABREAST;
  const int64_t width =
      gemm_equal_part(whole, t.rows <= 2 ? THIN_PARTIAL_SUMS / t.rows : 128, ABREAST);
  pass s = {.partial = b.partial};
  for (; s.column < whole; s.column += s.columns) {
    s.columns = belay_min(width, whole - s.column);
    for (s.row = 0; s.row + ROWS <= t.rows; s.row += ROWS) dots[3](b, t, s);
    for (; s.row + 2 <= t.rows; s.row += 2) dots[2](b, t, s);
    if (s.row < t.rows) dots[1](b, t, s);
  }
  s.columns = b.block.columns - whole;
  for (s.row = 0; s.columns > 0 && s.row < t.rows; ++s.row) dots[0](b, t, s);
}

// ---- Runs along the rows. The same run of every row is one stream, whose sums stay in registers.

BELAY_INLINE void spread_tile(aclDataType dtype, int rows, const tiles *b, const thin_product *t,
                              int64_t row, int64_t column) {
  const int64_t step_bytes = b->runs.width * size_of(dtype);
  // Streams past the last column repeat it.
  const int64_t last = (b->block.columns - 1) / VF32_LANES * VF32_LANES;
  int64_t columns[ABREAST];
  const char *from[ABREAST];
  GEMM_UNROLLED(int64_t v = 0; v < ABREAST; ++v) {
    columns[v] = belay_min(column + v * VF32_LANES, last);
    from[v] = element(dtype, b, b->block.column + columns[v], b->block.row);
  }
  const float *x = t->x + row * t->x_stride;
  vf32 sums[ROWS][ABREAST] = {0};
  for (int64_t p = 0, at = 0; p < b->block.rows; ++p, at += step_bytes) {
    GEMM_UNROLLED(int v = 0; v < ABREAST; ++v) {
      if (v * VF32_LANES % 16 == 0) belay_prefetch(from[v], at + AHEAD_BYTES / 2);
      const vf32 y = load(dtype, from[v] + at);
      GEMM_UNROLLED(int64_t i = 0; i < rows; ++i) {
        sums[i][v] = vf32_fma(vf32_splat(x[i * t->x_stride + p]), y, sums[i][v]);
      }
    }
  }
  GEMM_UNROLLED(int64_t i = 0; i < rows; ++i) {
    GEMM_UNROLLED(int v = 0; v < ABREAST; ++v) {
      vf32_store(t->sums + (row + i) * t->sums_stride + columns[v], sums[i][v]);
    }
  }
}

BELAY_INLINE void spread_runs(aclDataType dtype, const tiles *b, const thin_product *t) {
  for (int64_t column = 0; column < b->block.columns; column += ABREAST * VF32_LANES) {
    int64_t row = 0;
    for (; row + ROWS <= t->rows; row += ROWS) spread_tile(dtype, ROWS, b, t, row, column);
    for (; row + 2 <= t->rows; row += 2) spread_tile(dtype, 2, b, t, row, column);
    if (row < t->rows) spread_tile(dtype, 1, b, t, row, column);
  }
}

// ---- The driver

// It takes copies, which no store can alias.
__attribute__((noinline)) static void spread(aclDataType dtype, tiles b, thin_product t) {
  if (dtype == ACL_INT8)
    spread_runs(ACL_INT8, &b, &t);
  else
    GEMM_FOR_TYPE(dtype, spread_runs, &b, &t);
}

static bool has_whole_vectors(belay_tile_runs runs) { return runs.width >= VF32_LANES; }

static bool multiply(const belay_matrix *b, const belay_submatrix *block, const thin_product *t,
                     float *work) {
  if (b->fill || !has_whole_vectors(b->runs)) return false;
  (b->row_stride == 1 ? dot : spread)(b->dtype, (tiles){b->data, b->runs, *block, (vf32 *)work},
                                      *t);
  return true;
}

// The integers of a group are summed as they are, and then scaled.
static bool multiply_quantized(const belay_quantized *w, const belay_submatrix *block,
                               const thin_product *t, float *work) {
  enum { LONG_GROUP = 256 };  // a shorter one does not repay the sums across lanes
  const bool cuts_rows = w->row_stride == 1;
  if (w->bits != 8 || !has_whole_vectors(w->runs) || w->offsets.data ||
      (cuts_rows && (w->group_size < LONG_GROUP || w->group_size % VF32_LANES)))
    return false;
  float *scales = work + THIN_PARTIAL_SUMS * VF32_LANES;
  thin_product part = *t;
  part.sums = scales + t->sums_stride;
  memset(t->sums, 0, sizeof(float) * (size_t)(t->rows * t->sums_stride));
  tiles group = {(const char *)w->data, w->runs, *block, (vf32 *)work};
  for (int64_t p = 0; p < block->rows; p += group.block.rows) {
    group.block.row = block->row + p;
    const int64_t number = group.block.row / w->group_size;
    group.block.rows = belay_min((number + 1) * w->group_size - group.block.row, block->rows - p);
    belay_pack_rows(&w->scales, &(belay_submatrix){number, 1, block->column, block->columns},
                    scales, 0);
    part.x = t->x + p;
    (cuts_rows ? dot : spread)(ACL_INT8, group, part);
    for (int64_t i = 0; i < t->rows * t->sums_stride; i += t->sums_stride) {
      for (int64_t j = 0; j < block->columns; j += VF32_LANES) {
        float *sums = t->sums + i + j;
        vf32_store(sums,
                   vf32_fma(vf32_load(part.sums + i + j), vf32_load(scales + j), vf32_load(sums)));
      }
    }
  }
  return true;
}

const thin_tile_kernels BELAY_ISA_NAME(belay_gemm_thin_tiles) = {multiply, multiply_quantized};
