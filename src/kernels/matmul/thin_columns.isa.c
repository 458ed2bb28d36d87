// A few rows times dense columns. Each sum is a dot product, and a tile has a vector of partial
// sums for each of several rows and each stream of streams.h.
//
// With more rows than a tile has, the strips of x take turns in the first cache over a bundle of
// columns in the second. Meanwhile the next bundle is prefetched at an even pace, so that memory
// and arithmetic are both busy all the time.
//
// Zen takes a part of the depth through all the columns before the next. Ice Lake reads such short
// runs of memory a quarter more slowly, so there all parts of a column follow each other.
#include "base/features.h"
#include "kernels/matmul/blocks.h"
#include "kernels/matmul/streams.h"
#include "kernels/matmul/thin.h"
#include "kernels/matmul/tile.h"

enum { ROWS = VF32_REGISTERS * 3 / 4 / GEMM_STREAMS };

// One strip of x, and `count` columns of each stream.
typedef struct sweep {
  int64_t rows, depth_bytes, part_bytes, count;
  bool has_earlier;
  const float *x;
  int64_t x_stride;
  const char *b;
  int64_t stride_bytes, spacing_bytes;
  float *sums;
  int64_t sums_stride, spacing;
  int64_t ahead_bytes, pace_bytes;  // where a column's prefetches start, and their step for a line
} sweep;

// Of a vector of x, and of `size_bytes` of each stream. Whichever are fewer wait in registers.
BELAY_INLINE void add_products(aclDataType dtype, int rows, const sweep *s, const float *x,
                               const char *b, int64_t size_bytes, vf32 sums[ROWS][GEMM_STREAMS]) {
  const int early = rows < GEMM_STREAMS ? rows : 0;
  vf32 columns[GEMM_STREAMS], factors[ROWS];
  GEMM_UNROLLED(int64_t i = 0; i < early; ++i) { factors[i] = vf32_load(x + i * s->x_stride); }
  GEMM_UNROLLED(int64_t j = 0; j < GEMM_STREAMS; ++j) {
    columns[j] = thin_load(dtype, b + j * s->spacing_bytes, size_bytes);
    if (!early) VECTOR_SETTLE(columns[j]);  // with sixteen registers, this would spill
    GEMM_UNROLLED(int i = 0; i < early; ++i) {
      sums[i][j] = vf32_fma(factors[i], columns[j], sums[i][j]);
    }
  }
  GEMM_UNROLLED(int64_t i = 0; i < rows - early; ++i) {
    vf32 factor = vf32_load(x + i * s->x_stride);
    VECTOR_SETTLE(factor);
    GEMM_UNROLLED(int j = 0; j < GEMM_STREAMS; ++j) {
      sums[i][j] = vf32_fma(factor, columns[j], sums[i][j]);
    }
  }
}

// Of the part that starts `done_bytes` into the column. `ahead` moves on with it.
BELAY_INLINE void multiply_tile(aclDataType dtype, int rows, const sweep *s, int64_t column,
                                int64_t done_bytes, uintptr_t *ahead) {
  const int64_t vector_bytes = VF32_LANES * gemm_type_size(dtype);
  const float *x = s->x + done_bytes / gemm_type_size(dtype);
  const char *b = s->b + column * s->stride_bytes + done_bytes;
  vf32 sums[ROWS][GEMM_STREAMS];
  GEMM_UNROLLED(int i = 0; i < rows; ++i) {
    GEMM_UNROLLED(int j = 0; j < GEMM_STREAMS; ++j) sums[i][j] = vf32_zero();
  }
  int64_t left = belay_min(s->part_bytes, s->depth_bytes - done_bytes);
  for (; left >= BELAY_LINE_BYTES; left -= BELAY_LINE_BYTES, *ahead += (uintptr_t)s->pace_bytes) {
    GEMM_UNROLLED(int64_t j = 0; j < GEMM_STREAMS; ++j) {
      belay_prefetch((const void *)*ahead, j * s->spacing_bytes);
    }
    GEMM_UNROLLED(int64_t v = 0; v < BELAY_LINE_BYTES; v += vector_bytes) {
      add_products(dtype, rows, s, x, b, vector_bytes, sums);
      x += VF32_LANES;
      b += vector_bytes;
    }
  }
  for (; left > 0; left -= vector_bytes, x += VF32_LANES, b += vector_bytes)
    add_products(dtype, rows, s, x, b, belay_min(left, vector_bytes), sums);
  GEMM_UNROLLED(int64_t i = 0; i < rows; ++i) {
    gemm_streams_sum(sums[i], s->has_earlier || done_bytes > 0,
                     s->sums + i * s->sums_stride + column, s->spacing);
  }
}

BELAY_INLINE void sweep_rows(int rows, aclDataType dtype, const sweep *s) {
  for (int64_t column = 0; rows <= ROWS && column < s->count; ++column) {
    uintptr_t ahead = (uintptr_t)(s->b + column * s->stride_bytes) + (uintptr_t)s->ahead_bytes;
    for (int64_t done_bytes = 0; done_bytes < s->depth_bytes; done_bytes += s->part_bytes)
      multiply_tile(dtype, rows, s, column, done_bytes, &ahead);
  }
}

// These take a copy, which no store can alias.
#define DEFINE_SWEEP(name, dtype)                       \
  __attribute__((noinline)) static void name(sweep s) { \
    GEMM_FOR_ROWS(s.rows, sweep_rows, dtype, &s);       \
  }
DEFINE_SWEEP(sweep_f32, ACL_FLOAT)
DEFINE_SWEEP(sweep_f16, ACL_FLOAT16)
DEFINE_SWEEP(sweep_bf16, ACL_BF16)

// In columns of each stream. A large bundle repays fetching a strip. But the first comes with no
// prefetch, so it has to be a small part of the whole.
static int64_t bundle_size(int64_t depth_bytes, int64_t columns, bool is_intel) {
  enum { MIN_BUNDLES = 8 };
  const int64_t most_bytes = is_intel ? 16 << 10 : VF32_LANES * 8192;
  return belay_max(belay_min(most_bytes / depth_bytes, columns / MIN_BUNDLES) / GEMM_STREAMS, 1);
}

static void multiply_span(aclDataType dtype, const thin_product *t, bool has_earlier,
                          bool is_intel) {
  const int64_t strips = belay_ceil_div(t->rows, ROWS);
  sweep s = {.depth_bytes = t->depth * gemm_type_size(dtype),
             .part_bytes = t->part_depth * gemm_type_size(dtype),
             .has_earlier = has_earlier,
             .x_stride = t->x_stride,
             .stride_bytes = t->b_stride * gemm_type_size(dtype),
             .sums_stride = t->sums_stride,
             .pace_bytes = belay_ceil_div(BELAY_LINE_BYTES, strips)};
  const int64_t share_bytes = s.depth_bytes / strips;
  const int64_t height = t->rows / strips, taller = t->rows % strips;
  void (*run)(sweep) = dtype == ACL_FLOAT ? sweep_f32 : dtype == ACL_BF16 ? sweep_bf16 : sweep_f16;
  const int64_t bundle = strips > 1 ? bundle_size(s.depth_bytes, t->columns, is_intel) : t->columns;
  for (gemm_streams at = gemm_streams_start(t->columns); at.column < t->columns;
       gemm_streams_advance(&at, s.count)) {
    s.count = at.spacing ? belay_min(bundle, at.spacing - at.column) : 1;
    s.x = t->x;
    s.b = t->b + at.column * s.stride_bytes;
    s.sums = t->sums + at.column;
    s.spacing = at.spacing;
    s.spacing_bytes = at.spacing * s.stride_bytes;
    if (strips == 1)
      s.ahead_bytes = gemm_bytes_ahead(s.depth_bytes, s.stride_bytes);
    else if (at.column + s.count < at.spacing)
      s.ahead_bytes = s.count * s.stride_bytes;
    else  // the start of the next slice
      s.ahead_bytes = s.depth_bytes - at.column * s.stride_bytes;
    for (int64_t strip = 0; strip < strips; ++strip) {
      s.rows = height + (strip < taller);
      run(s);
      s.x += s.rows * s.x_stride;
      s.sums += s.rows * s.sums_stride;
      s.ahead_bytes += share_bytes;
    }
  }
}

static void multiply(aclDataType dtype, const thin_product *t) {
  const bool is_intel = belay_features_current() & BELAY_IS_INTEL;
  thin_product span = *t;
  for (int64_t p = 0; p < t->depth; p += span.depth) {
    span.depth = belay_min(is_intel ? t->depth : t->part_depth, t->depth - p);
    span.x = t->x + p;
    span.b = t->b + p * gemm_type_size(dtype);
    multiply_span(dtype, &span, p > 0, is_intel);
  }
}

const thin_column_kernel BELAY_ISA_NAME(belay_gemm_thin_columns) = {multiply};
