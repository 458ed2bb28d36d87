// Fused attention and rotary embedding, in float32. Operands marked ? may be absent.
#ifndef BELAY_KERNELS_ATTENTION_KERNELS_H_
#define BELAY_KERNELS_ATTENTION_KERNELS_H_

#include "belay/kernel.h"

// This bounds the buffers of a thread.
#define BELAY_ATTENTION_MAX_HEAD_SIZE 2048

// A window that reaches this far hides nothing.
#define BELAY_ATTENTION_UNBOUNDED (INT64_C(1) << 60)

enum { AXIS_BATCH, AXIS_HEAD, AXIS_TOKEN, AXIS_ELEMENT };

// The inputs of attention. Query head h uses the key and value head h / (query heads / key heads).
enum {
  // These are [batch, head, token, element], with any strides.
  BELAY_ATTENTION_QUERY,
  BELAY_ATTENTION_KEY,
  BELAY_ATTENTION_VALUE,
  BELAY_ATTENTION_KEY_TAIL,  // ? more elements of each key, so that it has as many as a query
  BELAY_ATTENTION_BIAS,      // ? [batch, head, query, key], added to the scores; -infinity hides
  BELAY_ATTENTION_MASK,      // ? bytes of that shape; anything but 0 hides a key

  // These are dense. sequences.h describes the triangle, and the lengths, which must be in range.
  BELAY_ATTENTION_TRIANGLE,       // ? decides instead of `after`; with a prefix, one row more
  BELAY_ATTENTION_QUERY_LENGTHS,  // ? int64
  BELAY_ATTENTION_KEY_LENGTHS,    // ? int64; totals if the queries' are, unless there are pages
  BELAY_ATTENTION_PREFIX,         // ? int64: for each sequence, the keys that all its queries see
  BELAY_ATTENTION_PAGES,  // ? int32 [sequence, page]: the batches of keys and values that it has
  BELAY_ATTENTION_KEEP,   // ? a bit for each score, row-major and lowest first; 0 drops its weight

  // The backward kernel also takes the three outputs of the forward one, and a gradient.
  BELAY_ATTENTION_OUTPUT,
  BELAY_ATTENTION_LARGEST,
  BELAY_ATTENTION_SUM,
  BELAY_ATTENTION_GRADIENT,

  // A call that needs none of the rest, and whose caches are plain floats, ends before them.
  // Otherwise a cache may also hold int8, a narrow float, int4 or int32 words of eight int4, and
  // may have a fifth dimension, which counts runs of the fourth.
  //
  // An element of a cache stands for (element + offset) * scale. These are floats
  // [batch, head, token, group], where the groups are equal parts of a row. With pages, their batch
  // is the sequence, unless `paged_scales` says otherwise.
  BELAY_ATTENTION_KEY_SCALE,     // ?
  BELAY_ATTENTION_KEY_OFFSET,    // ?
  BELAY_ATTENTION_VALUE_SCALE,   // ?
  BELAY_ATTENTION_VALUE_OFFSET,  // ?

  BELAY_ATTENTION_SHARED_KEY,     // ? one batch of keys, which come before those of every sequence
  BELAY_ATTENTION_SHARED_VALUE,   // ?
  BELAY_ATTENTION_QUERY_PADDING,  // ? int64: the tokens that are used end this far from the last
  BELAY_ATTENTION_KEY_PADDING,    // ?
  BELAY_ATTENTION_PATTERN,        // ? dense bytes; see belay_attention_pattern

  // For the kernels of sparse.h.
  BELAY_ATTENTION_SELECTION,
  BELAY_ATTENTION_WEIGHTS,
  BELAY_ATTENTION_TARGET_QUERY,
  BELAY_ATTENTION_TARGET_KEY,
  BELAY_ATTENTION_TARGET_TAIL,
  BELAY_ATTENTION_TARGET_LARGEST,
  BELAY_ATTENTION_TARGET_SUM,
  BELAY_ATTENTION_INPUTS,
};

// The operands of these kernels that may have any strides, and those that may be any float.
#define BELAY_ATTENTION_STRIDED                               \
  (BELAY_ALL_INPUTS & ~BELAY_INPUT(BELAY_ATTENTION_PATTERN) & \
   ~(BELAY_INPUT(BELAY_ATTENTION_OUTPUT) - BELAY_INPUT(BELAY_ATTENTION_TRIANGLE)))
#define BELAY_ATTENTION_CONVERTS                                  \
  (BELAY_ATTENTION_STRIDED & ~BELAY_INPUT(BELAY_ATTENTION_MASK) & \
   ~(BELAY_INPUT(BELAY_ATTENTION_SHARED_KEY) - BELAY_INPUT(BELAY_ATTENTION_KEY_SCALE)))

// The elements in a row of a cache.
static inline int64_t belay_attention_depth(aclDataType dtype, const int64_t *dims, int64_t rank) {
  return dims[AXIS_ELEMENT] * (rank > 4 ? dims[4] : 1) * (dtype == ACL_INT32 ? 8 : 1);
}

typedef enum belay_attention_pattern {
  BELAY_PATTERN_NONE,
  // For each sequence in turn, a square of its queries and as many last keys. Not 0 hides a key.
  BELAY_PATTERN_TREE,
  // [sequence, head, block of queries, block of keys]. 0 hides a block.
  BELAY_PATTERN_BLOCKS,
} belay_attention_pattern;

// The sequences that have the window, for packed ones that were cut out of a causal batch.
typedef enum belay_window_of {
  BELAY_WINDOW_OF_ALL,
  BELAY_WINDOW_OF_LAST,   // the others are causal from the end
  BELAY_WINDOW_OF_FIRST,  // the others are causal from the start
} belay_window_of;

typedef struct belay_attention_params {
  // Query i sees the keys from i - before to i + after.
  int64_t before, after;
  int32_t ends_align;  // then the last query and the last key count as the same position
  int32_t window_of;   // belay_window_of
  int32_t packed;      // the queries have one batch, and their lengths are totals
  float scale;         // a score is scale * (query . key) + bias_scale * bias
  float bias_scale;
  float keep_scale;  // multiplies the weights that dropout keeps

  int32_t pattern;                    // belay_attention_pattern
  int32_t block_queries, block_keys;  // of that, or of a selection
  int32_t paged_scales;               // bits for the key and the value: their batch is the page
  int32_t rounds_weights;  // with a selection: to the query's type, once they are normalised
  int32_t in_pairs;        // lets the kernels of sparse.h use the dot instruction on bfloat16
  int32_t is_combined;     // the tails and the scales are bytes, of these and of float32
  int32_t tail_type;
} belay_attention_params;

// -> output, largest?, sum?
// The last two are [batch, head, query, 1]: each row's largest score, and its sum of
// exp(score - largest). A row that sees no key gives zeros, -infinity and 0.
extern const belay_kernel belay_kernel_attention;

// The backward kernel pads the rows of its sums to a multiple of this.
#define BELAY_ATTENTION_PADDING 64

// The queries that the backward kernel takes at once.
#define BELAY_ATTENTION_STRIP 64

// -> the gradient of the query, key sums, value sums, the gradient of the scores?
// It takes no pages. The sums are dense float32 [batch, head, part, token, padded element]; added
// over the parts, of which there may be any number, they are the gradients of key / scale and of
// value. The gradient of the scores must hold zeros beforehand.
extern const belay_kernel belay_kernel_attention_backward;

typedef struct belay_attention_regroup_params {
  int32_t to_sequences;
} belay_attention_regroup_params;

// totals, x -> y, both dense float32 with a row of tokens for each head.
// Totals that fall, or pass the tokens, are a fault.
// Moves between that order and one with a block [head, token] for each packed sequence in turn.
extern const belay_kernel belay_kernel_attention_regroup;

// What the entries of an index say about the places of tokens in a cache.
typedef enum belay_slot_source {
  BELAY_SLOTS_FROM_ROWS,     // one for each token: its row in its sequence's own block
  BELAY_SLOTS_FROM_STARTS,   // one for each sequence: that row of its first token
  BELAY_SLOTS_FROM_OFFSETS,  // one for each block of each sequence: a slot of that block
  BELAY_SLOTS_FROM_BLOCKS,   // likewise: the block
} belay_slot_source;

typedef struct belay_token_slots_params {
  int64_t source;  // belay_slot_source
  int64_t blocks, block_size;
} belay_token_slots_params;

// index, totals? -> slots [sequence, token], all int64. With totals, there is one row of slots.
// A negative entry gives -1, and one that is outside the cache is a fault.
extern const belay_kernel belay_kernel_token_slots;

// clip?, parts... -> rows of bytes, which hold a row of each part in turn.
// `clip` is a float32 for which only 1, no clipping, is implemented: any other is a fault.
extern const belay_kernel belay_kernel_combine_rows;

#define BELAY_ROTARY_MAX_LENGTH 8192

typedef struct belay_rotary_params {
  int32_t distance;    // within each run of twice this, element i is paired with i + distance
  int32_t transposed;  // gives the gradient of x from that of y
} belay_rotary_params;

// x, cos, sin -> y, of one shape, with any strides.
// A pair (a, b) becomes (a cos_a - b sin_a, b cos_b + a sin_b).
extern const belay_kernel belay_kernel_rotary;

#endif  // BELAY_KERNELS_ATTENTION_KERNELS_H_
