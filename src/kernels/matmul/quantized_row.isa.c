// Multiplies a row by quantized weights without expanding them.
//
// The weights are read as the streams of streams.h, a step at a time. A step has as many granules
// as a vector has lanes, so that one vector holds its scales. x keeps every bit.
#include "base/arith.h"
#include "base/features.h"
#include "kernels/matmul/blocks.h"
#include "kernels/matmul/digits.h"
#include "kernels/matmul/streams.h"

enum {
  GRANULE = BELAY_QUANTIZED_GRANULE,
  STEP = GRANULE * VF32_LANES,
  MAX_STEPS = BELAY_QUANTIZED_MAX_DEPTH / STEP,
  STAGED_SCALES = 1024,  // for each stream, if they cannot be read where they lie
};

// An int4 step's x: for digits.h, or for each of its vectors of words, x for each place in a word
// and then the start of the sums.
enum { PLACES = 8, FACTORS = PLACES + 1, GRANULE_WORDS = GRANULE / PLACES };
typedef union nibble_step {
  digit_step digits;
  vf32 factors[GRANULE_WORDS * FACTORS];
} nibble_step;

// The row x, as the weights' type wants it, and where each granule's scale is.
typedef struct prepared_row {
  const float *x;
  nibble_step *steps;
  int digit_counts[MAX_STEPS];  // 0 for a step that is multiplied in floats
  bool dots_quads;
  int64_t granules, groups;
  int32_t first_groups[MAX_STEPS];
  vi32 lane_groups[MAX_STEPS];  // counted from those
} prepared_row;

// The first stream's weights and scales, and the distances to the next stream's.
typedef struct column_set {
  const uint8_t *weights;
  int64_t spacing_bytes, ahead_bytes;
  const char *scales;
  int64_t scale_spacing_bytes, scale_ahead_bytes;
  aclDataType scale_dtype;
} column_set;

// One step of every stream.
typedef struct step_state {
  const uint8_t *weights;
  int64_t number, granules;
  vf32 scales[GEMM_STREAMS];
} step_state;

BELAY_INLINE void prefetch_streams(const column_set *set, const uint8_t *weights) {
  GEMM_UNROLLED(int64_t j = 0; j < GEMM_STREAMS; ++j) {
    belay_prefetch(weights + j * set->spacing_bytes, set->ahead_bytes);
  }
}

// ---- int8: a weight costs a widening load, a conversion and a multiply-add.

// `scales` has the first stream's, and each other's a vector later.
BELAY_INLINE void multiply_granule(const column_set *set, const uint8_t *weights, const float *x,
                                   const float *scales, vf32 totals[GEMM_STREAMS]) {
  vf32 sums[GEMM_STREAMS];
  GEMM_UNROLLED(int64_t i = 0; i < GRANULE; i += VF32_LANES) {
    GEMM_UNROLLED(int64_t j = 0; j < GEMM_STREAMS; ++j) {
      const vf32 q = vf32_from_i32(vi32_load_i8(weights + j * set->spacing_bytes + i));
      sums[j] = i ? vf32_fma(q, vf32_load(x + i), sums[j]) : q * vf32_load(x);
    }
  }
  GEMM_UNROLLED(int64_t j = 0; j < GEMM_STREAMS; ++j) {
    totals[j] = vf32_fma(sums[j], vf32_splat(scales[j * VF32_LANES]), totals[j]);
  }
}

BELAY_INLINE void multiply_bytes(const prepared_row *row, const column_set *set,
                                 const step_state *step, vf32 totals[GEMM_STREAMS]) {
  const float *x = row->x + step->number * STEP;
  const uint8_t *weights = step->weights;
  float scales[GEMM_STREAMS * VF32_LANES];
  GEMM_UNROLLED(int64_t j = 0; j < GEMM_STREAMS; ++j) {
    vf32_store(scales + j * VF32_LANES, step->scales[j]);
  }
  int64_t g = 0;
#pragma GCC unroll 1
  for (; g + 2 <= step->granules; g += 2, x += 2 * GRANULE, weights += 2 * GRANULE) {
    prefetch_streams(set, weights);
    multiply_granule(set, weights, x, scales + g, totals);
    multiply_granule(set, weights + GRANULE, x + GRANULE, scales + g + 1, totals);
  }
  if (g < step->granules) multiply_granule(set, weights, x, scales + g, totals);
}

// ---- int4 in floats
//
// Each lane takes a 32-bit word of weights. A weight is masked where it lies, with no shift, so it
// comes out too large by a power of two, which is divided out of x beforehand. The mask loses the
// sign of all but a word's top weight; the others are first biased to be positive, and each sum
// starts from what undoes that. So a weight costs a mask, a conversion and a multiply-add.

// False if x has an infinity or a NaN, which would not survive the bias.
static bool arrange_words(float *x, int64_t words, vf32 *to) {
  const int64_t padding = belay_round_up(words, VF32_LANES) - words;
  if (padding) memset(x + words * PLACES, 0, sizeof(float) * (size_t)(padding * PLACES));
  vf32 zero_if_finite = vf32_zero();
  for (int64_t word = 0; word < words; word += VF32_LANES, to += FACTORS) {
    vf32 start = vf32_zero();
    GEMM_UNROLLED(int first = 0; first < PLACES; first += VF32_LANES) {
      vf32 square[VF32_LANES];
      GEMM_UNROLLED(int lane = 0; lane < VF32_LANES; ++lane) {
        square[lane] = vf32_load(x + (word + lane) * PLACES + first);
      }
      vf32_transpose(square);
      GEMM_UNROLLED(int i = 0; i < (PLACES < VF32_LANES ? PLACES : VF32_LANES); ++i) {
        const int place = first + i;
        if (place < PLACES - 1) start -= square[i] * 8;
        to[place] = square[i] * (1 / (float)(1 << 4 * place));
      }
    }
    to[PLACES] = start;
    zero_if_finite += start * 0;
  }
  return !vi32_any(zero_if_finite != 0);
}

// Of `count` words in each stream. `scales` has the first stream's, from that of the first word on.
BELAY_INLINE void multiply_words(const column_set *set, const uint8_t *weights, int64_t count,
                                 const vf32 *x, const float *scales, vf32 totals[GEMM_STREAMS]) {
  static const int32_t granules[16] = {0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3};
  prefetch_streams(set, weights);
  vu32 words[GEMM_STREAMS];
  vf32 sums[GEMM_STREAMS];
  GEMM_UNROLLED(int64_t j = 0; j < GEMM_STREAMS; ++j) {
    words[j] =
        (vu32)vf32_load_as(ACL_FLOAT, weights + j * set->spacing_bytes, 0, count) ^ 0x08888888;
    sums[j] = x[PLACES];
  }
  GEMM_UNROLLED(int i = 0; i < PLACES; ++i) {
    GEMM_UNROLLED(int j = 0; j < GEMM_STREAMS; ++j) {
      sums[j] = vf32_fma(vf32_from_i32((vi32)(words[j] & 15U << 4 * i)), x[i], sums[j]);
    }
  }
  GEMM_UNROLLED(int64_t j = 0; j < GEMM_STREAMS; ++j) {
    const vf32 scale = vf32_lookup4(scales + j * VF32_LANES, (vi32)vf32_load(granules));
    totals[j] = vf32_fma(sums[j], scale, totals[j]);
  }
}

BELAY_INLINE void multiply_nibbles(const prepared_row *row, const column_set *set,
                                   const step_state *step, vf32 totals[GEMM_STREAMS]) {
  const vf32 *x = row->steps[step->number].factors;
  const int64_t words = step->granules * GRANULE_WORDS;
  float scales[GEMM_STREAMS * VF32_LANES + 4];  // four are looked up from the last on
  GEMM_UNROLLED(int64_t j = 0; j < GEMM_STREAMS; ++j) {
    vf32_store(scales + j * VF32_LANES, step->scales[j]);
  }
  int64_t word = 0;
#pragma GCC unroll 1
  for (; word + VF32_LANES <= words; word += VF32_LANES, x += FACTORS)
    multiply_words(set, step->weights + 4 * word, VF32_LANES, x, scales + word / GRANULE_WORDS,
                   totals);
  if (word < words)
    multiply_words(set, step->weights + 4 * word, words - word, x, scales + word / GRANULE_WORDS,
                   totals);
}

// ---- int4 in integers

// Gives the step's weights in stream `j`.
BELAY_INLINE const uint8_t *prefetch_nibbles(const column_set *set, const step_state *step,
                                             int64_t j) {
  const uint8_t *weights = step->weights + j * set->spacing_bytes;
  GEMM_UNROLLED(int64_t line = 0; line < STEP / 2; line += BELAY_LINE_BYTES) {
    belay_prefetch(weights, set->ahead_bytes + line);
  }
  return weights;
}

BELAY_INLINE void dot_digits(bool fine, const digit_step *x, const column_set *set,
                             const step_state *step, vf32 totals[GEMM_STREAMS]) {
  GEMM_UNROLLED(int64_t j = 0; j < GEMM_STREAMS; ++j) {
    vu32 sum, fine_sum;
    __asm__("" : "+r"(x));  // or the loads of the digits are hoisted, only to be spilled
    digit_step_dot(x, fine, prefetch_nibbles(set, step, j), &sum, &fine_sum);
    totals[j] = vf32_fma(digit_step_total(x, fine, sum, fine_sum), step->scales[j], totals[j]);
  }
}

// The streams take turns, so the digits come from the second cache at most once. Their totals are
// long chains of dependent instructions, which overlap best when they are all left to the end.
BELAY_INLINE void multiply_digits(bool fine, const prepared_row *row, const column_set *set,
                                  const step_state *step, vf32 totals[GEMM_STREAMS]) {
  const digit_step *x = &row->steps[step->number].digits;
  if (row->dots_quads) {
    dot_digits(fine, x, set, step, totals);
    return;
  }
  vu16 sums[GEMM_STREAMS][DIGITS];
#pragma GCC unroll 1
  for (int64_t j = 0; j < GEMM_STREAMS; ++j) {
    __asm__("" : "+r"(x));
    digit_step_multiply(x, fine, prefetch_nibbles(set, step, j), sums[j]);
  }
  GEMM_UNROLLED(int j = 0; j < GEMM_STREAMS; ++j) {
    const vu32 fine_sum = fine ? vu32_add_halves(sums[j][0], 1) + x->fine_start : (vu32){0};
    const vf32 total = digit_step_total(x, fine, digits_join(sums[j]) + x->start, fine_sum);
    totals[j] = vf32_fma(total, step->scales[j], totals[j]);
  }
}

// ---- The driver

// A step that is not full would cost as much in digits as a full one. After one that has too wide a
// range, the others probably have too.
static bool arrange_nibbles(float *x, prepared_row *row) {
  bool tries_digits = VECTOR_DOTS_BYTES;
  for (int64_t step = 0; step * VF32_LANES < row->granules; ++step, x += STEP) {
    const int64_t granules = belay_min(row->granules - step * VF32_LANES, VF32_LANES);
    nibble_step *to = &row->steps[step];
    if (tries_digits && granules == VF32_LANES)
      row->digit_counts[step] = digit_step_init(&to->digits, x);
    tries_digits = row->digit_counts[step] != 0;
    if (!tries_digits && !arrange_words(x, granules * GRANULE_WORDS, to->factors)) return false;
  }
  return true;
}

// For rows from `first` on. A vector of scales that would pass the column's last starts earlier.
static void number_groups(int64_t first, int64_t group_size, prepared_row *row) {
  const int64_t group_granules = group_size / GRANULE;
  int64_t passed = first / GRANULE % group_granules;  // of the current group
  row->groups = belay_ceil_div(passed + row->granules, group_granules);
  const int64_t last_start = belay_max(row->groups - VF32_LANES, 0);
  vi32 plain_order = {0}, digit_order = {0};
  for (int lane = 0; lane < VF32_LANES; ++lane) {
    plain_order[lane] = lane;
    digit_order[lane] = digit_granule(lane);
  }
  int32_t group = 0;
  for (int64_t step = 0; step * VF32_LANES < row->granules; ++step) {
    const int32_t start = (int32_t)belay_min(group, last_start);
    const int64_t granules = belay_min(row->granules - step * VF32_LANES, VF32_LANES);
    const vi32 order = row->digit_counts[step] ? digit_order : plain_order;
    vi32 lanes = (vi32){0} + (group - start);
    for (int32_t i = 1; i <= granules; ++i) {
      if (++passed < group_granules) continue;
      passed = 0;
      ++group;
      if (i < granules) lanes -= order >= i;
    }
    row->first_groups[step] = start;
    row->lane_groups[step] = lanes;
  }
}

BELAY_INLINE void load_scales(aclDataType dtype, const prepared_row *row, const column_set *set,
                              step_state *step) {
  const char *first = set->scales + row->first_groups[step->number] * gemm_type_size(dtype);
  GEMM_UNROLLED(int64_t j = 0; j < GEMM_STREAMS; ++j) {
    const char *scales = first + j * set->scale_spacing_bytes;
    belay_prefetch(scales, set->scale_ahead_bytes);
    step->scales[j] =
        vf32_permute(vf32_load_as(dtype, scales, 0, VF32_LANES), row->lane_groups[step->number]);
  }
}

BELAY_INLINE void multiply_step(int bits, const prepared_row *row, const column_set *set,
                                int64_t number, bool is_full, vf32 totals[GEMM_STREAMS]) {
  step_state step;
  step.weights = set->weights + number * STEP * bits / 8;
  step.number = number;
  step.granules = is_full ? VF32_LANES : row->granules % VF32_LANES;
  GEMM_FOR_TYPE(set->scale_dtype, load_scales, row, set, &step);
  if (bits == 8)
    multiply_bytes(row, set, &step, totals);
  else if (!VECTOR_DOTS_BYTES || !is_full || row->digit_counts[number] == 0)
    multiply_nibbles(row, set, &step, totals);
  else if (row->digit_counts[number] == DIGITS)
    multiply_digits(true, row, set, &step, totals);
  else
    multiply_digits(false, row, set, &step, totals);
}

BELAY_INLINE void multiply_columns_as(int bits, const prepared_row *row, const column_set *set,
                                      float *sums, int64_t spacing) {
  const int64_t steps = row->granules / VF32_LANES;
  vf32 totals[GEMM_STREAMS] = {0};
  for (int64_t step = 0; step < steps; ++step) multiply_step(bits, row, set, step, true, totals);
  if (row->granules % VF32_LANES) multiply_step(bits, row, set, steps, false, totals);
  gemm_streams_sum(totals, false, sums, spacing);
}

__attribute__((noinline)) static void multiply_columns(int bits, const prepared_row *row,
                                                       const column_set *set, float *sums,
                                                       int64_t spacing) {
  if (bits == 8)
    multiply_columns_as(8, row, set, sums, spacing);
  else
    multiply_columns_as(4, row, set, sums, spacing);
}

static void multiply_block(const belay_quantized *w, const belay_submatrix *block,
                           const prepared_row *row, float *sums) {
  // A whole vector is loaded from each column's first scale on.
  _Alignas(BELAY_LINE_BYTES) float stage[GEMM_STREAMS * STAGED_SCALES + VF32_LANES];
  const belay_matrix by_column = belay_matrix_transposed(w->scales);
  const bool stages = by_column.column_stride != 1 || row->groups < VF32_LANES;
  const int64_t most = stages ? belay_min(STAGED_SCALES / row->groups, 32) : block->columns;
  const int64_t group = block->row / w->group_size;
  const int64_t stride_bytes = w->column_stride * w->bits / 8;
  const uint8_t *weights = w->data + block->column * stride_bytes + block->row * w->bits / 8;
  // As measured on Zen 5, these streams want twice the usual distance.
  column_set set = {.ahead_bytes = 2 * gemm_bytes_ahead(block->rows * w->bits / 8, stride_bytes),
                    .scale_dtype = stages ? ACL_FLOAT : by_column.dtype};
  const int64_t scale_size = gemm_type_size(set.scale_dtype);
  const int64_t scale_stride_bytes = (stages ? row->groups : by_column.row_stride) * scale_size;
  if (!stages)
    set.scale_ahead_bytes = gemm_bytes_ahead(row->groups * scale_size, scale_stride_bytes);
  for (gemm_streams s = gemm_streams_start(block->columns); s.column < block->columns;) {
    const int64_t count = s.spacing ? belay_min(most, s.spacing - s.column) : 1;
    const int64_t column = block->column + s.column;
    for (int64_t j = 0; stages && j < GEMM_STREAMS; ++j) {
      belay_pack_rows(&by_column,
                      &(belay_submatrix){column + j * s.spacing, count, group, row->groups},
                      stage + j * STAGED_SCALES, row->groups);
    }
    const char *scales = stages ? (const void *)stage : belay_matrix_at(&by_column, column, group);
    set.spacing_bytes = s.spacing * stride_bytes;
    set.scale_spacing_bytes = stages ? STAGED_SCALES * scale_size : s.spacing * scale_stride_bytes;
    for (int64_t i = 0; i < count; ++i) {
      set.weights = weights + (s.column + i) * stride_bytes;
      set.scales = scales + i * scale_stride_bytes;
      multiply_columns(w->bits, row, &set, sums + s.column + i, s.spacing);
    }
    gemm_streams_advance(&s, count);
  }
}

// A small matrix is over before its streams are up to speed, so they start while x is prepared.
BELAY_INLINE void start_streams(const belay_quantized *w, const belay_submatrix *block) {
  enum { BYTES = 1024 };
  const int64_t spacing = gemm_streams_start(block->columns).spacing;
  for (int64_t j = 0; j < GEMM_STREAMS; ++j) {
    const int64_t column = block->column + j * spacing;
    const void *scales = belay_matrix_at(&w->scales, block->row / w->group_size, column);
    const int64_t first = (column * w->column_stride + block->row) * w->bits / 8;
    for (int64_t at = 0; at < BYTES / 2; at += BELAY_LINE_BYTES) belay_prefetch(scales, at);
    for (int64_t at = 0; at < BYTES; at += BELAY_LINE_BYTES) belay_prefetch(w->data, first + at);
  }
}

static bool multiply(const belay_quantized *w, const belay_submatrix *block, float *x, float *work,
                     float *sums) {
  if (w->row_stride != 1 || w->runs.width || w->offsets.data || w->column_stride * w->bits % 8 ||
      (w->group_size | block->row | block->rows) % GRANULE) {
    return false;
  }
  start_streams(w, block);
  prepared_row row;
  row.x = x;
  row.dots_quads = belay_features_current() & BELAY_HAS_BYTE_DOT;
  row.steps = (nibble_step *)work;
  row.granules = block->rows / GRANULE;
  memset(row.digit_counts, 0, sizeof row.digit_counts);
  if (w->bits == 4 && !arrange_nibbles(x, &row)) return false;
  number_groups(block->row, w->group_size, &row);
  multiply_block(w, block, &row, sums);
  return true;
}

const belay_quantized_row BELAY_ISA_NAME(belay_gemm_quantized_row) = {multiply};
