// Declaring a two-phase operator.
//
// An operator is a table of parameters and a function that composes its plan. From those,
// belay_operator_prepare does all of phase one: it checks the handles and types, looks in the plan
// cache, and calls the function only on a miss. belay_operator_launch is all of phase two.
#ifndef BELAY_OPERATOR_H_
#define BELAY_OPERATOR_H_

#include "compose.h"

BELAY_BEGIN_C

typedef enum belay_param_kind {
  BELAY_PARAM_TENSOR,
  BELAY_PARAM_TENSOR_LIST,
  BELAY_PARAM_SCALAR,
  BELAY_PARAM_SCALAR_LIST,
  BELAY_PARAM_INT_ARRAY,
  BELAY_PARAM_FLOAT_ARRAY,
  BELAY_PARAM_BOOL_ARRAY,
  BELAY_PARAM_INTEGER,  // any integer, bool or enum
  BELAY_PARAM_REAL,
  BELAY_PARAM_STRING,
} belay_param_kind;

typedef enum belay_param_flag {
  BELAY_PARAM_READ = 1 << 0,
  BELAY_PARAM_WRITTEN = 1 << 1,
  BELAY_PARAM_OPTIONAL = 1 << 2,  // it, or a member of it, may be null

  // For scalars, scalar lists, numbers and arrays. The value is bound at each launch and is no part
  // of the cache key, so the plan sees it only as a host tensor: of rank 0, or for an array of rank
  // 1 and the array's length. Without this, the value picks the plan.
  BELAY_PARAM_SLOT = 1 << 3,

  // Not implemented: it must be null or empty, or for a number equal `only`.
  BELAY_PARAM_REFUSED = 1 << 4,

  // For an output list whose members the plan makes one after another. Where a member of an input
  // list overlaps an earlier one of these, it is read as that one left it, not as it was at first.
  BELAY_PARAM_ORDERED = 1 << 5,
} belay_param_flag;

// Sets of formats.
#define BELAY_FORMAT(format) (UINT64_C(1) << (format))

typedef struct belay_param {
  const char *name;
  belay_param_kind kind;
  uint32_t flags;          // belay_param_flag
  belay_dtype_set dtypes;  // that a tensor may have; 0 for any
  int64_t only;
  uint64_t formats;  // the tiled formats that a tensor may have, each as BELAY_FORMAT gives it
  uint64_t reserved;
} belay_param;

// An argument as the caller passed it.
typedef union belay_argument {
  const void *handle;
  const char *string;
  int64_t integer;
  double real;
} belay_argument;

// An argument as the plan function sees it. Tensors are the executor's own copies, and are named.
typedef union belay_value {
  const belay_tensor *tensor;  // also for a slot
  belay_tensors tensors;       // also for a scalar list that is a slot
  const belay_scalar *scalar;
  const belay_list *scalars;
  belay_ints ints;
  belay_floats floats;
  belay_bools bools;
  const char *string;
  int64_t integer;
  double real;
} belay_value;

// A constant that outlives every executor and cached plan made from it.
typedef struct belay_operator {
  const char *name;  // "aclnnAdd"
  const belay_param *params;
  int32_t param_count;
  uint32_t reserved_flags;

  // Checks the arguments and records the work. What it records may depend on nothing but them.
  belay_status (*plan)(belay_executor *executor, const belay_value *values);

  const char *summary;   // optional: one line
  const char *types;     // optional: the types that it takes, in words
  uint64_t *call_count;  // optional: counts calls of phase one, roughly if threads race
  const char *staged;    // optional: what of it a GPU leaves to the CPU, in words

  // Optional: checks the values of slots, which the plan cannot see. It runs in every phase one,
  // once the plan has accepted the rest.
  belay_status (*check)(const belay_argument *arguments);

  const struct belay_chip_limits *chip_limits;  // belay's own; leave it null
  const void *reserved[5];
} belay_operator;

// The values of a live aclIntArray, or of none.
static inline belay_ints belay_ints_of(const void *handle, const char *name) {
  const belay_array *array = (const belay_array *)handle;
  const belay_ints ints = {array ? (const int64_t *)array->data : NULL, array ? array->count : 0,
                           name};
  return ints;
}

// The members of a live aclTensorList, or of none.
static inline belay_tensors belay_tensors_of(const void *handle, const char *name) {
  const belay_list *list = (const belay_list *)handle;
  const belay_tensors tensors = {list ? (const belay_tensor *const *)list->items : NULL,
                                 list ? list->count : 0, name};
  return tensors;
}

// Phase one. `arguments` has one entry per parameter. Reads no device memory, keeps no handle
// alive, and sets the outputs only on success. Thread-safe.
BELAY_API belay_status belay_operator_prepare(const belay_operator *op,
                                              const belay_argument *arguments,
                                              uint64_t *out_workspace_size,
                                              aclOpExecutor **out_executor);

// Phase two: queues the work on `stream`, and ends `executor` unless it is repeatable. The executor
// alone decides what runs: `op` only names the call in messages, and may be null. On failure no
// operand is written, and the executor stays valid, to be launched again or destroyed.
BELAY_API belay_status belay_operator_launch(const belay_operator *op, void *workspace,
                                             uint64_t workspace_size, aclOpExecutor *executor,
                                             aclrtStream stream);

// The built-in operators, sorted by name.
BELAY_API const belay_operator *const *belay_operators(size_t *out_count);

BELAY_END_C

#endif  // BELAY_OPERATOR_H_
