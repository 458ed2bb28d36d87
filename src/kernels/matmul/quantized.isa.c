// Quantized weights: expanding blocks of them, and multiplying a row by them without expanding.
#include "kernels/matmul/quantized.h"

#include "base/arith.h"
#include "kernels/matmul/blocks.h"
#include "kernels/matmul/streams.h"
#include "kernels/matmul/tile.h"

static const gemm_packing *const packing = &BELAY_ISA_NAME(belay_gemm_packing);

// The fast paths take groups that are a multiple of this.
enum { GRANULE = 32 };

// ---- Expanding

enum { RUN = 2048 };

typedef int8_t vi8 __attribute__((vector_size(sizeof(vf32))));
typedef uint16_t vu16 __attribute__((vector_size(sizeof(vf32))));
typedef uint8_t vu8_half __attribute__((vector_size(sizeof(vf32) / 2)));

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
    for (; i + (int64_t)sizeof(vu16) <= count; i += sizeof(vu16)) {
      vu8_half bytes;
      memcpy(&bytes, pairs + i / 2, sizeof bytes);
      const vu16 pair = __builtin_convertvector(bytes, vu16);
      const vu16 halves = (pair | pair << 4) & 0x0f0f;
      vf32_store(buffer + i, (vf32)(((vi8)halves ^ 8) - 8));
    }
  }
  for (; i < count; ++i) buffer[i] = integer_at(w, first + i * stride);
  return buffer;
}

BELAY_INLINE vf32 load_integers(const int8_t *from) { return vf32_from_i32(vi32_load_i8(from)); }

// Writes `count` dense weights, whose groups start `skipped` elements before them.
BELAY_INLINE void expand_groups(const int8_t *q, int64_t count, int64_t group_size, int64_t skipped,
                                const float *scales, const float *offsets, float *to) {
  for (int64_t i = 0, g = 0, end = group_size - skipped; i < count; ++g, end += group_size) {
    const float scale = scales[g];
    const float offset = offsets ? offsets[g] : -0.0F;  // adding which folds away
    const int64_t stop = belay_min(end, count);
    for (; i + GRANULE <= stop; i += GRANULE) {
      GEMM_UNROLLED(int64_t v = 0; v < GRANULE; v += VF32_LANES) {
        vf32_store(to + i + v, (load_integers(q + i + v) + offset) * scale);
      }
    }
    for (; i < stop; ++i) to[i] = ((float)q[i] + offset) * scale;
  }
}

// At most RUN rows of dense columns, each of which becomes a row of `to`.
static void expand_columns(const belay_quantized *w, const belay_block *block, float *to,
                           int64_t to_stride) {
  enum { COLUMNS_AHEAD = 4 };
  int8_t buffer[RUN];
  float scales[RUN];
  float offsets[RUN];
  const belay_matrix by_column[] = {belay_matrix_transposed(w->scales),
                                    belay_matrix_transposed(w->offsets)};
  const int64_t skipped = block->row % w->group_size;
  const int64_t groups = belay_ceil_div(skipped + block->rows, w->group_size);
  const int64_t together = RUN / groups;
  for (int64_t c = 0, place = 0; c < block->columns; ++c, ++place, to += to_stride) {
    if (c == 0 || place == together) {
      const belay_block part = {block->column + c, belay_min(together, block->columns - c),
                                block->row / w->group_size, groups};
      packing->rows(&by_column[0], &part, scales, groups);
      if (w->offsets.data) packing->rows(&by_column[1], &part, offsets, groups);
      place = 0;
    }
    const int64_t first = block->row + (block->column + c) * w->column_stride;
    for (int64_t byte = 0; byte < block->rows * w->bits / 8; byte += BELAY_LINE_BYTES)
      belay_prefetch(w->data, (first + COLUMNS_AHEAD * w->column_stride) * w->bits / 8 + byte);
    const int8_t *q = as_bytes(w, first, 1, block->rows, buffer);
    const int64_t at = place * groups;
    if (w->offsets.data)
      expand_groups(q, block->rows, w->group_size, skipped, scales + at, offsets + at, to);
    else
      expand_groups(q, block->rows, w->group_size, skipped, scales + at, NULL, to);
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
    const belay_block transposed = gemm_block_transposed(&run);
    if (w->row_stride == 1)
      expand_columns(w, &transposed, to + c, to_stride);
    else
      expand_rows(w, &run, to + c, to_stride);
  }
}

// ---- Multiplying
//
// Each lane takes a 32-bit word of weights, and a step is one vector of words. A weight is masked
// where it lies, with no shift, so it comes out too large by a power of two, which is divided out
// of x beforehand. The mask loses the sign of all but a word's top weight; the others are first
// biased to be positive, and each sum starts from what undoes that. So a weight costs a mask, a
// conversion and a multiply-add, and x keeps every bit.

enum {
  MAX_STEPS = BELAY_QUANTIZED_MAX_DEPTH / 4 / VF32_LANES,
  STREAM_SCALES = 1024,  // widened at a time for each stream
};

// The row x, as the inner loop wants it.
typedef struct prepared_row {
  // For each step: x for each place in a word; the start of the sums; each lane's group, counted
  // from the step's first.
  vf32 *vectors;
  int32_t first_groups[MAX_STEPS];
  int64_t words, groups;
} prepared_row;

// False if x has an infinity or a NaN, which would not survive the bias.
BELAY_INLINE bool arrange_x(int bits, float *x, prepared_row *row) {
  const int places = 32 / bits;
  const int64_t padding = belay_round_up(row->words, VF32_LANES) - row->words;
  if (padding) memset(x + row->words * places, 0, sizeof(float) * (size_t)(padding * places));
  vf32 zero_if_finite = vf32_zero();
  vf32 *to = row->vectors;
  for (int64_t word = 0; word < row->words; word += VF32_LANES, to += places + 2) {
    vf32 start = vf32_zero();
    GEMM_UNROLLED(int first = 0; first < places; first += VF32_LANES) {
      vf32 square[VF32_LANES];
      GEMM_UNROLLED(int lane = 0; lane < VF32_LANES; ++lane) {
        square[lane] = vf32_load(x + (word + lane) * places + first);
      }
      vf32_transpose(square);
      GEMM_UNROLLED(int i = 0; i < (places < VF32_LANES ? places : VF32_LANES); ++i) {
        const int place = first + i;
        if (place < places - 1) start -= square[i] * (float)(1 << (bits - 1));
        to[place] = square[i] * (1 / (float)(1 << bits * place));
      }
    }
    to[places] = start;
    zero_if_finite += start * 0;
  }
  return !vi32_any(zero_if_finite != 0);
}

// For rows from `first` on.
BELAY_INLINE void number_groups(int bits, int64_t first, int64_t group_size, prepared_row *row) {
  const int64_t places = 32 / bits;
  const int64_t group_words = group_size / places;
  int64_t end = group_words - first / places % group_words;  // of the current group
  int32_t group = 0;
  for (int64_t word = 0, step = 0; word < row->words; word += VF32_LANES, ++step) {
    if (end == word) {
      end += group_words;
      ++group;
    }
    row->first_groups[step] = group;
    vi32 lanes = {0};
    for (; end < belay_min(word + VF32_LANES, row->words); end += group_words, ++group)
      lanes -= ~vi32_first(end - word);
    row->vectors[step * (places + 2) + places + 1] = (vf32)lanes;
  }
  row->groups = group + 1;
}

typedef struct column_set {
  const uint8_t *weights;  // of the first stream
  int64_t spacing_bytes, ahead_bytes;
  const float *scales;  // each stream's are STREAM_SCALES after the last's
} column_set;

BELAY_INLINE void multiply_step(int bits, const prepared_row *row, column_set set, int64_t step,
                                int64_t count, vf32 totals[GEMM_STREAMS]) {
  const int places = 32 / bits;
  const vf32 *x = row->vectors + step * (places + 2);
  const uint8_t *weights = set.weights + step * (int64_t)sizeof(vf32);
  vu32 words[GEMM_STREAMS];
  vf32 sums[GEMM_STREAMS];
  GEMM_UNROLLED(int64_t j = 0; j < GEMM_STREAMS; ++j) {
    const uint32_t bias = bits == 4 ? 0x08888888 : 0x00808080;
    words[j] = (vu32)vf32_load_as(ACL_FLOAT, weights + j * set.spacing_bytes, 0, count) ^ bias;
    sums[j] = x[places];
  }
  GEMM_UNROLLED(int i = 0; i < places; ++i) {
    const uint32_t mask = ((1U << bits) - 1) << bits * i;
    GEMM_UNROLLED(int j = 0; j < GEMM_STREAMS; ++j) {
      sums[j] = vf32_fma(vf32_from_i32((vi32)(words[j] & mask)), x[i], sums[j]);
    }
  }
  GEMM_UNROLLED(int64_t j = 0; j < GEMM_STREAMS; ++j) {
    const float *scales = set.scales + j * STREAM_SCALES + row->first_groups[step];
    const vf32 scale = places * VF32_LANES <= GRANULE ? vf32_splat(*scales)
                                                      : vf32_lookup4(scales, (vi32)x[places + 1]);
    totals[j] = vf32_fma(sums[j], scale, totals[j]);
  }
}

BELAY_INLINE void multiply_columns(int bits, const prepared_row *row, column_set set, float *sums,
                                   int64_t spacing) {
  const int64_t steps = row->words / VF32_LANES;
  vf32 totals[GEMM_STREAMS] = {0};
  for (int64_t step = 0; step < steps; ++step) {
    GEMM_UNROLLED(int64_t j = 0; j < GEMM_STREAMS; ++j) {
      belay_prefetch(set.weights + step * (int64_t)sizeof(vf32) + j * set.spacing_bytes,
                     set.ahead_bytes);
    }
    multiply_step(bits, row, set, step, VF32_LANES, totals);
  }
  if (row->words % VF32_LANES)
    multiply_step(bits, row, set, steps, row->words % VF32_LANES, totals);
  GEMM_UNROLLED(int j = 0; j < GEMM_STREAMS; ++j) sums[j * spacing] = vf32_sum(totals[j]);
}

BELAY_INLINE bool multiply_as(int bits, const belay_quantized *w, const belay_block *block,
                              float *x, float *work, float *sums) {
  prepared_row row;
  row.vectors = (vf32 *)work;
  row.words = block->rows * bits / 32;
  if (!arrange_x(bits, x, &row)) return false;
  number_groups(bits, block->row, w->group_size, &row);

  // Four are looked up from the last scale on.
  _Alignas(BELAY_LINE_BYTES) float scales[GEMM_STREAMS * STREAM_SCALES + 4];
  const belay_matrix by_column = belay_matrix_transposed(w->scales);
  const int64_t scale_size = gemm_type_size(by_column.dtype);
  const int64_t scale_stride = by_column.row_stride * scale_size;
  const int64_t group = block->row / w->group_size;
  const int64_t most = belay_min(STREAM_SCALES / row.groups, 32);
  const int64_t stride_bytes = w->column_stride * bits / 8;
  const uint8_t *weights = w->data + block->column * stride_bytes + block->row * bits / 8;
  column_set set = {.ahead_bytes = gemm_bytes_ahead(row.words * 4, stride_bytes)};
  for (gemm_streams s = gemm_streams_start(block->columns); s.column < block->columns;) {
    const int64_t count = (s.spacing ? belay_min(most, s.spacing - s.column) : 1);
    const int64_t column = block->column + s.column;
    for (int64_t j = 0; j < GEMM_STREAMS; ++j) {
      packing->rows(&by_column, &(belay_block){column + j * s.spacing, count, group, row.groups},
                    scales + j * STREAM_SCALES, row.groups);
    }
    set.spacing_bytes = s.spacing * stride_bytes;
    const void *packed = belay_matrix_at(&by_column, column, group);
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t line = 0; line < row.groups * scale_size; line += BELAY_LINE_BYTES) {
        GEMM_UNROLLED(int64_t j = 0; j < GEMM_STREAMS; ++j) {
          belay_prefetch(packed, (count + i + j * s.spacing) * scale_stride + line);
        }
      }
      set.weights = weights + (s.column + i) * stride_bytes;
      set.scales = scales + i * row.groups;
      multiply_columns(bits, &row, set, sums + s.column + i, s.spacing);
    }
    gemm_streams_advance(&s, count);
  }
  return true;
}

static bool multiply(const belay_quantized *w, const belay_block *block, float *x, float *work,
                     float *sums) {
  if (w->row_stride != 1 || w->offsets.data || w->column_stride * w->bits % 8 ||
      (w->group_size | block->row | block->rows) % GRANULE) {
    return false;
  }
  return w->bits == 8 ? multiply_as(8, w, block, x, work, sums)
                      : multiply_as(4, w, block, x, work, sums);
}

const belay_quantized_kernels BELAY_ISA_NAME(belay_gemm_quantized) = {fill, multiply};
