// Multiplies a row by quantized weights without expanding them.
//
// The weights are read as the streams of streams.h, a step at a time. A step has as many granules
// as a vector has lanes, so that one vector holds its scales. x keeps every bit.
#include "base/arith.h"
#include "kernels/matmul/blocks.h"
#include "kernels/matmul/digits.h"
#include "kernels/matmul/streams.h"

enum {
  GRANULE = BELAY_QUANTIZED_GRANULE,
  STEP = GRANULE * VF32_LANES,
  MAX_STEPS = BELAY_QUANTIZED_MAX_DEPTH / STEP,
  STAGED_SCALES = 1024,  // for each stream, if they cannot be read where they lie
};

typedef enum method {
  AS_BYTES,    // int8, converted to floats
  AS_NIBBLES,  // int4, likewise
  AS_DIGITS,   // int4, by digits.h
} method;

// The row x, as its method wants it, and where each granule's scale is.
typedef struct prepared_row {
  const float *x;
  vf32 *nibble_factors;
  digit_step *digit_steps;
  bool needs_fine[MAX_STEPS];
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

// For each vector of words, there is x for each place in a word, and then the start of the sums.
enum { PLACES = 8, FACTORS = PLACES + 1, GRANULE_WORDS = GRANULE / PLACES };

// False if x has an infinity or a NaN, which would not survive the bias.
static bool arrange_nibbles(float *x, prepared_row *row) {
  const int64_t words = row->granules * GRANULE_WORDS;
  const int64_t padding = belay_round_up(words, VF32_LANES) - words;
  if (padding) memset(x + words * PLACES, 0, sizeof(float) * (size_t)(padding * PLACES));
  vf32 zero_if_finite = vf32_zero();
  vf32 *to = row->nibble_factors;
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
  const vf32 *x = row->nibble_factors + step->number * GRANULE_WORDS * FACTORS;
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

// False if floats would be as fast, or x cannot be written in digits.
static bool arrange_digits(prepared_row *row) {
  // A step costs what three vectors of words do in floats, even if it is not full.
  const int64_t steps = belay_ceil_div(row->granules, VF32_LANES);
  if (3 * steps >= belay_ceil_div(row->granules * GRANULE_WORDS, VF32_LANES)) return false;
  for (int64_t step = 0; step < steps; ++step) {
    const int digits = digit_step_init(&row->digit_steps[step], row->x + step * STEP,
                                       row->granules - step * VF32_LANES);
    if (digits == 0) return false;
    row->needs_fine[step] = digits == DIGITS;
  }
  return true;
}

// The streams take turns, so the digits come from the second cache at most once. Their totals are
// long chains of dependent instructions, which overlap best when they are all left to the end.
BELAY_INLINE void multiply_digits(bool fine, const prepared_row *row, const column_set *set,
                                  const step_state *step, vf32 totals[GEMM_STREAMS]) {
  const digit_step *x = &row->digit_steps[step->number];
  vu16 sums[GEMM_STREAMS][DIGITS];
#pragma GCC unroll 1
  for (int64_t j = 0; j < GEMM_STREAMS; ++j) {
    const uint8_t *weights = step->weights + j * set->spacing_bytes;
    GEMM_UNROLLED(int64_t line = 0; line < STEP / 2; line += BELAY_LINE_BYTES) {
      belay_prefetch(weights, set->ahead_bytes + line);
    }
    __asm__("" : "+r"(x));  // or the loads of the digits are hoisted, only to be spilled
    digit_step_multiply(x, fine, weights, step->granules * GRANULE_WORDS, sums[j]);
  }
  GEMM_UNROLLED(int j = 0; j < GEMM_STREAMS; ++j) {
    totals[j] = vf32_fma(digit_step_total(x, fine, sums[j]), step->scales[j], totals[j]);
  }
}

// ---- The driver

// For rows from `first` on. A vector of scales that would pass the column's last starts earlier.
static void number_groups(method how, int64_t first, int64_t group_size, prepared_row *row) {
  const int64_t group_granules = group_size / GRANULE;
  int64_t passed = first / GRANULE % group_granules;  // of the current group
  row->groups = belay_ceil_div(passed + row->granules, group_granules);
  const int64_t last_start = belay_max(row->groups - VF32_LANES, 0);
  vi32 order = {0};
  for (int lane = 0; lane < VF32_LANES; ++lane)
    order[lane] = how == AS_DIGITS ? digit_granule(lane) : lane;
  int32_t group = 0;
  for (int64_t step = 0; step * VF32_LANES < row->granules; ++step) {
    const int32_t start = (int32_t)belay_min(group, last_start);
    const int64_t granules = belay_min(row->granules - step * VF32_LANES, VF32_LANES);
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

BELAY_INLINE void multiply_step(method how, const prepared_row *row, const column_set *set,
                                int64_t number, int64_t granules, vf32 totals[GEMM_STREAMS]) {
  step_state step;
  step.weights = set->weights + number * (how == AS_BYTES ? STEP : STEP / 2);
  step.number = number;
  step.granules = granules;
  GEMM_FOR_TYPE(set->scale_dtype, load_scales, row, set, &step);
  if (how == AS_BYTES)
    multiply_bytes(row, set, &step, totals);
  else if (how == AS_NIBBLES)
    multiply_nibbles(row, set, &step, totals);
  else if (row->needs_fine[number])
    multiply_digits(true, row, set, &step, totals);
  else
    multiply_digits(false, row, set, &step, totals);
}

BELAY_INLINE void multiply_columns_as(method how, const prepared_row *row, const column_set *set,
                                      float *sums, int64_t spacing) {
  const int64_t steps = row->granules / VF32_LANES;
  vf32 totals[GEMM_STREAMS] = {0};
  for (int64_t step = 0; step < steps; ++step)
    multiply_step(how, row, set, step, VF32_LANES, totals);
  if (row->granules % VF32_LANES)
    multiply_step(how, row, set, steps, row->granules % VF32_LANES, totals);
  GEMM_UNROLLED(int j = 0; j < GEMM_STREAMS; ++j) sums[j * spacing] = vf32_sum(totals[j]);
}

__attribute__((noinline)) static void multiply_columns(method how, const prepared_row *row,
                                                       const column_set *set, float *sums,
                                                       int64_t spacing) {
  if (how == AS_BYTES)
    multiply_columns_as(AS_BYTES, row, set, sums, spacing);
  else if (VECTOR_DOTS_BYTES && how == AS_DIGITS)
    multiply_columns_as(AS_DIGITS, row, set, sums, spacing);
  else
    multiply_columns_as(AS_NIBBLES, row, set, sums, spacing);
}

static void multiply_block(method how, const belay_quantized *w, const belay_block *block,
                           const prepared_row *row, float *sums) {
  // A whole vector is loaded from each column's first scale on.
  _Alignas(BELAY_LINE_BYTES) float stage[GEMM_STREAMS * STAGED_SCALES + VF32_LANES];
  const belay_matrix by_column = belay_matrix_transposed(w->scales);
  const bool stages = by_column.column_stride != 1 || row->groups < VF32_LANES;
  const int64_t most = stages ? belay_min(STAGED_SCALES / row->groups, 32) : block->columns;
  const int64_t group = block->row / w->group_size;
  const int64_t stride_bytes = w->column_stride * w->bits / 8;
  const uint8_t *weights = w->data + block->column * stride_bytes + block->row * w->bits / 8;
  column_set set = {.ahead_bytes = gemm_bytes_ahead(block->rows * w->bits / 8, stride_bytes),
                    .scale_dtype = stages ? ACL_FLOAT : by_column.dtype};
  const int64_t scale_size = gemm_type_size(set.scale_dtype);
  const int64_t scale_stride_bytes = (stages ? row->groups : by_column.row_stride) * scale_size;
  if (!stages)
    set.scale_ahead_bytes = gemm_bytes_ahead(row->groups * scale_size, scale_stride_bytes);
  for (gemm_streams s = gemm_streams_start(block->columns); s.column < block->columns;) {
    const int64_t count = s.spacing ? belay_min(most, s.spacing - s.column) : 1;
    const int64_t column = block->column + s.column;
    for (int64_t j = 0; stages && j < GEMM_STREAMS; ++j) {
      belay_pack_rows(&by_column, &(belay_block){column + j * s.spacing, count, group, row->groups},
                      stage + j * STAGED_SCALES, row->groups);
    }
    const char *scales = stages ? (const void *)stage : belay_matrix_at(&by_column, column, group);
    set.spacing_bytes = s.spacing * stride_bytes;
    set.scale_spacing_bytes = stages ? STAGED_SCALES * scale_size : s.spacing * scale_stride_bytes;
    for (int64_t i = 0; i < count; ++i) {
      set.weights = weights + (s.column + i) * stride_bytes;
      set.scales = scales + i * scale_stride_bytes;
      multiply_columns(how, row, &set, sums + s.column + i, s.spacing);
    }
    gemm_streams_advance(&s, count);
  }
}

static bool multiply(const belay_quantized *w, const belay_block *block, float *x, float *work,
                     float *sums) {
  if (w->row_stride != 1 || w->offsets.data || w->column_stride * w->bits % 8 ||
      (w->group_size | block->row | block->rows) % GRANULE) {
    return false;
  }
  prepared_row row;
  row.x = x;
  row.nibble_factors = (vf32 *)work;
  row.digit_steps = (digit_step *)work;
  row.granules = block->rows / GRANULE;
  const method how = w->bits == 8                                ? AS_BYTES
                     : VECTOR_DOTS_BYTES && arrange_digits(&row) ? AS_DIGITS
                                                                 : AS_NIBBLES;
  if (how == AS_NIBBLES && !arrange_nibbles(x, &row)) return false;
  number_groups(how, block->row, w->group_size, &row);
  multiply_block(how, w, block, &row, sums);
  return true;
}

const belay_quantized_row BELAY_ISA_NAME(belay_gemm_quantized_row) = {multiply};
