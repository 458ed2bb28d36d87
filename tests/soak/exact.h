// Operators on dense int32 matrices of any shape, each with a model in plain C that gives the same
// bits.
#ifndef BELAY_TESTS_SOAK_EXACT_H_
#define BELAY_TESTS_SOAK_EXACT_H_

#include "soak/frame.h"

typedef enum exact_kind {
  EXACT_ADD,  // x + 5 y
  EXACT_MUL,
  EXACT_XOR,
  EXACT_MAXIMUM,
  EXACT_TRANSPOSE,
  EXACT_FLIP,
  EXACT_ROLL,
  EXACT_TRIL,
  EXACT_CAT,
  EXACT_SUM,
  EXACT_CUMSUM,
  EXACT_PRODUCT,
  EXACT_SORT,
  EXACT_KIND_COUNT
} exact_kind;

typedef struct exact_call {
  exact_kind kind;
  int64_t rows;
  int64_t columns;
} exact_call;

// Draws from test_random, so it is for one thread at a time.
exact_call exact_draw(int64_t longest_side);

// Phase one. It reads X and Y, writes OUT, and may write as many int64 to OUT2.
int exact_plan(frame *f, exact_call call);

// How many elements of OUT are the result.
int64_t exact_count(exact_call call);

void exact_model(exact_call call, const uint32_t *x, const uint32_t *y, uint32_t *out);

// A frame with memory of its own, for matrices of up to `capacity` elements, and fixed inputs.
frame exact_frame_create(int64_t capacity);
void exact_frame_destroy(frame *f);

// Both phases.
void exact_launch(frame *f, exact_call call, aclrtStream stream);

// Requires that OUT holds what the model gives.
void exact_verify(const frame *f, exact_call call);

#endif  // BELAY_TESTS_SOAK_EXACT_H_
