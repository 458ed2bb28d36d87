// The masks that sparse modes take: a square of 2048, and for a prefix 1024 rows more.
#ifndef BELAY_TESTS_OPS_ATTENTION_TRIANGLE_H_
#define BELAY_TESTS_OPS_ATTENTION_TRIANGLE_H_

#include "support/device.h"
#include "support/tensors.h"

enum { SIDE = 2048 };

typedef enum triangle_kind {
  NO_TRIANGLE,
  USUAL,
  INVERTED,
  HOLED,  // the usual one with a few cells flipped
  TRIANGLE_KINDS
} triangle_kind;

// Whether the mask hides `key` from the query whose diagonal is at the key `diagonal`.
static inline bool triangle_hides(triangle_kind kind, int64_t diagonal, int64_t key) {
  if (diagonal < 0) {
    key -= diagonal;
    diagonal = 0;
  }
  return (key > diagonal) ^ (kind == INVERTED) ^ (kind == HOLED && (7 * diagonal + key) % 61 == 60);
}

static inline aclTensor *triangle_make(triangle_kind kind, bool has_prefix) {
  static uint8_t bytes[TRIANGLE_KINDS][SIDE * 3 / 2][SIDE];
  static bool is_filled[TRIANGLE_KINDS];
  if (kind == NO_TRIANGLE) return NULL;
  for (int row = 0; !is_filled[kind] && row < SIDE * 3 / 2; ++row)
    for (int key = 0; key < SIDE; ++key)
      bytes[kind][row][key] = row < SIDE ? triangle_hides(kind, row, key) : key >= SIDE / 2;
  is_filled[kind] = true;
  const test_tensor *x =
      test_output(ACL_UINT8, DIMS(has_prefix ? SIDE * 3 / 2 : SIDE, SIDE), TEST_DENSE);
  test_write((uint8_t *)x->device + x->offset, bytes[kind], (size_t)x->numel);
  return x->handle;
}

static inline aclTensor *handle(const test_tensor *optional) {
  return optional ? optional->handle : NULL;
}

static inline aclIntArray *ints(test_dims values) { return values.rank ? test_ints(values) : NULL; }

#endif  // BELAY_TESTS_OPS_ATTENTION_TRIANGLE_H_
