// Kernels: the code that a task runs. A kernel sees pointers and sizes, never a stream or a handle.
#ifndef BELAY_KERNEL_H_
#define BELAY_KERNEL_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "dtype.h"
#include "parallel.h"
#include "shape.h"

BELAY_BEGIN_C

// One operand of a running kernel. An absent one has the type ACL_DT_UNDEFINED and no elements.
typedef struct belay_view {
  void *data;  // the element whose indices are all zero
  const int64_t *dims;
  const int64_t *strides;  // in elements
  int64_t numel;
  int32_t rank;
  aclDataType dtype;
} belay_view;

static inline bool belay_view_present(const belay_view *view) {
  return view->dtype != ACL_DT_UNDEFINED;
}

// What a kernel is given. belay makes these, and may add members at the end.
typedef struct belay_call {
  const belay_view *inputs;
  const belay_view *outputs;
  const belay_view *scratch;  // workspace that lives for this task alone
  int32_t input_count;
  int32_t output_count;
  int32_t scratch_count;
  const void *params;  // a copy of the bytes given when the task was recorded
} belay_call;

// Where a task would run on an NPU. The CPU device runs all of them in stream order.
typedef enum belay_task_kind {
  BELAY_TASK_AI_CORE,  // parallel compute
  BELAY_TASK_AI_CPU,   // a host function, for data-dependent shapes and the long tail
  BELAY_TASK_COPY,
  BELAY_TASK_DSA,         // random numbers
  BELAY_TASK_DVPP,        // image work
  BELAY_TASK_COLLECTIVE,  // an exchange with other ranks; only belay's own kernels have this kind
} belay_task_kind;

typedef enum belay_kernel_flag {
  // An output may be the very same view as an input.
  BELAY_KERNEL_IN_PLACE = 1 << 0,
  // The order of its sums follows the strides, so no copy may be folded into or out of it.
  BELAY_KERNEL_STRIDES_DECIDE_ROUNDING = 1 << 1,
  // It also runs when every output is empty.
  BELAY_KERNEL_HAS_EFFECTS = 1 << 2,
  // An executor that holds it can be neither cached nor made repeatable.
  BELAY_KERNEL_RUNS_ONCE = 1 << 3,
  // It reads every element of every input, so the checker reports any that nothing has written.
  BELAY_KERNEL_READS_ALL = 1 << 4,
  // It works in place here, but on an NPU only if the view is dense. The checker reports others.
  BELAY_KERNEL_IN_PLACE_IF_DENSE = 1 << 5,
  // Its operands only bound what it touches, so the checker takes its outputs as written, and
  // concludes nothing else from them.
  BELAY_KERNEL_MAY_TOUCH = 1 << 6,
  // Its outputs hold elements of its inputs, so a device that saturates leaves them as they are.
  BELAY_KERNEL_MOVES = 1 << 7,
} belay_kernel_flag;

// Sets of operands. Index 31 also stands for all later ones.
#define BELAY_INPUT(index) (UINT64_C(1) << ((index) < 31 ? (index) : 31))
#define BELAY_OUTPUT(index) (BELAY_INPUT(index) << 32)
#define BELAY_ALL_INPUTS UINT64_C(0x00000000ffffffff)
#define BELAY_ALL_OUTPUTS UINT64_C(0xffffffff00000000)
#define BELAY_ALL_OPERANDS (BELAY_ALL_INPUTS | BELAY_ALL_OUTPUTS)

// A constant that outlives every plan naming it. Members left zero have a safe meaning.
typedef struct belay_kernel {
  const char *name;

  // Runs the task on the CPU, with belay_parallel_for if it is worth it. Bad data gives
  // BELAY_KERNEL_FAULT and a message, which reach the program at its next wait.
  belay_status (*run)(const belay_call *call);

  belay_task_kind kind;
  uint32_t flags;  // belay_kernel_flag

  // Operands that may have any strides. The executor makes all others dense and row-major.
  uint64_t strided;

  // Operands that may each be float32, float16 or bfloat16 when the kernel computes in float32.
  // Casts beside them are folded into its loads and stores.
  uint64_t converts;

  // Outputs that the kernel reads, or writes only in part. It writes all of every other output.
  uint64_t updates;

  // Optional: the arithmetic in one call, where that is far more than its operands' elements.
  // The operands' data pointers may be null.
  double (*flops)(const belay_call *call);

  // Exceptions to BELAY_KERNEL_IN_PLACE: inputs that it reads after it has written an output.
  uint64_t reads_late;

  // Inputs that it only multiplies by a host scalar and adds to its output. The checker lets them
  // be that output, and be unwritten if the scalar is zero.
  uint64_t addends;

  const void *reserved[6];
} belay_kernel;

BELAY_END_C

#endif  // BELAY_KERNEL_H_
