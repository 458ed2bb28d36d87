// Phase one of an operator project: the choice of a kernel by types, and the call of its tiling.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ascendc/operator_task.h"
#include "ascendc/run.h"
#include "authoring/op_type.h"
#include "base/message.h"
#include "executor/format.h"
#include "executor/handle.h"

enum { MAX_PORTS = BELAY_CORE_MAX_ARGUMENTS - 2, TILING_CAPACITY_BYTES = 1 << 16 };

#define TILING_FAILED ((belay_status)561002)

typedef union attribute_value {
  int64_t integer;
  float real;
  belay_core_list list;
} attribute_value;

// The arguments of one call, by port. Inputs come first.
typedef struct arguments {
  belay_tensors ports[MAX_PORTS];
  const void *attributes[MAX_PORTS];
  attribute_value stored[MAX_PORTS];
} arguments;

static int32_t port_count(const belay_core_operator *op) {
  return op->input_count + op->output_count;
}

static const belay_core_port *port_at(const belay_core_operator *op, int32_t index) {
  return index < op->input_count ? &op->inputs[index] : &op->outputs[index - op->input_count];
}

static belay_status check_limits(const belay_core_operator *op) {
  if (port_count(op) <= MAX_PORTS && op->attribute_count <= MAX_PORTS) return BELAY_OK;
  return belay_fail(BELAY_INVALID_ARGUMENT, "it has %d tensors and %d attributes, but at most %d",
                    port_count(op), op->attribute_count, MAX_PORTS);
}

static belay_core_context context_of(const belay_core_operator *op, const belay_tensors *ports,
                                     const arguments *given) {
  return (belay_core_context){op, ports, ports + op->input_count, .attributes = given->attributes};
}

// ---- Types

// The first port whose type is not that of `combination`, or -1.
static int32_t first_mismatch(const belay_core_operator *op, const arguments *given,
                              int32_t combination, aclDataType *out_dtype) {
  for (int32_t i = 0; i < port_count(op); ++i)
    for (int64_t k = 0; k < given->ports[i].count; ++k) {
      *out_dtype = given->ports[i].items[k]->dtype;
      if (*out_dtype != port_at(op, i)->dtypes[combination]) return i;
    }
  return -1;
}

static belay_status choose(const belay_core_operator *op, const arguments *given,
                           int32_t *out_combination) {
  int32_t furthest = -1;
  aclDataType dtype = ACL_DT_UNDEFINED;
  belay_dtype_set taken = 0;
  for (*out_combination = 0; *out_combination < op->combination_count; ++*out_combination) {
    aclDataType found = ACL_DT_UNDEFINED;
    const int32_t port = first_mismatch(op, given, *out_combination, &found);
    if (port < 0) return BELAY_OK;
    if (port < furthest) continue;
    taken = (port == furthest ? taken : 0) |
            BELAY_DTYPE(port_at(op, port)->dtypes[*out_combination] & 63);
    furthest = port;
    dtype = found;
  }
  belay_text names = {""};
  for (size_t length = 0; taken != 0 && length < sizeof names.text; taken &= taken - 1)
    length += (size_t)snprintf(names.text + length, sizeof names.text - length, "%s%s",
                               length > 0 ? " or " : "",
                               belay_dtype_name((aclDataType)__builtin_ctzll(taken)));
  return belay_fail(BELAY_INVALID_ARGUMENT, "%s has type %s, but %smust be %s",
                    port_at(op, furthest)->name, belay_dtype_name(dtype),
                    furthest > 0 ? "with the types before it " : "", names.text);
}

// ---- Tiling

// Callers give a base format any storage shape, and tiling wants that of the view.
static belay_status describe(belay_executor *executor, belay_tensors port,
                             belay_tensors *out_port) {
  const belay_tensor **items = belay_executor_allocate(executor, port.count + 1, sizeof(void *));
  if (!items) return BELAY_OUT_OF_MEMORY;
  *out_port = (belay_tensors){items, port.count, port.name};
  for (int64_t k = 0; k < port.count; ++k) {
    const belay_tensor *tensor = port.items[k];
    const belay_tensor *stored = belay_as_stored(executor, tensor);
    if (!stored) return belay_executor_status(executor);
    items[k] =
        belay_executor_alloc_tensor(executor, BELAY_ON_DEVICE, &stored->shape, &tensor->shape,
                                    tensor->dtype, tensor->storage_format, tensor->format);
    if (!items[k]) return BELAY_OUT_OF_MEMORY;
    ((const belay_tensor **)port.items)[k] = stored;
  }
  return BELAY_OK;
}

static belay_status blame(const char *what, uint64_t messages, belay_status status) {
  if (belay_message_count() == messages) return belay_fail(status, "%s failed", what);
  belay_message_prefix(what);
  return status;
}

static belay_status tile(belay_core_context *context) {
  const uint64_t messages = belay_message_count();
  if (!context->op->tile(context)) return blame("its tiling function", messages, TILING_FAILED);
  if (context->size_bytes > context->capacity_bytes)
    return belay_fail(TILING_FAILED, "its tiling data has %zu bytes, but may have %zu",
                      context->size_bytes, context->capacity_bytes);
  if (belay_run_check_blocks(context->block_count) == BELAY_OK) return BELAY_OK;
  return blame("its tiling function", messages, TILING_FAILED);
}

static belay_status record(const belay_core_operator *op, belay_executor *executor,
                           arguments *given) {
  bool has_output = op->output_count == 0;
  for (int32_t i = 0; i < port_count(op); ++i) {
    belay_tensors *port = &given->ports[i];
    if (port->count == 0 && !port_at(op, i)->is_optional && !port_at(op, i)->is_list)
      return belay_fail(BELAY_NULL_ARGUMENT, "%s is null, but is required", port_at(op, i)->name);
    // A copy of the list, for describe to change.
    const belay_tensor **items = belay_executor_allocate(executor, port->count + 1, sizeof(void *));
    if (!items) return BELAY_OUT_OF_MEMORY;
    for (int64_t k = 0; k < port->count; ++k) {
      items[k] = port->items[k];
      BELAY_TRY(belay_pointer_check(items[k], port_at(op, i)->name));
      has_output |= i >= op->input_count && belay_tensor_numel(items[k]) > 0;
    }
    port->items = items;
  }
  int32_t combination = 0;
  BELAY_TRY(choose(op, given, &combination));
  if (!has_output) return BELAY_OK;

  belay_tensors described[MAX_PORTS];
  for (int32_t i = 0; i < port_count(op); ++i)
    BELAY_TRY(describe(executor, given->ports[i], &described[i]));
  belay_core_context context = context_of(op, described, given);
  context.capacity_bytes = TILING_CAPACITY_BYTES;
  context.data = belay_executor_allocate(executor, 1, TILING_CAPACITY_BYTES);
  if (!context.data) return BELAY_OUT_OF_MEMORY;
  BELAY_TRY(tile(&context));
  return belay_operator_task_record(executor, &context, combination, given->ports,
                                    given->ports + op->input_count);
}

// ---- From a generated aclnn function

static const void *list_or_fallback(const belay_core_attribute *attribute, const void *items,
                                    int64_t count, attribute_value *stored) {
  stored->list = (belay_core_list){(size_t)count, items};
  return items || !attribute->fallback ? stored : attribute->fallback;
}

belay_status belay_core_operator_plan(const belay_core_operator *op, belay_executor *executor,
                                      const belay_value *values) {
  BELAY_TRY(check_limits(op));
  arguments given;
  for (int32_t i = 0; i < port_count(op); ++i) {
    const belay_value *value = &values[port_at(op, i)->argument];
    given.ports[i] = port_at(op, i)->is_list
                         ? value->tensors
                         : (belay_tensors){&value->tensor, .count = value->tensor != NULL};
  }
  for (int32_t i = 0; i < op->attribute_count; ++i) {
    const belay_core_attribute *attribute = &op->attributes[i];
    const belay_value *value = &values[attribute->argument];
    attribute_value *stored = &given.stored[i];
    given.attributes[i] = stored;
    if (attribute->kind == BELAY_PARAM_INTEGER)
      stored->integer = value->integer;
    else if (attribute->kind == BELAY_PARAM_REAL)
      stored->real = (float)value->real;
    else if (attribute->kind == BELAY_PARAM_STRING)
      given.attributes[i] = value->string ? value->string : attribute->fallback;
    else  // the three kinds of array are alike
      given.attributes[i] =
          list_or_fallback(attribute, value->ints.values, value->ints.count, stored);
  }
  return record(op, executor, &given);
}

// ---- From a hand-written one

static belay_status take_port(const belay_op_arg *arg, const char *name, belay_tensors *out_port) {
  *out_port = (belay_tensors){0};
  if (!arg->value.handle) return BELAY_OK;
  if (arg->kind == BELAY_PARAM_TENSOR) {
    *out_port = (belay_tensors){(const belay_tensor *const *)&arg->value.handle, 1, name};
    return belay_handle_check(arg->value.handle, BELAY_MAGIC_TENSOR, name);
  }
  if (arg->kind != BELAY_PARAM_TENSOR_LIST)
    return belay_fail(BELAY_INVALID_ARGUMENT, "%s is a host value, but must be a tensor", name);
  BELAY_TRY(belay_handle_check(arg->value.handle, BELAY_MAGIC_TENSOR_LIST, name));
  const belay_list *list = arg->value.handle;
  *out_port = (belay_tensors){(const belay_tensor *const *)list->items, list->count, name};
  return BELAY_OK;
}

static belay_status take_attribute(const belay_core_attribute *attribute, const belay_op_arg *arg,
                                   attribute_value *stored, const void **out_value) {
  *out_value = stored;
  if (attribute->kind == BELAY_PARAM_REAL && arg->kind == BELAY_PARAM_INTEGER) {
    stored->real = (float)arg->value.integer;
  } else if (arg->kind != attribute->kind) {
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "the attribute %s is of another kind than it is defined", attribute->name);
  } else if (arg->kind == BELAY_PARAM_INTEGER) {
    stored->integer = arg->value.integer;
  } else if (arg->kind == BELAY_PARAM_REAL) {
    stored->real = (float)arg->value.real;
  } else if (arg->kind == BELAY_PARAM_STRING || !arg->value.handle) {
    *out_value = arg->value.string ? arg->value.string : attribute->fallback;
  } else {
    const belay_array *array = arg->value.handle;
    BELAY_TRY(belay_handle_check(array, BELAY_MAGIC_ARRAY, attribute->name));
    stored->list = (belay_core_list){(size_t)array->count, array->data};
  }
  return BELAY_OK;
}

static belay_status take_arguments(const belay_core_operator *op, const belay_op_args *args,
                                   arguments *out_given) {
  BELAY_TRY(check_limits(op));
  if (args->inputs.count != op->input_count || args->outputs.count != op->output_count)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "there are %" PRId64 " inputs and %" PRId64 " outputs, but it has %d and %d",
                      args->inputs.count, args->outputs.count, op->input_count, op->output_count);
  if (args->attributes.count > op->attribute_count)
    return belay_fail(BELAY_WRONG_ATTRIBUTE_COUNT,
                      "there are %" PRId64 " attributes, but it has %d", args->attributes.count,
                      op->attribute_count);
  for (int32_t i = 0; i < port_count(op); ++i)
    BELAY_TRY(take_port(
        i < op->input_count ? &args->inputs.items[i] : &args->outputs.items[i - op->input_count],
        port_at(op, i)->name, &out_given->ports[i]));
  for (int32_t i = 0; i < op->attribute_count; ++i) {
    out_given->attributes[i] = op->attributes[i].fallback;
    if (i < args->attributes.count)
      BELAY_TRY(take_attribute(&op->attributes[i], &args->attributes.items[i],
                               &out_given->stored[i], &out_given->attributes[i]));
  }
  return BELAY_OK;
}

static belay_status record_launcher(const void *context, belay_executor *executor,
                                    const belay_op_args *args) {
  arguments given;
  BELAY_TRY(belay_executor_status(executor));
  BELAY_TRY(take_arguments(context, args, &given));
  return record(context, executor, &given);
}

belay_status belay_core_operator_infer_shape(const belay_core_operator *op,
                                             const belay_op_args *args) {
  arguments given;
  BELAY_TRY(take_arguments(op, args, &given));
  belay_core_context context = context_of(op, given.ports, &given);
  const uint64_t messages = belay_message_count();
  if (!op->infer_shape(&context)) return blame("InferShape", messages, BELAY_INFER_SHAPE_FAILED);
  // The rule has written the origin shapes.
  for (int32_t i = op->input_count; i < port_count(op); ++i)
    for (int64_t k = 0; k < given.ports[i].count; ++k) {
      belay_tensor *output = (belay_tensor *)given.ports[i].items[k];
      const belay_shape shape = output->origin_shape;
      BELAY_TRY(belay_tensor_resize(output, &shape));
    }
  return BELAY_OK;
}

belay_status belay_core_operator_register(const belay_core_operator *op,
                                          belay_infer_shape_fn infer_shape) {
  return belay_op_type_update(
      belay_op_type_register(op->name),
      (belay_op_type){.infer_shape = infer_shape, .record = record_launcher, .context = op});
}
