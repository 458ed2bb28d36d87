// The plans of sparse attention, whose `belay_attention` has the kind BELAY_SPARSE_ATTENTION.
#ifndef BELAY_OPS_ATTENTION_SPARSE_H_
#define BELAY_OPS_ATTENTION_SPARSE_H_

#include "ops/attention/steps.h"

// ---- sparse.c

// Completes `attention` for an operator whose layouts are BSND or TND, or for the keys PA_BSND, and
// whose modes are 0 and 3. It takes the heads and the page size from the shapes. The lengths may be
// on the device. `key_layout` may be null, for that of the query.
belay_status belay_sparse_complete(belay_executor *ex, belay_attention *attention,
                                   const char *key_layout);

// belay_attention_prepare for the kernels of kernels/attention/sparse.h.
belay_status belay_sparse_prepare(belay_executor *ex, const belay_attention *attention,
                                  belay_attention_operands *out_operands);

// A row of `attention.key` has the levels of the key, which is also the value; the bytes of `rope`
// more elements, in the query's type; and those of a float32 scale for each `tile` levels.
belay_status belay_plan_combined_attention(belay_executor *ex, belay_attention attention,
                                           int64_t rope, int64_t tile);

// Completes `attention` for a mask of blocks. Its lengths are plain, even if packed.
belay_status belay_blocks_complete(belay_executor *ex, belay_attention *attention,
                                   const char *key_layout, belay_ints block_shape);
belay_status belay_check_blocks(belay_attention attention, belay_ints block_shape,
                                belay_ints query_lengths, belay_ints key_lengths);

// ---- indexer.c

typedef struct belay_indexer {
  belay_attention attention;  // with no value
  const char *key_layout;     // optional
  const belay_tensor *weights;
  const belay_tensor *key_scale;  // optional: one for each row of the key
} belay_indexer;

typedef struct belay_indexer_gradients {
  const belay_tensor *query, *key, *weights;
} belay_indexer_gradients;

// `scores` may be absent.
belay_status belay_plan_indexer(belay_executor *ex, belay_indexer indexer, int64_t count,
                                const belay_tensor *entries, const belay_tensor *scores);

// These three write, or read where they are given, the `largest` and `sum` of the indexer.
belay_status belay_plan_indexer_statistics(belay_executor *ex, belay_indexer indexer);
belay_status belay_plan_indexer_backward(belay_executor *ex, belay_indexer indexer,
                                         const belay_tensor *dy, belay_indexer_gradients gradients);
// Of `target` it needs the query, the key, their ropes, the scale and the statistics.
belay_status belay_plan_indexer_loss(belay_executor *ex, belay_indexer indexer,
                                     belay_attention target, belay_indexer_gradients gradients,
                                     const belay_tensor *loss);

// ---- compress.c: native sparse attention

// `layout`, which may be null, is TND.
belay_status belay_expect_packed(const char *layout);

// The last dimension of `selection` is `count`.
belay_status belay_expect_entries(const belay_tensor *selection, int64_t count);

// Each window of `size` tokens, `stride` apart, becomes their sum by `weight`, [size, heads].
typedef struct belay_compression {
  const belay_tensor *input, *weight;
  int64_t size, stride;
  const char *layout;
} belay_compression;

belay_status belay_plan_compress(belay_executor *ex, belay_compression compression,
                                 belay_ints totals, const belay_tensor *out);
belay_status belay_plan_compress_backward(belay_executor *ex, belay_compression compression,
                                          belay_ints totals, const belay_tensor *dy,
                                          const belay_tensor *input_gradient,
                                          const belay_tensor *weight_gradient);

// The input is a paged cache. A sequence whose length ends a window stores that at its slot.
belay_status belay_plan_compress_step(belay_executor *ex, belay_compression compression,
                                      const belay_tensor *lengths, const belay_tensor *pages,
                                      int64_t page_keys, const belay_tensor *slots,
                                      const belay_tensor *cache);

typedef struct belay_block_choice {
  int64_t window, stride;      // of the compression
  int64_t size, count;         // of the blocks
  const belay_tensor *forced;  // optional
  const belay_tensor *entries;
} belay_block_choice;

// Attention to compressed keys, and the blocks that matter most to each token.
belay_status belay_plan_compressed_attention(belay_executor *ex, belay_attention attention,
                                             belay_block_choice choice);
belay_status belay_check_block_counts(belay_block_choice choice, belay_ints query_totals,
                                      belay_ints key_totals, belay_ints block_totals);

// Gives the operands of one step of generation a dimension for their one token, if they lack it.
belay_status belay_sparse_step(belay_executor *ex, belay_attention *attention,
                               const belay_tensor **entries);
belay_status belay_check_sparse_step(const belay_tensor *pages, int64_t page_keys,
                                     belay_ints lengths);

#endif  // BELAY_OPS_ATTENTION_SPARSE_H_
