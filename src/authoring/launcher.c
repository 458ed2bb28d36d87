// Recording a launcher.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "authoring/block_task.h"
#include "authoring/op_type.h"
#include "belay/expect.h"
#include "executor/format.h"
#include "executor/handle.h"
#include "executor/state.h"
#include "ops/random/random.h"

enum { DEFAULT_BLOCKS = 40 };  // enough to share among the workers

static void destroy_task(void *object) {
  belay_block_task *task = object;
  if (task->launcher.destroy) task->launcher.destroy(task->launcher.context);
  belay_arena_deinit(&task->arena);
  free(task);
}

static belay_status check_list(const char *name, belay_op_arg_list list) {
  BELAY_TRY(belay_expect_range(name, list.count, 0, BELAY_MAX_LIST_LENGTH));
  return list.count > 0 ? belay_pointer_check(list.items, name) : BELAY_OK;
}

// Lists the tensors of `operands` one by one, leaving room for one more.
static belay_status flatten(belay_executor *executor, const char *name, belay_op_arg_list operands,
                            int32_t *out_member_counts, belay_tensors *out_tensors) {
  int64_t count = 0;
  for (int64_t i = 0; i < operands.count; ++i) {
    const belay_op_arg *arg = &operands.items[i];
    if (arg->kind > BELAY_PARAM_TENSOR_LIST)
      return belay_fail(BELAY_INVALID_ARGUMENT,
                        "%s[%" PRId64 "] is a host value, but must be a tensor or a tensor list",
                        name, i);
    out_member_counts[i] = BELAY_NOT_A_LIST;
    if (arg->kind == BELAY_PARAM_TENSOR_LIST && arg->value.handle) {
      BELAY_TRY(belay_handle_check(arg->value.handle, BELAY_MAGIC_TENSOR_LIST, name));
      out_member_counts[i] = (int32_t)((const belay_list *)arg->value.handle)->count;
    }
    count += belay_abs(out_member_counts[i]);
  }
  BELAY_TRY(belay_expect_range(name, count, 0, BELAY_MAX_LIST_LENGTH));
  const belay_tensor **tensors = belay_executor_allocate(executor, count + 1, sizeof(void *));
  if (!tensors) return BELAY_OUT_OF_MEMORY;
  *out_tensors = (belay_tensors){tensors, count, name};
  for (int64_t i = 0; i < operands.count; ++i) {
    const void *handle = operands.items[i].value.handle;
    const bool is_list = out_member_counts[i] != BELAY_NOT_A_LIST;
    for (int64_t k = 0; k < belay_abs(out_member_counts[i]); ++k) {
      const belay_tensor *tensor = is_list ? ((const belay_list *)handle)->items[k] : handle;
      *tensors++ = tensor ? belay_as_stored(executor, tensor) : NULL;
    }
  }
  return belay_executor_status(executor);
}

static belay_status keep_data(belay_arena *arena, const void *data, aclDataType dtype,
                              int64_t count, belay_attribute *attribute) {
  // The extra zero ends a string.
  const size_t size_bytes = (size_t)(count * belay_dtype_size(dtype));
  void *copy = belay_arena_allocate(arena, size_bytes + 1, 1);
  if (!copy) return BELAY_OUT_OF_MEMORY;
  attribute->data = memcpy(copy, data, size_bytes);
  attribute->dtype = dtype;
  attribute->count = count;
  return BELAY_OK;
}

static belay_status keep_attribute(belay_arena *arena, const belay_op_arg *arg,
                                   belay_attribute *attribute) {
  const belay_scalar *scalar = arg->value.handle;
  const belay_array *array = arg->value.handle;
  attribute->kind = arg->kind;
  attribute->dtype = ACL_DT_UNDEFINED;
  if (arg->kind == BELAY_PARAM_INTEGER) {
    attribute->integer = arg->value.integer;
    attribute->real = (double)arg->value.integer;
    return BELAY_OK;
  }
  if (arg->kind == BELAY_PARAM_REAL) {
    attribute->real = arg->value.real;
    return belay_convert(&attribute->real, ACL_DOUBLE, 1, ACL_INT64, &attribute->integer);
  }
  if (!arg->value.handle) return BELAY_OK;
  if (arg->kind == BELAY_PARAM_STRING)
    return keep_data(arena, arg->value.string, ACL_INT8, (int64_t)strlen(arg->value.string),
                     attribute);
  if (arg->kind != BELAY_PARAM_SCALAR) {
    BELAY_TRY(belay_handle_check(array, BELAY_MAGIC_ARRAY, "an attribute"));
    return keep_data(arena, array->data, array->dtype, array->count, attribute);
  }
  BELAY_TRY(belay_handle_check(scalar, BELAY_MAGIC_SCALAR, "an attribute"));
  attribute->integer = belay_scalar_to_i64(scalar);
  attribute->real = belay_scalar_to_f64(scalar);
  return keep_data(arena, scalar->bits, scalar->dtype, 1, attribute);
}

static const char *keep_text(belay_block_task *task, const char *text) {
  return belay_arena_copy(&task->arena, text, strlen(text) + 1, 1);
}

static belay_status keep_attributes(belay_block_task *task, const belay_op_args *args) {
  const int64_t count = args->attributes.count;
  belay_attribute *attributes =
      belay_arena_allocate(&task->arena, (size_t)count, sizeof *attributes);
  if (!attributes) return BELAY_OUT_OF_MEMORY;
  for (int64_t i = 0; i < count; ++i) {
    const char *name = args->attribute_names ? args->attribute_names[i] : "";
    if (!name)
      return belay_fail(BELAY_WRONG_ATTRIBUTE_COUNT,
                        "there are %" PRId64 " attributes, but only %" PRId64 " names", count, i);
    BELAY_TRY(keep_attribute(&task->arena, &args->attributes.items[i], &attributes[i]));
    attributes[i].name = keep_text(task, name);
    if (!attributes[i].name) return BELAY_OUT_OF_MEMORY;
  }
  task->block.attributes = attributes;
  task->block.attribute_count = (int32_t)count;
  return BELAY_OK;
}

static belay_status record_random(belay_executor *executor, const belay_block_task *task,
                                  belay_tensors outputs) {
  const belay_dsa_task kind = task->launcher.dsa_task;
  const belay_attribute *numbers = task->block.attributes;
  const int32_t wanted = kind == BELAY_DSA_BITMASK ? 3 : 4;
  BELAY_TRY(belay_expect_range("dsaTask", kind, BELAY_DSA_UNIFORM, BELAY_DSA_BITMASK));
  BELAY_TRY(belay_expect_range("the number of outputs", outputs.count, 1, 1));
  if (task->block.attribute_count != wanted)
    return belay_fail(
        BELAY_WRONG_ATTRIBUTE_COUNT,
        "there are %d attributes, but this DSA task takes %d, from a seed and an offset on",
        task->block.attribute_count, wanted);
  const belay_tensor *out = outputs.items[0];
  BELAY_TRY(belay_pointer_check(out, "the output"));
  BELAY_TRY(
      belay_expect_dtype(out, kind == BELAY_DSA_BITMASK ? BELAY_DTYPE(ACL_UINT8) : BELAY_FLOATS));
  const belay_generator generator = BELAY_GENERATOR(belay_integer(executor, numbers[0].integer),
                                                    belay_integer(executor, numbers[1].integer));
  BELAY_TRY(belay_executor_status(executor));
  if (kind == BELAY_DSA_BITMASK)
    return belay_draw_dropout_mask(executor, generator, 8 * belay_tensor_numel(out),
                                   numbers[2].real, out);
  return (kind == BELAY_DSA_UNIFORM ? belay_draw_uniform : belay_draw_normal)(
      executor, generator, numbers[2].real, numbers[3].real, out);
}

static belay_status record_copies(belay_executor *executor, const belay_node *node) {
  BELAY_TRY(belay_expect_range("the number of outputs", node->outputs.count, node->inputs.count,
                               node->inputs.count));
  for (int64_t i = 0; i < node->inputs.count; ++i)
    BELAY_TRY(belay_copy(executor, node->outputs.items[i], node->inputs.items[i]));
  return BELAY_OK;
}

// An output that is also an input keeps whatever the kernel leaves alone.
static belay_status allow_updates(belay_kernel *kernel, const belay_node *node) {
  belay_table inputs = {0};
  belay_status status = BELAY_OK;
  for (int64_t i = 0; status == BELAY_OK && i < node->inputs.count; ++i)
    if (node->inputs.items[i])
      status = belay_table_put_index(&inputs, (uintptr_t)node->inputs.items[i]->storage, i);
  for (int64_t i = 0; i < node->outputs.count; ++i)
    if (node->outputs.items[i] &&
        belay_table_get_index(&inputs, (uintptr_t)node->outputs.items[i]->storage) >= 0)
      kernel->updates |= BELAY_OUTPUT(i);
  belay_table_deinit(&inputs, NULL);
  return status;
}

static belay_status record_blocks(belay_executor *executor, belay_block_task *task,
                                  const belay_op_args *args, belay_node *node) {
  const belay_launcher *launcher = &task->launcher;
  const belay_op_config *config = belay_executor_config(executor);
  if (!config) return BELAY_OUT_OF_MEMORY;
  const bool is_parallel =
      launcher->kind == BELAY_TASK_AI_CORE || launcher->kind == BELAY_TASK_DVPP;
  belay_block *block = &task->block;
  block->count = args->block_count;
  if (block->count == 0)
    block->count = !is_parallel ? 1 : config->aivNum ? config->aivNum : DEFAULT_BLOCKS;
  BELAY_TRY(belay_expect_range("the block count", block->count, 1, BELAY_MAX_BLOCKS));
  block->impl_mode = args->impl_mode;
  block->exec_mode = args->exec_mode;
  block->context = launcher->context;
  task->in_order = config->isDeterministicOn;

  task->kernel.run = belay_block_task_run;
  task->kernel.kind = launcher->kind;
  task->kernel.flags =
      BELAY_KERNEL_HAS_EFFECTS | (launcher->runs_once ? BELAY_KERNEL_RUNS_ONCE : 0);
  BELAY_TRY(allow_updates(&task->kernel, node));
  task->has_shape = args->shape != NULL;
  if (args->shape) {
    BELAY_TRY(belay_expect_range("the shaped output's index", args->shaped_output, 0,
                                 node->outputs.count - 1));
    ((const belay_tensor **)node->outputs.items)[node->outputs.count++] = args->shape;
  }
  node->kernel = &task->kernel;
  node->params = &task;
  node->params_size_bytes = sizeof(belay_block_task *);
  BELAY_TRY(belay_record_node(executor, node));
  if (!args->shape) return BELAY_OK;
  return belay_report_shape(executor, node->outputs.items[args->shaped_output], args->shape);
}

static belay_status record(belay_executor *executor, belay_block_task *task,
                           const belay_op_args *args) {
  BELAY_TRY(belay_pointer_check(args, "args"));
  BELAY_TRY(belay_expect_range("the task kind", task->launcher.kind, 0, BELAY_TASK_DVPP));
  BELAY_TRY(check_list("inputs", args->inputs));
  BELAY_TRY(check_list("outputs", args->outputs));
  BELAY_TRY(check_list("workspace", args->workspace));
  BELAY_TRY(check_list("attributes", args->attributes));
  belay_block *block = &task->block;
  block->input_count = (int32_t)args->inputs.count;
  block->output_count = (int32_t)args->outputs.count;
  block->workspace_count = (int32_t)args->workspace.count;
  const int64_t first_workspace = args->inputs.count + args->outputs.count;
  int32_t *counts = belay_arena_allocate(
      &task->arena, (size_t)(first_workspace + args->workspace.count), sizeof *counts);
  if (!counts) return BELAY_OUT_OF_MEMORY;
  task->member_counts = counts;

  belay_node node = {0};
  BELAY_TRY(flatten(executor, "inputs", args->inputs, counts, &node.inputs));
  BELAY_TRY(
      flatten(executor, "outputs", args->outputs, counts + args->inputs.count, &node.outputs));
  BELAY_TRY(
      flatten(executor, "workspace", args->workspace, counts + first_workspace, &node.scratch));
  BELAY_TRY(keep_attributes(task, args));
  if (task->launcher.run) return record_blocks(executor, task, args, &node);
  if (task->launcher.runs_once) BELAY_TRY(belay_executor_abandon_cache(executor, true));
  if (task->launcher.kind == BELAY_TASK_DSA) return record_random(executor, task, node.outputs);
  if (task->launcher.kind == BELAY_TASK_COPY) return record_copies(executor, &node);
  return belay_fail(BELAY_KERNEL_NOT_FOUND,
                    "the launcher has no function, and opType %u has no registered kernel",
                    task->launcher.type);
}

// From here on the graph, and then its plan, ends the task and its launcher.
static belay_status create_task(belay_executor *executor, const belay_launcher *launcher,
                                belay_block_task **out_task) {
  belay_graph *graph = belay_executor_recorder(executor);
  belay_cleanup *cleanup = graph ? belay_executor_allocate(executor, 1, sizeof *cleanup) : NULL;
  belay_block_task *task = cleanup ? calloc(1, sizeof *task) : NULL;
  if (!task) {
    if (launcher->destroy) launcher->destroy(launcher->context);
    BELAY_TRY(belay_executor_status(executor));
    return belay_fail(BELAY_OUT_OF_MEMORY, "out of host memory for a launcher");
  }
  task->launcher = *launcher;
  *cleanup = (belay_cleanup){destroy_task, task, graph->plan_cleanups};
  graph->plan_cleanups = cleanup;

  const belay_op_type type = belay_op_type_find(launcher->type);
  const belay_log_info *info = belay_executor_log_info(executor);
  const char *name = launcher->name ? launcher->name : type.name;
  if (!name) name = info && info->l0Name ? info->l0Name : "a launcher";
  if (!launcher->run) task->launcher.run = type.kernel;
  task->kernel.name = keep_text(task, name);
  *out_task = task;
  return task->kernel.name ? BELAY_OK : BELAY_OUT_OF_MEMORY;
}

belay_status belay_executor_add_launcher(belay_executor *executor, const belay_launcher *launcher,
                                         const belay_op_args *args) {
  if (!launcher) return belay_executor_note(executor, belay_pointer_check(launcher, "launcher"));
  const belay_op_type type = belay_op_type_find(launcher->type);
  if (!launcher->run && type.record && args) {
    if (launcher->destroy) launcher->destroy(launcher->context);
    return belay_executor_note(executor, (belay_status)belay_conclude(
                                             type.name, type.record(type.context, executor, args)));
  }
  belay_block_task *task = NULL;
  belay_status status = create_task(executor, launcher, &task);
  if (status == BELAY_OK)
    status = (belay_status)belay_conclude(task->kernel.name, record(executor, task, args));
  return belay_executor_note(executor, status);
}
