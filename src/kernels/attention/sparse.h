// Attention in which each token has keys of its own, and the kernels that choose those keys.
//
// They take all the inputs of kernels.h, and its parameters. They check the lengths, and have no
// bias, dropout or padding. A token's keys are those in its window or, with a SELECTION, those of
// them that it lists: int32 [batch, key head, token, entry], where entry e stands for `block_keys`
// keys from e * block_keys on. An entry that names no key of the sequence is passed over.
#ifndef BELAY_KERNELS_ATTENTION_SPARSE_H_
#define BELAY_KERNELS_ATTENTION_SPARSE_H_

#include "kernels/attention/kernels.h"

// Query heads for each key head, and entries for each token. These bound the buffers of a thread.
#define BELAY_SPARSE_MAX_GROUP 1024
#define BELAY_SPARSE_MAX_ENTRIES (1 << 20)

// As belay_kernel_attention and its gradient, which here gives none for the scores.
extern const belay_kernel belay_kernel_selected_attention;
extern const belay_kernel belay_kernel_selected_attention_backward;

// An indexer scores a key by the sum, over the heads of a group, of weight * max(query . key, 0).
// Its WEIGHTS are [batch, head, token, 1], and its VALUE is its KEY.

// -> entries, scores?, as a selection: the best keys in order, and then -1 and -infinity.
extern const belay_kernel belay_kernel_indexer;

// -> largest, sum, each [batch, key head, token, 1], of the softmax of the scores.
extern const belay_kernel belay_kernel_indexer_statistics;

// -> the gradient of the query, key sums, the gradient of the weights, losses?
// Either GRADIENT is that of the selected scores, or each token's loss is the divergence of their
// softmax from the weights of the TARGET attention, averaged over its heads. Then there is one key
// head. Without LARGEST and SUM for that softmax, both distributions are normalised here.
extern const belay_kernel belay_kernel_indexer_backward;

typedef struct belay_importance_params {
  belay_attention_params attention;
  // In strides between the windows that the keys were compressed from:
  int32_t window, block;  // the length of a window, and of a block that can be selected
  // Whether the blocks cover the windows' ends too, and the first and the last two always win.
  int32_t is_generating;
  int32_t unused;
} belay_importance_params;

// -> entries, as a selection: the blocks that overlap most of a group's weights, given LARGEST and
// SUM. Its MASK is the same for all heads. Those with a byte in PATTERN, [token, block], always
// win.
extern const belay_kernel belay_kernel_block_importance;

#endif  // BELAY_KERNELS_ATTENTION_SPARSE_H_
