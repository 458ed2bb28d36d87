// Expands blocks of quantized weights to float32.
#include "kernels/matmul/quantized.h"

#include "base/arith.h"
#include "kernels/matmul/blocks.h"
#include "kernels/matmul/tile.h"
#include "kernels/vector/integers.h"

static const gemm_packing *const packing = &BELAY_ISA_NAME(belay_gemm_packing);

enum { GRANULE = BELAY_QUANTIZED_GRANULE, RUN = 2048 };

typedef int8_t vi8 __attribute__((vector_size(sizeof(vf32))));
typedef uint8_t vu8_half __attribute__((vector_size(sizeof(vf32) / 2)));

static int8_t integer_at(const belay_quantized *w, int64_t index) {
  if (w->bits == 8) return (int8_t)w->data[index];
  return (int8_t)((((w->data[index >> 1] >> (index & 1) * 4) & 15) ^ 8) - 8);
}

// `count` integers as bytes: where they lie if they are so already, or else in `buffer`.
static const int8_t *as_bytes(const belay_quantized *w, int64_t first, int64_t stride,
                              int64_t count, int8_t *buffer) {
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

// The same for the integers from `start` on of the line at `line`, which may be in runs.
static const int8_t *line_as_bytes(const belay_quantized *w, int64_t line, int64_t start,
                                   int64_t stride, int64_t count, int8_t buffer[RUN]) {
  if (!w->runs.width) return as_bytes(w, line + start * stride, stride, count, buffer);
  for (int64_t i = 0, length; i < count; i += length) {
    length = belay_tile_runs_dense(w->runs, start + i, count - i);
    const int64_t first = line + belay_tile_runs_offset(w->runs, start + i);
    belay_prefetch(w->data, first * w->bits / 8 + 4 * BELAY_LINE_BYTES);
    const int8_t *bytes = as_bytes(w, first, 1, length, buffer + i);
    if (bytes == buffer + i) continue;
    if (length == GRANULE)  // the usual width, which is one move
      memcpy(buffer + i, bytes, GRANULE);
    else
      memcpy(buffer + i, bytes, (size_t)length);
  }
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
static void expand_columns(const belay_quantized *w, const belay_submatrix *block, float *to,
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
      const belay_submatrix part = {block->column + c, belay_min(together, block->columns - c),
                                    block->row / w->group_size, groups};
      packing->rows(&by_column[0], &part, scales, groups);
      if (w->offsets.data) packing->rows(&by_column[1], &part, offsets, groups);
      place = 0;
    }
    const int64_t line = (block->column + c) * w->column_stride;
    const int64_t later = block->row + line + COLUMNS_AHEAD * w->column_stride;
    for (int64_t byte = 0; !w->runs.width && byte < block->rows * w->bits / 8;
         byte += BELAY_LINE_BYTES)
      belay_prefetch(w->data, later * w->bits / 8 + byte);
    const int8_t *q = line_as_bytes(w, line, block->row, 1, block->rows, buffer);
    const int64_t at = place * groups;
    if (w->offsets.data)
      expand_groups(q, block->rows, w->group_size, skipped, scales + at, offsets + at, to);
    else
      expand_groups(q, block->rows, w->group_size, skipped, scales + at, NULL, to);
  }
}

// At most RUN columns, where each row of scales serves a run of rows.
static void expand_rows(const belay_quantized *w, const belay_submatrix *block, float *to,
                        int64_t to_stride) {
  int8_t buffer[RUN];
  float scales[RUN];
  float offsets[RUN];
  const int64_t count = block->columns;
  memset(offsets, 0, sizeof(float) * (size_t)count);
  for (int64_t r = 0, next_group = 0; r < block->rows; ++r) {
    const int64_t row = block->row + r;
    if (row >= next_group) {
      const belay_submatrix group = {row / w->group_size, 1, block->column, count};
      packing->rows(&w->scales, &group, scales, 0);
      if (w->offsets.data) packing->rows(&w->offsets, &group, offsets, 0);
      next_group = (group.row + 1) * w->group_size;
    }
    const int8_t *q =
        line_as_bytes(w, row * w->row_stride, block->column, w->column_stride, count, buffer);
    float *out = to + r * to_stride;
    int64_t i = 0;
    for (; i + VF32_LANES <= count; i += VF32_LANES)
      vf32_store(out + i, (load_integers(q + i) + vf32_load(offsets + i)) * vf32_load(scales + i));
    for (; i < count; ++i) out[i] = ((float)q[i] + offsets[i]) * scales[i];
  }
}

// Describes the transpose if the columns are dense, as belay_quantized_matrix says.
static void fill(const void *context, const belay_submatrix *block, float *to, int64_t to_stride) {
  const belay_quantized *w = context;
  for (int64_t c = 0; c < block->columns; c += RUN) {
    const belay_submatrix run = {block->row, block->rows, block->column + c,
                                 belay_min(RUN, block->columns - c)};
    const belay_submatrix transposed = gemm_block_transposed(&run);
    if (w->row_stride == 1)
      expand_columns(w, &transposed, to + c, to_stride);
    else
      expand_rows(w, &run, to + c, to_stride);
  }
}

const belay_quantized_kernels BELAY_ISA_NAME(belay_gemm_quantized) = {fill};
