// A few rows times dense rows, of which a layer of a few is read at a time, as that many plain
// streams. A tile of the layer waits in registers, and each row of x adds its share to the sums. So
// B is read and widened once, and only the sums need a cache.
#include "kernels/matmul/blocks.h"
#include "kernels/matmul/thin.h"
#include "kernels/matmul/tile.h"

enum {
  VECTORS = VF32_REGISTERS == 32 ? 3 : 2,
  AHEAD_BYTES = 1024,
};

typedef struct layer {
  int64_t rows, depth, columns;
  const float *x;
  int64_t x_stride;
  const char *b;
  int64_t stride_bytes;
  float *sums;
  int64_t sums_stride;
  int32_t least_exponent;  // that pairs of B may have, for the dot instruction
  bool has_tiny_sums;      // which it would flush, even where B is then zero
} layer;

typedef vf32 tile[THIN_LAYER_STEPS][VECTORS];

BELAY_INLINE void add_tile(gemm_step step, int steps, int vectors, const layer *s, int64_t column,
                           tile b) {
  const float *x = s->x;
  float *to = s->sums + column;
  for (int64_t i = 0; i < s->rows; ++i, x += s->x_stride, to += s->sums_stride) {
    vf32 sums[VECTORS];
    GEMM_UNROLLED(int64_t v = 0; v < vectors; ++v) sums[v] = vf32_load(to + v * VF32_LANES);
    GEMM_UNROLLED(int p = 0; p < steps; ++p) {
      const vf32 factor = vf32_splat_pair(x + p);
      GEMM_UNROLLED(int v = 0; v < vectors; ++v) {
        sums[v] = gemm_multiply_add(step, factor, b[p][v], sums[v]);
      }
    }
    GEMM_UNROLLED(int64_t v = 0; v < vectors; ++v) vf32_store(to + v * VF32_LANES, sums[v]);
  }
}

// Each of its vectors has `count` columns. Gives false, having added nothing, if pairs need FMAs.
BELAY_INLINE bool multiply_tile(gemm_step step, aclDataType dtype, int steps, int vectors,
                                int64_t count, const layer *s, int64_t column) {
  const int64_t size = gemm_type_size(dtype), lines = step == GEMM_FLOAT ? 1 : 2;
  // Near its end, a row prefetches the start of the one that takes its place in the next layer.
  const int64_t near = belay_min(AHEAD_BYTES, s->columns * size);
  const int64_t ahead = column * size + near < s->columns * size
                            ? near
                            : near - s->columns * size + steps * lines * s->stride_bytes;
  const char *from = s->b + column * size;
  vu16 lowest = ~(vu16){0};
  tile b;
  GEMM_UNROLLED(int p = 0; p < steps; ++p, from += lines * s->stride_bytes) {
    GEMM_UNROLLED(int64_t i = 0; i < lines; ++i) {
      GEMM_UNROLLED(int64_t at = 0; at < vectors * VF32_LANES * size; at += BELAY_LINE_BYTES) {
        belay_prefetch(from, i * s->stride_bytes + ahead + at);
      }
    }
    GEMM_UNROLLED(int64_t v = 0; v < vectors; ++v) {
      const char *at = from + v * VF32_LANES * size;
      b[p][v] = thin_load(dtype, at, count * size);
      if (lines == 2) {
        const bool has_next = steps > 1 || s->depth > 1;  // an odd depth ends in a zero
        const vf32 next =
            has_next ? thin_load(dtype, at + s->stride_bytes, count * size) : vf32_zero();
        b[p][v] = vf32_pair(b[p][v], next);
        lowest = pairs_lowest(lowest, b[p][v]);
      }
      VECTOR_SETTLE(b[p][v]);
    }
  }
  if (step == GEMM_PAIR && (s->has_tiny_sums || pairs_reach_below(lowest, s->least_exponent)))
    return false;
  add_tile(step, steps, vectors, s, column, b);
  return true;
}

// Rare, so it takes a step and a vector at a time.
__attribute__((noinline)) static void multiply_tiny_pairs(layer s, int64_t steps, int64_t column,
                                                          int64_t end) {
  for (; steps > 0; --steps, s.depth -= 2, ++s.x, s.b += 2 * s.stride_bytes) {
    for (int64_t j = column; j < end; j += VF32_LANES)
      multiply_tile(GEMM_TINY_PAIR, ACL_BF16, 1, 1, belay_min(end - j, VF32_LANES), &s, j);
  }
}

BELAY_INLINE void multiply_columns(gemm_step step, aclDataType dtype, int steps, int vectors,
                                   int64_t count, layer *s, int64_t column) {
  if (multiply_tile(step, dtype, steps, vectors, count, s, column)) return;
  s->has_tiny_sums = true;
  multiply_tiny_pairs(*s, steps, column, column + vectors * count);
}

BELAY_INLINE void multiply_layer(gemm_step step, aclDataType dtype, int steps, layer *s) {
  int64_t j = 0;
  for (; j + VECTORS * VF32_LANES <= s->columns; j += VECTORS * VF32_LANES)
    multiply_columns(step, dtype, steps, VECTORS, VF32_LANES, s, j);
  for (; j < s->columns; j += VF32_LANES)
    multiply_columns(step, dtype, steps, 1, belay_min(s->columns - j, VF32_LANES), s, j);
  s->x += steps;
  s->depth -= steps * gemm_step_depth(step);
  if (s->depth > 0) s->b += steps * gemm_step_depth(step) * s->stride_bytes;
}

// These take a copy, which no store can alias.
#define DEFINE_LAYERS(name, step, dtype)                        \
  __attribute__((noinline)) static void name(layer s) {         \
    while (s.depth >= THIN_LAYER_STEPS * gemm_step_depth(step)) \
      multiply_layer(step, dtype, THIN_LAYER_STEPS, &s);        \
    while (s.depth > 0) multiply_layer(step, dtype, 1, &s);     \
  }
DEFINE_LAYERS(layers_f32, GEMM_FLOAT, ACL_FLOAT)
DEFINE_LAYERS(layers_f16, GEMM_FLOAT, ACL_FLOAT16)
DEFINE_LAYERS(layers_bf16, GEMM_FLOAT, ACL_BF16)
DEFINE_LAYERS(layers_pairs, GEMM_PAIR, ACL_BF16)

static void multiply(gemm_step step, aclDataType dtype, const thin_product *t) {
  layer s = {t->rows,
             t->depth,
             t->columns,
             t->x,
             t->x_stride,
             t->b,
             .stride_bytes = t->b_stride * gemm_type_size(dtype),
             .sums = t->sums,
             .sums_stride = t->sums_stride};
  if (VECTOR_MAY_DOT_PAIRS && step == GEMM_PAIR) {
    int32_t least = GEMM_ANY_EXPONENT;
    for (int64_t i = 0; i < t->rows; ++i)
      least = pairs_least_exponent(t->x + i * t->x_stride, gemm_steps_in(step, t->depth), least);
    s.least_exponent = pairs_least_partner(least);
    layers_pairs(s);
  } else {
    (dtype == ACL_FLOAT ? layers_f32 : dtype == ACL_BF16 ? layers_bf16 : layers_f16)(s);
  }
}

const thin_row_kernel BELAY_ISA_NAME(belay_gemm_thin_rows) = {multiply};
