// Recording nodes on an executor's graph.
#include <inttypes.h>
#include <string.h>

#include "collective/task.h"
#include "executor/cell.h"
#include "executor/handle.h"
#include "executor/layout.h"
#include "executor/state.h"

void *belay_executor_allocate(belay_executor *executor, int64_t count, size_t size_bytes) {
  if (belay_executor_status(executor) != BELAY_OK) return NULL;
  executor->state->has_graph = true;
  void *memory = belay_arena_allocate(&executor->state->graph.arena, (size_t)count, size_bytes);
  return memory ? memory : belay_executor_fail(executor, BELAY_OUT_OF_MEMORY);
}

static void end_tensor(void *tensor) { belay_tensor_deinit(tensor); }

belay_tensor *belay_executor_new_tensor(belay_executor *executor) {
  belay_tensor *tensor = belay_executor_allocate(executor, 1, sizeof *tensor);
  if (!tensor) return NULL;
  belay_tensor_init(tensor);
  tensor->object.owner = BELAY_OWNER_EXECUTOR;
  const belay_status status = belay_graph_defer(&executor->state->graph, end_tensor, tensor);
  return status == BELAY_OK ? tensor : belay_executor_fail(executor, status);
}

bool belay_executor_can_use(belay_executor *executor, const belay_tensor *x) {
  return belay_executor_status(executor) == BELAY_OK &&
         belay_executor_holds(executor, belay_handle_check(x, BELAY_MAGIC_TENSOR, "an operand"));
}

belay_tensor *belay_executor_own(belay_executor *executor, belay_tensor *tensor,
                                 belay_status status) {
  if (!belay_executor_holds(executor, status)) return NULL;
  belay_storage *storage = tensor->storage;
  storage->from_workspace = storage->placement == BELAY_ON_DEVICE;
  const belay_buffer buffer = {
      .kind = storage->from_workspace ? BELAY_BUFFER_IS_TEMPORARY : BELAY_BUFFER_IS_CONSTANT,
      .storage = storage};
  status = belay_graph_adopt(&executor->state->graph, buffer);
  return status == BELAY_OK ? tensor : belay_executor_fail(executor, status);
}

static belay_status check_reach(belay_buffer *buffer, const belay_tensor *tensor,
                                const belay_operand *operand, bool writes) {
  const char *name = belay_tensor_name(tensor);
  const bool on_host =
      buffer->kind == BELAY_BUFFER_IS_VALUE || buffer->kind == BELAY_BUFFER_IS_CONSTANT;
  if (on_host && writes)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s is on the host, but an output must be on the device", name);
  if (buffer->kind == BELAY_BUFFER_IS_BOUND || operand->view.numel == 0) return BELAY_OK;
  const belay_extent extent = belay_view_extent(&operand->view);
  if (operand->offset_bytes + extent.begin < 0 ||
      (on_host && operand->offset_bytes + extent.end > buffer->storage->size_bytes))
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s has shape %s at offset %" PRId64 ", which reaches outside its storage",
                      name, belay_shape_text(&tensor->shape).text, tensor->offset);
  // A private format pads its data, so a kernel may fill the whole storage shape.
  const int64_t stored = belay_shape_numel(&tensor->storage_shape);
  if (!on_host && tensor->storage == &tensor->own_storage && stored <= BELAY_MAX_ELEMENTS)
    buffer->size_bytes = belay_max(buffer->size_bytes, stored * belay_dtype_size(tensor->dtype));
  return BELAY_OK;
}

// Describes `tensor`, which may be null, as broadcast to `shape`.
static belay_status make_operand(belay_executor_state *state, const belay_tensor *tensor,
                                 const belay_shape *shape, bool writes,
                                 belay_operand *out_operand) {
  *out_operand = (belay_operand){.view.dtype = ACL_DT_UNDEFINED, .buffer = BELAY_BUFFER_NONE};
  if (!tensor) return BELAY_OK;
  if (tensor->flags & BELAY_TENSOR_TILED)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s lies in tiles, so it must be converted before it is an operand",
                      belay_tensor_name(tensor));
  if (belay_dtype_bits(tensor->dtype) == 0)
    return belay_fail(BELAY_INVALID_ARGUMENT, "%s has type %s, which has no fixed size",
                      belay_tensor_name(tensor), belay_dtype_name(tensor->dtype));
  int64_t *dims = belay_arena_allocate(&state->graph.arena, 2 * (size_t)shape->rank, sizeof *dims);
  if (!dims) return BELAY_OUT_OF_MEMORY;
  int64_t *strides = dims + shape->rank;
  memcpy(dims, shape->dims, (size_t)shape->rank * sizeof *dims);
  belay_broadcast_strides(tensor, shape, strides);
  out_operand->view = (belay_view){.dims = dims,
                                   .strides = strides,
                                   .numel = belay_shape_numel(shape),
                                   .rank = (int32_t)shape->rank,
                                   .dtype = tensor->dtype};

  BELAY_TRY(belay_state_find_buffer(state, tensor, &out_operand->buffer));
  belay_buffer *buffer = belay_graph_buffer_at(&state->graph, out_operand->buffer);
  if (out_operand->view.numel == 0) return check_reach(buffer, tensor, out_operand, writes);
  BELAY_TRY(belay_tensor_offset_bytes(tensor, &out_operand->offset_bytes));
  out_operand->offset_bytes -= buffer->origin_bytes;
  out_operand->storage_offset_bytes =
      tensor->storage->offset_elems * belay_dtype_size(tensor->dtype);
  return check_reach(buffer, tensor, out_operand, writes);
}

static belay_status append_node(belay_graph *graph, const belay_graph_node *node) {
  belay_graph_node *added = belay_bytes_extend(&graph->nodes, sizeof *added);
  if (!added) return BELAY_OUT_OF_MEMORY;
  *added = *node;
  return BELAY_OK;
}

static belay_status add_link(belay_executor_state *state, belay_link link, belay_tensors inputs,
                             const belay_tensor *out) {
  belay_graph *graph = &state->graph;
  const int32_t count = (int32_t)inputs.count;
  belay_operand *operands =
      belay_arena_allocate(&graph->arena, (size_t)count + 1, sizeof *operands);
  for (int32_t k = 0; k < count; ++k) link.arguments[k] = (uint8_t)k;
  const belay_link *kept = belay_arena_copy(&graph->arena, &link, 1, sizeof link);
  if (!operands || !kept) return BELAY_OUT_OF_MEMORY;
  for (int32_t k = 0; k <= count; ++k)
    BELAY_TRY(make_operand(state, k < count ? inputs.items[k] : out, &out->shape, k == count,
                           &operands[k]));
  return append_node(graph, &(belay_graph_node){.kernel = &belay_kernel_map,
                                                .operands = operands,
                                                .input_count = count,
                                                .output_count = 1,
                                                .chain = {kept, 1, count}});
}

belay_status belay_record_link(belay_executor *executor, belay_link link, belay_tensors inputs,
                               const belay_tensor *out) {
  if (!belay_executor_recorder(executor) || belay_tensor_numel(out) == 0)
    return belay_executor_status(executor);
  return belay_executor_note(executor, add_link(executor->state, link, inputs, out));
}

static const belay_tensor *node_tensor(const belay_node *node, int64_t index) {
  if (index < node->inputs.count) return node->inputs.items[index];
  index -= node->inputs.count;
  return index < node->outputs.count ? node->outputs.items[index]
                                     : node->scratch.items[index - node->outputs.count];
}

static belay_status add_node(belay_executor *executor, const belay_node *node) {
  belay_graph_node added = {.kernel = node->kernel,
                            .input_count = (int32_t)node->inputs.count,
                            .output_count = (int32_t)node->outputs.count,
                            .scratch_count = (int32_t)node->scratch.count,
                            .params_size_bytes = node->params_size_bytes};
  const int32_t count = belay_node_operand_count(&added);
  bool has_effect = node->kernel->flags & BELAY_KERNEL_HAS_EFFECTS;
  for (int32_t k = 0; k < count; ++k) {
    const belay_tensor *tensor = node_tensor(node, k);
    if (!tensor) continue;
    BELAY_TRY(belay_handle_check(tensor, BELAY_MAGIC_TENSOR, "an operand"));
    if (k >= added.input_count && k < added.input_count + added.output_count)
      has_effect = has_effect || belay_tensor_numel(tensor) > 0;
  }
  if (!has_effect) return BELAY_OK;

  belay_graph *graph = &executor->state->graph;
  const belay_tensor **used = belay_executor_allocate(executor, count, sizeof(belay_tensor *));
  added.operands = belay_executor_allocate(executor, count, sizeof *added.operands);
  added.params = belay_arena_copy(&graph->arena, node->params, node->params_size_bytes, 1);
  if (!used || !added.operands || !added.params) return BELAY_OUT_OF_MEMORY;
  for (int32_t k = 0; k < count; ++k) {
    const belay_tensor *tensor = used[k] = node_tensor(node, k);
    const uint64_t bit = belay_operand_bit(k, added.input_count, added.output_count);
    if (tensor && !(node->kernel->strided & bit) && !belay_tensor_is_dense(tensor)) {
      const bool is_read = k < added.input_count || (node->kernel->updates & bit);
      used[k] = is_read ? belay_clone(executor, tensor, tensor->dtype)
                        : belay_temporary(executor, tensor->dtype, &tensor->shape);
      BELAY_TRY(belay_executor_status(executor));
    }
    BELAY_TRY(make_operand(executor->state, used[k], used[k] ? &used[k]->shape : NULL,
                           k >= added.input_count, &added.operands[k]));
  }
  BELAY_TRY(append_node(graph, &added));
  for (int32_t k = added.input_count; k < added.input_count + added.output_count; ++k)
    if (used[k] != node_tensor(node, k))
      BELAY_TRY(belay_copy(executor, node_tensor(node, k), used[k]));
  return BELAY_OK;
}

static belay_status check_node(const belay_node *node) {
  BELAY_TRY(belay_pointer_check(node, "node"));
  BELAY_TRY(belay_pointer_check(node->kernel, "kernel"));
  const bool can_pause = node->kernel == &belay_kernel_collective.kernel;
  if (!can_pause && node->kernel->kind == BELAY_TASK_COLLECTIVE)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "the kernel's kind is one that only belay's may have");
  if (!node->kernel->name || !(node->kernel->run || can_pause))
    return belay_fail(BELAY_KERNEL_NOT_FOUND, "the kernel has no name or no run function");
  return node->params_size_bytes > 0 ? belay_pointer_check(node->params, "params") : BELAY_OK;
}

belay_status belay_record_node(belay_executor *executor, const belay_node *node) {
  if (!belay_executor_recorder(executor)) return belay_executor_status(executor);
  BELAY_TRY(belay_executor_note(executor, check_node(node)));
  return belay_executor_note(executor, add_node(executor, node));
}

static belay_status add_shape_report(belay_executor *executor, const belay_tensor *out,
                                     const belay_tensor *shape) {
  belay_graph *graph = &executor->state->graph;
  BELAY_TRY(belay_handle_check(out, BELAY_MAGIC_TENSOR, "out"));
  BELAY_TRY(belay_handle_check(shape, BELAY_MAGIC_TENSOR, "shape"));
  int32_t number = 0;
  BELAY_TRY(belay_state_find_buffer(executor->state, out, &number));
  belay_buffer target = *belay_graph_buffer_at(graph, number);
  if (target.kind == BELAY_BUFFER_IS_ALIAS) target = *belay_graph_buffer_at(graph, target.position);
  if (target.kind != BELAY_BUFFER_IS_BOUND || shape->dtype != ACL_INT64 ||
      belay_tensor_numel(shape) == 0)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "a data-dependent shape needs one of the caller's outputs, and an int64 "
                      "tensor that holds the rank and dimensions");

  const int64_t capacity = belay_tensor_numel(out);
  belay_tensor *cell = belay_executor_new_tensor(executor);
  if (!cell) return BELAY_OUT_OF_MEMORY;
  cell->dtype = ACL_INT64;
  BELAY_TRY(belay_tensor_set_shape(cell, BELAY_SHAPE(1 + BELAY_MAX_RANK)));
  BELAY_TRY(belay_graph_adopt(graph, (belay_buffer){.kind = BELAY_BUFFER_IS_CELL,
                                                    .storage = cell->storage,
                                                    .name = "an output's shape",
                                                    .position = target.position}));
  return belay_record(executor, &belay_kernel_report_shape, .inputs = BELAY_TENSORS(shape),
                      .outputs = BELAY_TENSORS(cell), BELAY_PARAMS(capacity));
}

belay_status belay_report_shape(belay_executor *executor, const belay_tensor *out,
                                const belay_tensor *shape) {
  if (!belay_executor_recorder(executor)) return belay_executor_status(executor);
  return belay_executor_note(executor, add_shape_report(executor, out, shape));
}
