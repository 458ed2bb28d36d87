// Quantized weights: expanding blocks of them, and multiplying a row by them without expanding.
#include "kernels/matmul/quantized.h"

#include "base/arith.h"
#include "belay/half.h"
#include "kernels/matmul/blocks.h"
#include "kernels/matmul/tile.h"

static const gemm_packing *const packing = &BELAY_ISA_NAME(belay_gemm_packing);

// ---- Expanding

enum { RUN = 512 };

static int8_t integer_at(const belay_quantized *w, int64_t index) {
  if (w->bits == 8) return (int8_t)w->data[index];
  return (int8_t)((((w->data[index >> 1] >> (index & 1) * 4) & 15) ^ 8) - 8);
}

// `count` integers as bytes: where they lie if they are so already, or else in `buffer`.
static const int8_t *as_bytes(const belay_quantized *w, int64_t first, int64_t stride,
                              int64_t count, int8_t buffer[RUN]) {
  if (stride == 1 && w->bits == 8) return (const int8_t *)w->data + first;
  int64_t i = 0;
  if (stride == 1 && first % 2 == 0) {
    const uint8_t *pairs = w->data + first / 2;
    for (; i + 2 * VF32_LANES <= count; i += 2 * VF32_LANES) {
      const vi32 pair = vi32_load_u8(pairs + i / 2);
      const vi32 halves = (pair | pair << 4) & 0x0f0f;
      vi32_store_u16(buffer + i, halves | (halves & 0x0808) * 30);  // extends both signs
    }
  }
  for (; i < count; ++i) buffer[i] = integer_at(w, first + i * stride);
  return buffer;
}

BELAY_INLINE vf32 load_integers(const int8_t *from) { return vf32_from_i32(vi32_load_i8(from)); }

BELAY_INLINE float element(const belay_matrix *x, int64_t row, int64_t column) {
  if (!x->data) return 0;
  const void *from = belay_matrix_at(x, row, column);
  float value;
  uint16_t half;
  if (x->dtype == ACL_FLOAT) {
    memcpy(&value, from, sizeof value);
    return value;
  }
  memcpy(&half, from, sizeof half);
  return x->dtype == ACL_FLOAT16 ? belay_f16_to_f32(half) : belay_bf16_to_f32(half);
}

// Rows [row, row + count) of one column, where each scale serves a run of elements.
static void expand_column(const belay_quantized *w, int64_t row, int64_t count, int64_t column,
                          float *to) {
  int8_t buffer[RUN];
  const int64_t first = row + column * w->column_stride;
  for (int64_t byte = 0; byte < count * w->bits / 8; byte += GEMM_LINE_BYTES)
    gemm_prefetch(w->data, (first + 8 * w->column_stride) * w->bits / 8 + byte);
  const int8_t *q = as_bytes(w, first, 1, count, buffer);
  int64_t group = row / w->group_size;
  for (int64_t i = 0; i < count; ++group) {
    const int64_t end = belay_min(count, (group + 1) * w->group_size - row);
    const float scale = element(&w->scales, group, column);
    const float offset = element(&w->offsets, group, column);
    for (; i + VF32_LANES <= end; i += VF32_LANES)
      vf32_store(to + i, (load_integers(q + i) + offset) * scale);
    for (; i < end; ++i) to[i] = ((float)q[i] + offset) * scale;
  }
}

// At most RUN columns, where each row of scales serves a run of rows.
static void expand_rows(const belay_quantized *w, const belay_block *block, float *to,
                        int64_t to_stride) {
  int8_t buffer[RUN];
  float scales[RUN];
  float offsets[RUN];
  const int64_t count = block->columns;
  memset(offsets, 0, sizeof(float) * (size_t)count);
  for (int64_t r = 0, next_group = 0; r < block->rows; ++r) {
    const int64_t row = block->row + r;
    if (row >= next_group) {
      const belay_block group = {row / w->group_size, 1, block->column, count};
      packing->rows(&w->scales, &group, scales, 0);
      if (w->offsets.data) packing->rows(&w->offsets, &group, offsets, 0);
      next_group = (group.row + 1) * w->group_size;
    }
    const int64_t first = row * w->row_stride + block->column * w->column_stride;
    const int8_t *q = as_bytes(w, first, w->column_stride, count, buffer);
    float *out = to + r * to_stride;
    int64_t i = 0;
    for (; i + VF32_LANES <= count; i += VF32_LANES)
      vf32_store(out + i, (load_integers(q + i) + vf32_load(offsets + i)) * vf32_load(scales + i));
    for (; i < count; ++i) out[i] = ((float)q[i] + offsets[i]) * scales[i];
  }
}

// Describes the transpose if the columns are dense, as belay_quantized_matrix says.
static void fill(const void *context, const belay_block *block, float *to, int64_t to_stride) {
  const belay_quantized *w = context;
  for (int64_t c = 0; c < block->columns; c += RUN) {
    const belay_block run = {block->row, block->rows, block->column + c,
                             belay_min(RUN, block->columns - c)};
    if (w->row_stride != 1) {
      expand_rows(w, &run, to + c, to_stride);
      continue;
    }
    for (int64_t r = 0; r < run.rows; ++r)
      expand_column(w, run.column, run.columns, run.row + r, to + r * to_stride + c);
  }
}

// ---- Multiplying

enum {
  COLUMNS = 4,   // multiplied together
  GRANULE = 32,  // elements that always share a scale
  NIBBLES = 8,   // in a word
  MAX_WORDS = BELAY_QUANTIZED_MAX_DEPTH / NIBBLES,
  PLANE = MAX_WORDS + 16,
  SCALE_FLOATS = 1024,
  COLUMNS_AHEAD = 8,
};

// The row, as the inner loops want it.
typedef struct prepared_row {
  // For int4: element i of each word's run of eight, over 16^i; and last, what undoes the bias.
  _Alignas(GEMM_LINE_BYTES) float planes[NIBBLES + 1][PLANE];
  int32_t groups[PLANE];  // of each run of eight, from the block's first
  const float *x;
  int64_t depth;
} prepared_row;

typedef struct column_set {
  const uint8_t *weights[COLUMNS];
  const float *scales[COLUMNS];
  int64_t ahead_bytes;
} column_set;

BELAY_INLINE void multiply_int8(const prepared_row *row, const column_set *set,
                                vf32 totals[COLUMNS]) {
  for (int64_t p = 0; p < row->depth; p += GRANULE) {
    const int64_t group = row->groups[(uint64_t)p / NIBBLES];
    GEMM_UNROLLED(int j = 0; j < COLUMNS; ++j) {
      const int8_t *q = (const int8_t *)set->weights[j] + p;
      gemm_prefetch(q, set->ahead_bytes);
      vf32 sum = load_integers(q) * vf32_load(row->x + p);
      GEMM_UNROLLED(int64_t i = VF32_LANES; i < GRANULE; i += VF32_LANES) {
        sum = vf32_fma(load_integers(q + i), vf32_load(row->x + p + i), sum);
      }
      totals[j] = vf32_fma(sum, vf32_splat(set->scales[j][group]), totals[j]);
    }
  }
}

// Each lane takes a word of eight weights. A weight is masked where it lies, with no shift, so
// weight i comes out 16^i times too large, and its plane is that much smaller. The mask loses the
// sign of all but the top one; those are first biased by 8, and each sum starts from -8 times x.
BELAY_INLINE void multiply_words(const prepared_row *row, const column_set *set, int64_t word,
                                 int64_t count, vf32 totals[COLUMNS]) {
  vu32 words[COLUMNS];
  vf32 sums[COLUMNS];
  GEMM_UNROLLED(int j = 0; j < COLUMNS; ++j) {
    gemm_prefetch(set->weights[j], 4 * word + set->ahead_bytes);
    words[j] = (vu32)vf32_load_as(ACL_FLOAT, set->weights[j], word, count) ^ 0x08888888U;
    sums[j] = vf32_load(&row->planes[NIBBLES][word]);
  }
  GEMM_UNROLLED(int i = 0; i < NIBBLES; ++i) {
    const vf32 x = vf32_load(&row->planes[i][word]);
    GEMM_UNROLLED(int j = 0; j < COLUMNS; ++j) {
      sums[j] = vf32_fma(vf32_from_i32((vi32)(words[j] & (15U << 4 * i))), x, sums[j]);
    }
  }
  const int32_t group = row->groups[word];
  const vi32 lanes = (vi32)vf32_load(row->groups + word) - group;
  GEMM_UNROLLED(int j = 0; j < COLUMNS; ++j) {
    totals[j] =
        vf32_fma(sums[j], vf32_permute(vf32_load(set->scales[j] + group), lanes), totals[j]);
  }
}

BELAY_INLINE void multiply_int4(const prepared_row *row, const column_set *set,
                                vf32 totals[COLUMNS]) {
  const int64_t words = row->depth / NIBBLES;
  int64_t word = 0;
  for (; word + VF32_LANES <= words; word += VF32_LANES)
    multiply_words(row, set, word, VF32_LANES, totals);
  if (word < words) multiply_words(row, set, word, words - word, totals);
}

// False if the row has an infinity or a NaN, which would not survive the bias.
static bool split_planes(float *x, prepared_row *row) {
  const int64_t words = belay_round_up(row->depth / NIBBLES, VF32_LANES);
  memset(x + row->depth, 0, sizeof(float) * (size_t)(words * NIBBLES - row->depth));
  packing->rows(&(belay_matrix){.data = x, ACL_FLOAT, 1, NIBBLES},
                &(belay_block){0, NIBBLES, 0, words}, row->planes[0], PLANE);
  vf32 zero_if_finite = vf32_zero();
  for (int64_t word = 0; word < words; word += VF32_LANES) {
    vf32 bias = vf32_zero();
    GEMM_UNROLLED(int i = 0; i < NIBBLES; ++i) {
      const vf32 value = vf32_load(&row->planes[i][word]);
      if (i < NIBBLES - 1) bias = vf32_fma(value, vf32_splat(-8), bias);
      vf32_store(&row->planes[i][word], value * (1 / (float)(1 << 4 * i)));
    }
    vf32_store(&row->planes[NIBBLES][word], bias);
    zero_if_finite = vf32_fma(bias, vf32_zero(), zero_if_finite);
  }
  return !vi32_any(zero_if_finite != 0);
}

// Numbers the groups that rows [first, first + depth) meet, and gives their count.
static int64_t number_groups(int64_t first, int64_t group_size, prepared_row *row) {
  const int64_t padded = belay_round_up(row->depth, VF32_LANES * NIBBLES);
  int32_t group = 0;
  int64_t end = group_size - first % group_size;
  for (int64_t p = 0; p < padded; p += GRANULE) {
    if (p >= end && p < row->depth) {
      ++group;
      end += group_size;
    }
    for (int64_t i = 0; i < GRANULE / NIBBLES; ++i) row->groups[p / NIBBLES + i] = group;
  }
  return group + 1;
}

BELAY_INLINE void multiply_columns(int bits, const prepared_row *row, const uint8_t *weights,
                                   int64_t stride_bytes, const float *scales, int64_t groups,
                                   int64_t count, float *sums) {
  for (int64_t first = 0; first < count; first += COLUMNS) {
    column_set set = {.ahead_bytes = COLUMNS_AHEAD * stride_bytes};
    vf32 totals[COLUMNS];
    GEMM_UNROLLED(int j = 0; j < COLUMNS; ++j) {
      const int64_t column = belay_min(first + j, count - 1);  // the last stands in past the end
      set.weights[j] = weights + column * stride_bytes;
      set.scales[j] = scales + column * groups;
      totals[j] = vf32_zero();
    }
    if (bits == 8)
      multiply_int8(row, &set, totals);
    else
      multiply_int4(row, &set, totals);
    GEMM_UNROLLED(int j = 0; j < COLUMNS; ++j) {
      if (first + j < count) sums[first + j] = vf32_sum(totals[j]);
    }
  }
}

static bool multiply(const belay_quantized *w, const belay_block *block, float *x, float *sums) {
  if (w->row_stride != 1 || w->offsets.data || w->column_stride * w->bits % 8 ||
      (w->group_size | block->row | block->rows) % GRANULE) {
    return false;
  }
  prepared_row row;
  row.x = x;
  row.depth = block->rows;
  if (w->bits == 4 && !split_planes(x, &row)) return false;
  const int64_t groups = number_groups(block->row, w->group_size, &row);

  // A vector is loaded from the last scale on.
  _Alignas(GEMM_LINE_BYTES) float scales[SCALE_FLOATS + VF32_LANES];
  const belay_matrix by_column = belay_matrix_transposed(w->scales);
  const int64_t step = SCALE_FLOATS / groups / 16 * 16;
  const int64_t stride_bytes = w->column_stride * w->bits / 8;
  for (int64_t j = 0; j < block->columns; j += step) {
    const int64_t column = block->column + j;
    const int64_t count = belay_min(step, block->columns - j);
    packing->rows(&by_column, &(belay_block){column, count, block->row / w->group_size, groups},
                  scales, groups);
    vf32_store(scales + count * groups, vf32_zero());
    const uint8_t *weights = w->data + column * stride_bytes + block->row * w->bits / 8;
    if (w->bits == 8)
      multiply_columns(8, &row, weights, stride_bytes, scales, groups, count, sums + j);
    else
      multiply_columns(4, &row, weights, stride_bytes, scales, groups, count, sums + j);
  }
  return true;
}

const belay_quantized_kernels BELAY_ISA_NAME(belay_gemm_quantized) = {fill, multiply};
