// A frame is one operator call: where its operands lie, and the descriptors made for it.
//
// Unlike support/tensors.h, it is safe on any thread, and passes every failure on with nothing left
// behind, so a call can be tried again.
#ifndef BELAY_TESTS_SOAK_FRAME_H_
#define BELAY_TESTS_SOAK_FRAME_H_

#include "soak/soak.h"

// The first three are only read.
typedef enum slot { X, Y, INDEX, OUT, OUT2, OUT3, SLOT_COUNT } slot;

typedef struct frame {
  void *data[SLOT_COUNT];
  int64_t pitch_bytes;  // between the lines of every operand, or 0 for dense ones
  bool is_transposed;   // lines are columns

  // What phase one gave.
  const char *name;
  test_phase_two phase_two;
  aclOpExecutor *executor;
  uint64_t workspace_size;

  bool lacks_a_handle;
  int handle_count;
  struct {
    void (*destroy)(void *handle);
    void *handle;
  } handles[16];
} frame;

// The last two dimensions, or the only one, follow the frame's pitch. Any others must be 1.
aclTensor *frame_view(frame *f, slot which, aclDataType dtype, test_dims shape);
// Row-major whatever the pitch, unless there are `strides`.
aclTensor *frame_plain_view(frame *f, slot which, aclDataType dtype, test_dims shape,
                            const int64_t *strides);
aclTensorList *frame_list(frame *f, aclDataType dtype, slot first, test_dims first_shape,
                          slot second, test_dims second_shape);
aclScalar *frame_scalar(frame *f, int64_t value);
aclIntArray *frame_ints(frame *f, test_dims values);

// Runs phase one, and destroys the descriptors. One that could not be made counts as exhaustion.
#define FRAME_PLAN(f, op, ...) \
  frame_conclude(f, #op, op,   \
                 op##GetWorkspaceSize(__VA_ARGS__, &(f)->workspace_size, &(f)->executor))
int frame_conclude(frame *f, const char *name, test_phase_two phase_two, int status);

// Runs phase two `count` times, with a workspace that is freed at once, and ends the executor.
int frame_launch(frame *f, aclrtStream stream, int count);

#endif  // BELAY_TESTS_SOAK_FRAME_H_
