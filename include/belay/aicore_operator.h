// An operator that is built from an Ascend C project: its definition, its tiling function and a
// kernel for each combination of types. The code that belay's project builder writes calls this.
#ifndef BELAY_AICORE_OPERATOR_H_
#define BELAY_AICORE_OPERATOR_H_

#include "aicore_launch.h"
#include "operator.h"

BELAY_BEGIN_C

#define BELAY_CORE_MAX_WORKSPACES 16

// An input or an output.
typedef struct belay_core_port {
  const char *name;
  bool is_optional;
  bool is_list;
  bool is_cleared;            // an output that starts as zeros
  int32_t argument;           // its place among the parameters of the aclnn function
  const aclDataType *dtypes;  // one for each combination
} belay_core_port;

// What tiling reads for an attribute that is a list.
typedef struct belay_core_list {
  size_t count;
  const void *items;
} belay_core_list;

typedef struct belay_core_attribute {
  const char *name;
  belay_param_kind kind;
  int32_t argument;
  const void *fallback;  // optional; as tiling reads it
} belay_core_attribute;

// What tiling and the shape rule are given. A port that is absent has no tensors.
typedef struct belay_core_context {
  const struct belay_core_operator *op;
  const belay_tensors *inputs;  // one for each port; dense, and with no device addresses
  const belay_tensors *outputs;
  const void *const *attributes;  // an int64_t, a float, a string or a belay_core_list; or null

  // Tiling's results.
  void *data;
  size_t capacity_bytes;
  size_t size_bytes;
  uint32_t block_count;
  uint64_t key;
  size_t workspace_bytes[BELAY_CORE_MAX_WORKSPACES];
} belay_core_context;

typedef void (*belay_core_entry)(void (*unused)(void), void *const *values);

// A constant that lasts as long as the process.
typedef struct belay_core_operator {
  const char *name;  // "AddCustom"
  const belay_core_port *inputs;
  const belay_core_port *outputs;
  const belay_core_attribute *attributes;
  int32_t input_count;
  int32_t output_count;
  int32_t attribute_count;
  int32_t combination_count;
  const belay_core_kernel *kernel;
  const belay_core_entry *entries;  // one for each combination

  // Each says whether it succeeded.
  bool (*tile)(belay_core_context *context);
  bool (*infer_shape)(belay_core_context *context);
} belay_core_operator;

// The plan function of its aclnn operator.
BELAY_API belay_status belay_core_operator_plan(const belay_core_operator *op,
                                                belay_executor *executor,
                                                const belay_value *values);

BELAY_END_C

#endif  // BELAY_AICORE_OPERATOR_H_
