// Inside attention: the sequences of one call, from its lengths, its pages and its triangle.
#ifndef BELAY_KERNELS_ATTENTION_SPANS_H_
#define BELAY_KERNELS_ATTENTION_SPANS_H_

#include "kernels/attention/kernels.h"
#include "kernels/attention/sequences.h"

// One sequence.
typedef struct attention_span {
  int64_t sequence;
  attention_tokens queries, keys;  // the queries that are not used see no key
  int64_t low, high;  // query i sees the keys from i + low up to, but not including, i + high
  int64_t prefix;     // and all before this one
  int64_t diagonal;   // of query 0 in the triangle
  int64_t first_bit;  // of its batch, in the dropout bits; or its first byte of a tree
} attention_span;

typedef struct attention_sizes {
  int64_t sequences;
  int64_t key_heads;
  int64_t group;  // query heads per key head
  int64_t rows;   // of the longest sequence
  int64_t keys;   // likewise
  int64_t depth;  // elements of a query, or of a key with its tail
  int64_t tail_depth;
  int64_t value_depth;

  attention_span *spans;
  bool spans_differ;        // if not, there is one for all
  bool is_extended;         // the call has all BELAY_ATTENTION_INPUTS
  const uint8_t *triangle;  // null if there is none, or if the spans say all that it does
} attention_sizes;

// As if every sequence had all the tokens of the operands. This reads none of them, and leaves the
// spans null.
attention_sizes attention_sizes_of_operands(const belay_call *call);

// Also makes the spans, with belay_scratch_push; the caller pops them, after a failure too. An
// entry of the pages that is needed and names no page is a fault.
belay_status attention_sizes_push(const belay_call *call, attention_sizes *out_sizes);

// A fault unless lengths that come from the device are in range. `tokens` is what they count.
belay_status attention_check_lengths(attention_lengths lengths, const char *tokens);
belay_status attention_check_call_lengths(const belay_call *call);

// The fault of a page.
belay_status attention_fail_page(int64_t sequence, int64_t place, int64_t page, int64_t pages);

// Moves the sequences of at most `rows` queries from `sizes` to the result.
attention_sizes attention_sizes_take_short(attention_sizes *sizes, int64_t rows);

// The key at which a row below the triangle stands for the end of a prefix.
#define ATTENTION_PREFIX_EDGE (ATTENTION_TRIANGLE / 2)

static inline const uint8_t *attention_prefix_row(const uint8_t *triangle) {
  return triangle + (int64_t)ATTENTION_TRIANGLE * ATTENTION_TRIANGLE;
}

#endif  // BELAY_KERNELS_ATTENTION_SPANS_H_
