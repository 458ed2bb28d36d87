// How the arguments of attention are laid out, as far as shapes alone can say.
#ifndef BELAY_OPS_ATTENTION_LAYOUT_H_
#define BELAY_OPS_ATTENTION_LAYOUT_H_

#include "ops/attention/attention.h"

// The order of the dimensions of a tensor, a letter each: Batch, Sequence, head Number and head
// Dimension. H is N and D together. T holds the tokens of all sequences, one after another.
// R counts Runs of D, in a cache that is cut into them.
typedef struct belay_attention_layout {
  char letters[6];
} belay_attention_layout;

typedef struct belay_attention_form {
  belay_attention_layout query, key, out;      // a paged cache has its blocks for a batch
  bool packed;                                 // the query's layout has T
  bool one_query;                              // inference of one token for each batch
  belay_sparse_mode mode;                      // as it takes effect
  const belay_tensor *mask, *triangle, *tree;  // attenMask is one of these, unless it has no effect
  bool has_short_bias;                         // the last rows of one that follows the distance
} belay_attention_form;

// Needs the kind, the layout, the query, the key and what decides the masking.
belay_status belay_attention_form_of(const belay_attention *attention,
                                     belay_attention_form *out_form);

// The layout of the key, the value or the key's rope.
belay_attention_layout belay_attention_cache_layout(const belay_attention *attention,
                                                    const belay_attention_form *form,
                                                    const belay_tensor *cache);

// The layout of an operand that has a row for each token and head, whatever that of the query.
static inline belay_attention_layout belay_attention_by_token(const belay_attention_form *form) {
  return form->packed ? (belay_attention_layout){"TND"} : (belay_attention_layout){"BSND"};
}

// The size of the dimension of `x` that has one of `letters`, or 1 if there is none.
int64_t belay_attention_extent(const belay_tensor *x, belay_attention_layout layout,
                               const char *letters);

// Whether `mode` reads a triangle, and not a byte for each score.
static inline bool belay_sparse_mode_has_triangle(int64_t mode) {
  return mode > BELAY_SPARSE_MASK && mode != BELAY_SPARSE_PREFIX_MASK && mode != BELAY_SPARSE_TREE;
}

#endif  // BELAY_OPS_ATTENTION_LAYOUT_H_
