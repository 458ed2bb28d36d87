// Custom kernels: C functions that are given a block index and count, operands and attributes.
//
// A launcher pairs such a function with a context. An operator type is a name under which a kernel
// and a shape rule can be registered, so that one step can be launched by name.
#ifndef BELAY_LAUNCHER_H_
#define BELAY_LAUNCHER_H_

#include "executor.h"

BELAY_BEGIN_C

// ---- Arguments, in phase one

// An input, output or workspace is a tensor or a tensor list, and may be null. An attribute is of
// any other kind but a scalar list.
typedef struct belay_op_arg {
  belay_param_kind kind;
  belay_argument value;
} belay_op_arg;

typedef struct belay_op_arg_list {
  const belay_op_arg *items;
  int64_t count;
} belay_op_arg_list;

#ifndef __cplusplus
#define BELAY_TENSOR_ARG(tensor)               \
  {                                            \
    BELAY_PARAM_TENSOR, { .handle = (tensor) } \
  }
#define BELAY_INTEGER_ARG(number)                \
  {                                              \
    BELAY_PARAM_INTEGER, { .integer = (number) } \
  }
#define BELAY_REAL_ARG(number)             \
  {                                        \
    BELAY_PARAM_REAL, { .real = (number) } \
  }
#define BELAY_OP_ARGS(...) \
  { (const belay_op_arg[]){__VA_ARGS__}, BELAY_COUNT_OF(((const belay_op_arg[]){__VA_ARGS__})) }
#endif

#define BELAY_MAX_BLOCKS (1 << 24)

typedef struct belay_op_args {
  belay_op_arg_list inputs;
  belay_op_arg_list outputs;
  belay_op_arg_list workspace;  // temporaries that only this task uses
  belay_op_arg_list attributes;
  const char *const *attribute_names;  // optional: one for each attribute

  // Optional, for a data-dependent shape: an int64 temporary in which the kernel leaves the rank
  // and dimensions of output `shaped_output`, which must be one of the caller's tensors.
  const belay_tensor *shape;
  int64_t shaped_output;

  int64_t block_count;  // 0 for the default: 1 on the AI CPU, else as the executor is configured
  uint32_t impl_mode;   // passed on to the kernel
  uint32_t exec_mode;
  uint64_t reserved[4];
} belay_op_args;

// ---- What the kernel is given

// A tensor is dense, with the shape of its storage if its format is a private one.
typedef struct belay_block_operand {
  belay_view view;  // for a list, absent
  void *list;       // for a list, a block that belay/list_desc.h reads
  uint32_t list_length;
  int32_t member_count;
  const belay_view *members;
} belay_block_operand;

// A number or a scalar has both `integer` and `real`. A string or an array has `data` and `count`.
typedef struct belay_attribute {
  belay_param_kind kind;
  aclDataType dtype;  // of `data`, which a scalar has too
  const char *name;
  int64_t integer;
  double real;
  const void *data;
  int64_t count;
} belay_attribute;

// belay makes these, and may add members at the end.
typedef struct belay_block {
  int64_t index;
  int64_t count;
  const belay_block_operand *inputs;
  const belay_block_operand *outputs;
  const belay_block_operand *workspace;
  const belay_attribute *attributes;
  int32_t input_count;
  int32_t output_count;
  int32_t workspace_count;
  int32_t attribute_count;
  int64_t *shape;  // the elements of belay_op_args.shape, or null
  uint32_t impl_mode;
  uint32_t exec_mode;
  void *context;  // the launcher's
} belay_block;

// Blocks run at the same time, in any order. A failure, with its message, reaches the next wait.
typedef belay_status (*belay_block_fn)(const belay_block *block);

// The items [*out_begin, *out_end) that fall to this block when `total` are shared out evenly.
static inline void belay_block_share(const belay_block *block, int64_t total, int64_t *out_begin,
                                     int64_t *out_end) {
  const int64_t each = total / block->count;
  const int64_t extra = total % block->count;
  *out_begin = block->index * each + (block->index < extra ? block->index : extra);
  *out_end = *out_begin + each + (block->index < extra);
}

// ---- Operator types. Thread-safe.

// Gives each output its shape, with belay_tensor_resize.
typedef belay_status (*belay_infer_shape_fn)(const belay_op_args *args);

// The id for `name`, the same at every call. 0, with the message set, on failure.
BELAY_API uint32_t belay_op_type_register(const char *name);

// Null for an unknown id.
BELAY_API const char *belay_op_type_name(uint32_t type);

BELAY_API belay_status belay_op_type_set_kernel(uint32_t type, belay_block_fn kernel);
BELAY_API belay_status belay_op_type_set_infer_shape(uint32_t type, belay_infer_shape_fn infer);

// Runs the shape rule. BELAY_INFER_SHAPE_FAILED if there is none, or if it fails.
BELAY_API belay_status belay_infer_shape(uint32_t type, const belay_op_args *args);

// ---- Launchers

// Philox streams. The attributes are a seed, an offset, and then the numbers named here.
typedef enum belay_dsa_task {
  BELAY_DSA_UNIFORM,  // from, to
  BELAY_DSA_NORMAL,   // mean, deviation
  BELAY_DSA_BITMASK,  // the probability of a zero bit; the output is uint8
} belay_dsa_task;

// With no `run`, it uses the kernel registered for `type`. If there is none either, a DSA launcher
// fills its output as `dsa_task` says, and a copy launcher copies each input to its output.
typedef struct belay_launcher {
  belay_block_fn run;
  void (*destroy)(void *context);  // optional; called once no plan or queued work needs it
  void *context;
  belay_task_kind kind;
  uint32_t type;     // optional
  const char *name;  // optional; the default is the type's
  belay_dsa_task dsa_task;
  bool runs_once;  // its executor can be neither cached nor made repeatable
  uint64_t reserved[4];
} belay_launcher;

// Records a task. This takes over the launcher's context, also when it fails, and copies the rest.
// A failure sticks. The kernel must write all of each output, unless that is an input too.
BELAY_API belay_status belay_executor_add_launcher(belay_executor *executor,
                                                   const belay_launcher *launcher,
                                                   const belay_op_args *args);

BELAY_END_C

#endif  // BELAY_LAUNCHER_H_
