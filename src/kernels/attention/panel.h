// Attention on the register tile, for *.isa.c files.
//
// Everything is held transposed, in panels with one query in each of PANEL lanes and a row for each
// key or element. So the softmax never sums across a vector, and keys and values, which the tile
// reads an element at a time, are never transposed.
#ifndef BELAY_KERNELS_ATTENTION_PANEL_H_
#define BELAY_KERNELS_ATTENTION_PANEL_H_

#include "kernels/attention/softmax.h"
#include "kernels/convert.h"
#include "kernels/matmul/tile.h"

#define PANEL GEMM_COLUMNS

// Rows of PANEL floats.
typedef struct panel {
  float *data;
  int64_t stride;
} panel;

// Floats that are read an element at a time.
typedef struct scalars {
  const float *data;
  int64_t row_stride, depth_stride;
} scalars;

BELAY_INLINE float *panel_at(panel x, int64_t row, int64_t vector) {
  return x.data + row * x.stride + vector * VF32_LANES;
}

BELAY_INLINE void product_tile(int rows, int64_t row, int64_t depth, scalars a, panel b,
                               const float *carry, panel c) {
  gemm_tile tile;
  gemm_tile_zero(&tile);
  gemm_tile_multiply(&tile, rows, GEMM_VECTORS, depth, a.data + row * a.row_stride, a.row_stride,
                     a.depth_stride, b.data, b.stride);
  if (carry) {
    GEMM_UNROLLED(int64_t v = 0; v < GEMM_VECTORS; ++v) {
      const vf32 factor = vf32_load(carry + v * VF32_LANES);
      GEMM_UNROLLED(int i = 0; i < rows; ++i) {
        tile.sums[i][v] = vf32_fma(vf32_load(panel_at(c, row + i, v)), factor, tile.sums[i][v]);
      }
    }
  }
  gemm_tile_store(&tile, rows, GEMM_VECTORS, panel_at(c, row, 0), c.stride);
}

// c = a b + c * carry, with a factor for each lane, or c = a b if that is null. Each product is
// summed apart before it joins c, which keeps long sums accurate.
static __attribute__((noinline)) void panel_product(int64_t rows, int64_t depth, scalars a, panel b,
                                                    const float *carry, panel c) {
  int64_t row = 0;
  // Two rows are too few to fill the pipelines, so 8 are done as 4 and 4.
  for (; rows - row >= GEMM_ROWS && rows - row != 8; row += GEMM_ROWS)
    product_tile(GEMM_ROWS, row, depth, a, b, carry, c);
  for (; rows - row >= 4; row += 4) product_tile(4, row, depth, a, b, carry, c);
  for (; row < rows; ++row) product_tile(1, row, depth, a, b, carry, c);
}

// Packs the first `depth` elements of `count` rows of `x`, each into a lane.
static inline void panel_pack(const belay_matrix *x, int64_t row, int64_t count, int64_t depth,
                              float *to) {
  const belay_matrix transposed = belay_matrix_transposed(*x);
  belay_pack_panels(&transposed, &(belay_submatrix){0, depth, row, count}, to);
}

// The reverse: lane i, times its factor, becomes row i of `block`.
static inline void panel_store(panel from, const float *factors, const belay_matrix *to,
                               belay_submatrix block) {
  enum { RUN = 128 };
  if (!to->data) return;
  const belay_convert_fn convert = belay_converter(to->dtype, ACL_FLOAT);
  _Alignas(vf32) float stage[VF32_LANES][RUN];
  for (int64_t v = 0; v * VF32_LANES < block.rows; ++v) {
    const vf32 factor = vf32_load(factors + v * VF32_LANES);
    for (int64_t column = 0; column < block.columns; column += RUN) {
      const int64_t run = belay_min(RUN, block.columns - column);
      for (int64_t at = 0; at < run; at += VF32_LANES) {
        vf32 square[VF32_LANES];
        GEMM_UNROLLED(int64_t i = 0; i < VF32_LANES; ++i) {
          square[i] = vf32_load(panel_at(from, column + belay_min(at + i, run - 1), v)) * factor;
        }
        vf32_transpose(square);
        GEMM_UNROLLED(int i = 0; i < VF32_LANES; ++i) vf32_store(stage[i] + at, square[i]);
      }
      for (int64_t i = 0; i < belay_min(VF32_LANES, block.rows - v * VF32_LANES); ++i)
        convert(run, belay_matrix_at(to, block.row + v * VF32_LANES + i, block.column + column),
                to->column_stride, stage[i], 1);
    }
  }
}

// Up to PANEL queries of one head, and the keys of the current block that they see.
typedef struct panel_queries {
  const attention_head *head;
  int64_t first, count;
  attention_extent extent;
  float *packed;
} panel_queries;

// One block of keys and values as float32 rows, and room for the bias of a panel.
typedef struct panel_block {
  int64_t depth, value_depth;
  int64_t pitch;  // an odd number of cache lines, so that a column is spread over the cache's sets
  int64_t first;  // the key in row 0
  float *keys, *values;
  float *bias_rows, *bias;
} panel_block;

static inline void panel_block_init(panel_block *block, const attention_sizes *sizes,
                                    attention_buffers *buffers) {
  block->depth = sizes->depth;
  block->value_depth = sizes->value_depth;
  block->pitch = belay_round_up(belay_max(sizes->depth, sizes->value_depth), 16) | 16;
  block->keys = attention_take(buffers, ATTENTION_BLOCK * block->pitch);
  block->values = attention_take(buffers, ATTENTION_BLOCK * block->pitch);
  block->bias_rows = attention_take(buffers, ATTENTION_BLOCK * PANEL);
  block->bias = attention_take(buffers, ATTENTION_BLOCK * PANEL);
}

// Finds what each of `count` panels sees of the block at `key`, and packs the union, which it
// gives.
static inline attention_extent panel_block_load(panel_block *block, panel_queries *const *panels,
                                                int64_t count, int64_t key) {
  attention_extent all = {0};
  for (int64_t p = 0; p < count; ++p) {
    panel_queries *q = panels[p];
    q->extent = BELAY_ISA_NAME(belay_attention_masking).extent(q->head, q->first, q->count, key);
    all = attention_extent_union(all, q->extent);
  }
  if (attention_extent_is_empty(all)) return all;
  const attention_head *head = panels[0]->head;
  block->first = all.begin;
  attention_cache_pack(&head->key, all.begin, all.end, block->keys, block->pitch);
  if (head->key.depth < block->depth)
    attention_cache_pack(&head->key_tail, all.begin, all.end, block->keys + head->key.depth,
                         block->pitch);
  attention_cache_pack(&head->value, all.begin, all.end, block->values, block->pitch);
  return all;
}

// The keys or values that `q` sees, by rows and by columns.
static inline scalars panel_rows(const panel_block *block, const float *data,
                                 const panel_queries *q) {
  return (scalars){data + (q->extent.begin - block->first) * block->pitch, block->pitch, 1};
}

static inline scalars panel_columns(const panel_block *block, const float *data,
                                    const panel_queries *q) {
  return (scalars){panel_rows(block, data, q).data, 1, block->pitch};
}

// Writes a row of scores for each key that `q` sees, and raises `largest` to them.
static inline void panel_scores(const panel_block *block, const panel_queries *q, panel scores,
                                vf32 largest[GEMM_VECTORS]) {
  const int64_t keys = q->extent.end - q->extent.begin;
  panel_product(keys, block->depth, panel_rows(block, block->keys, q), (panel){q->packed, PANEL},
                NULL, scores);
  const bool biased = !q->extent.plain;
  if (biased) {
    for (int64_t i = 0; i < q->count; ++i)
      BELAY_ISA_NAME(belay_attention_masking)
          .row(q->head, q->first + i, q->extent, block->bias_rows + i * ATTENTION_BLOCK);
    panel_pack(&(belay_matrix){.data = block->bias_rows, ACL_FLOAT, ATTENTION_BLOCK, 1}, 0,
               q->count, keys, block->bias);
  }
  const float *bias = block->bias;
  const vf32 scale = vf32_splat(q->head->params->scale);
  const vf32 bias_scale = vf32_splat(q->head->params->bias_scale);
  vf32 found[GEMM_VECTORS];
  GEMM_UNROLLED(int v = 0; v < GEMM_VECTORS; ++v) found[v] = largest[v];
  for (int64_t k = 0; k < keys; ++k) {
    GEMM_UNROLLED(int64_t v = 0; v < GEMM_VECTORS; ++v) {
      vf32 score = vf32_load(panel_at(scores, k, v)) * scale;
      if (biased)
        score = attention_biased(score, vf32_load(bias + k * PANEL + v * VF32_LANES), bias_scale);
      vf32_store(panel_at(scores, k, v), score);
      found[v] = vf32_max(score, found[v]);
    }
  }
  GEMM_UNROLLED(int v = 0; v < GEMM_VECTORS; ++v) largest[v] = found[v];
}

// Applies dropout, if there is any, to a row for each key that `q` sees.
static inline void panel_drop(const panel_queries *q, panel x) {
  enum { RUN = 24 };  // this many bits, at any offset, lie within a word
  const attention_head *head = q->head;
  const belay_view *keep = &head->call->inputs[BELAY_ATTENTION_KEEP];
  if (!belay_view_present(keep)) return;
  const uint8_t *bytes = keep->data;
  const int64_t heads = head->call->inputs[BELAY_ATTENTION_QUERY].dims[AXIS_HEAD];
  const int64_t first_row =
      (head->batch * heads + head->index) * head->span->queries.room + q->first;
  const vf32 scale = vf32_splat(head->params->keep_scale);
  for (int64_t key = q->extent.begin; key < q->extent.end; key += RUN) {
    const int64_t run = belay_min(RUN, q->extent.end - key);
    uint32_t words[PANEL] = {0};
    for (int64_t i = 0; i < q->count; ++i) {
      const int64_t bit = head->span->first_bit + (first_row + i) * head->span->keys.used + key;
      for (int64_t b = (bit + run - 1) / 8; b >= bit / 8; --b) words[i] = words[i] << 8 | bytes[b];
      words[i] >>= bit % 8;
    }
    for (int64_t v = 0; v < GEMM_VECTORS; ++v) {
      vu32 bits = (vu32)vf32_load(words + v * VF32_LANES);
      for (int64_t k = 0; k < run; ++k, bits >>= 1) {
        float *at = panel_at(x, key - q->extent.begin + k, v);
        vf32_store(at, vf32_select((bits & 1) != 0, vf32_load(at) * scale, vf32_zero()));
      }
    }
  }
}

#endif  // BELAY_KERNELS_ATTENTION_PANEL_H_
