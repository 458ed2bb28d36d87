// Which tokens a sequence has, and how the triangle is read. GPU kernels include this too.
#ifndef BELAY_KERNELS_ATTENTION_SEQUENCES_H_
#define BELAY_KERNELS_ATTENTION_SEQUENCES_H_

#include <stdbool.h>
#include <stdint.h>

// Totals say where each sequence ends in one run of `tokens`; zeros after the last are empty
// sequences. Otherwise each has `tokens` of its own, and there is no length, one for all, or one
// for each.
typedef struct attention_lengths {
  const int64_t *values;
  int64_t count, tokens;
  bool are_totals;
} attention_lengths;

// A sequence owns `room` tokens from `first` on, and the first `used` of them take part.
typedef struct attention_tokens {
  int64_t first, room, used;
} attention_tokens;

// With totals, one more sequence than there are totals owns whatever follows the last.
static inline attention_tokens attention_tokens_of(attention_lengths lengths, int64_t sequence) {
  attention_tokens found = {0, lengths.tokens, lengths.count == 0 ? lengths.tokens : 0};
  if (!lengths.are_totals) {
    if (lengths.count == 1 || sequence < lengths.count)
      found.used = lengths.values[lengths.count == 1 ? 0 : sequence];
  } else if (sequence < lengths.count) {
    found.first = sequence > 0 ? lengths.values[sequence - 1] : 0;
    found.room = found.used =
        lengths.values[sequence] > 0 ? lengths.values[sequence] - found.first : 0;
  } else {
    for (int64_t i = lengths.count; i > 0 && found.first == 0; --i)
      found.first = lengths.values[i - 1];
    found.room -= found.first;
  }
  return found;
}

// The triangle is a square of bytes that stands for a causal mask of any size. In the usual one,
// row r hides the columns after r.
#define ATTENTION_TRIANGLE 2048

// The row that serves a query whose diagonal is at the key `diagonal`: that very row, if the square
// can show all of it.
static inline int64_t attention_triangle_row(int64_t diagonal, int64_t keys) {
  if (diagonal < 0) return 0;
  return diagonal + (keys > ATTENTION_TRIANGLE) < ATTENTION_TRIANGLE ? diagonal
                                                                     : ATTENTION_TRIANGLE / 2;
}

// The ends of a row go on for ever.
static inline int64_t attention_triangle_column(int64_t column) {
  return column < 0 ? 0 : column < ATTENTION_TRIANGLE ? column : ATTENTION_TRIANGLE - 1;
}

static inline bool attention_triangle_hides(const uint8_t *triangle, int64_t diagonal, int64_t keys,
                                            int64_t key) {
  const int64_t row = attention_triangle_row(diagonal, keys);
  return triangle[row * ATTENTION_TRIANGLE + attention_triangle_column(key - diagonal + row)] != 0;
}

#endif  // BELAY_KERNELS_ATTENTION_SEQUENCES_H_
