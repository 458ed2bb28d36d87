#include "ascendc/operator_task.h"

#include <stdlib.h>

#include "ascendc/run.h"
#include "base/arith.h"
#include "belay/list_desc.h"
#include "device/backend.h"

typedef struct task_params {
  const belay_core_operator *op;
  int32_t combination;
  uint32_t block_count;
  uint64_t key;
  size_t tiling_bytes;
  // For each port, inputs first: its run of the task's inputs and then outputs.
  struct {
    int32_t first, count;
  } ports[BELAY_CORE_MAX_ARGUMENTS];
  char tiling[];
} task_params;

typedef struct running {
  const belay_call *call;
  belay_region *regions;
  int32_t region_count;
  void *pointers[BELAY_CORE_MAX_ARGUMENTS];
  void *values[BELAY_CORE_MAX_ARGUMENTS];
} running;

static void add_region(running *r, void *begin, int64_t size_bytes, const char *name) {
  if (begin)
    r->regions[r->region_count++] = (belay_region){begin, (size_t)size_bytes, .name = name};
}

static belay_status bind_port(running *r, const belay_core_port *port, int32_t first, int32_t count,
                              void **out_pointer) {
  const belay_call *call = r->call;
  const belay_view *views = first < call->input_count ? call->inputs + first
                                                      : call->outputs + (first - call->input_count);
  for (int32_t i = 0; i < count; ++i)
    add_region(r, views[i].data, belay_dtype_bytes(views[i].dtype, views[i].numel), port->name);
  *out_pointer = count > 0 ? views->data : NULL;
  if (!port->is_list) return BELAY_OK;
  uint32_t length = 0;
  BELAY_TRY(belay_list_desc_pack(views, count, out_pointer, &length));
  add_region(r, *out_pointer, length, port->name);
  return BELAY_OK;
}

static belay_status run_bound(running *r, const task_params *params, char *tiling) {
  const belay_core_operator *op = params->op;
  const int32_t port_count = op->input_count + op->output_count;
  for (int32_t i = 0; i < port_count; ++i)
    BELAY_TRY(bind_port(r, i < op->input_count ? &op->inputs[i] : &op->outputs[i - op->input_count],
                        params->ports[i].first, params->ports[i].count, &r->pointers[i]));
  const belay_view *workspace = r->call->scratch;
  // Kernels that ask for none still return at once if it is null, which it never is on a chip.
  static _Alignas(32) uint8_t empty[32];
  uint8_t *const system = workspace->numel > 0 ? workspace->data : empty;
  uint8_t *user = system;
  if (workspace->numel > 0) {
    add_region(r, user, workspace->numel, "the workspace");
    r->regions[r->region_count - 1].is_workspace = true;
    user += belay_system_workspace_bytes((size_t)workspace->numel);
  }
  add_region(r, tiling, belay_round_up((int64_t)params->tiling_bytes, 32), "the tiling data");
  r->pointers[port_count] = user;
  r->pointers[port_count + 1] = tiling;
  for (int32_t i = 0; i < port_count + 2; ++i) r->values[i] = &r->pointers[i];
  return belay_run_blocks(&(belay_run){.kernel = op->kernel,
                                       .invoke = op->entries[params->combination],
                                       .values = r->values,
                                       .block_count = params->block_count,
                                       .tiling_key = params->key,
                                       .regions = r->regions,
                                       .region_count = r->region_count,
                                       .regions_are_tensors = true,
                                       .system_workspace = system,
                                       .user_workspace = user,
                                       .origin = belay_origin(NULL)});
}

static belay_status run_task(const belay_call *call) {
  const task_params *params = call->params;
  const size_t tiling_bytes = (params->tiling_bytes + BELAY_MEMORY_SLACK_BYTES + 63) & -(size_t)64;
  // An output that is an input too is listed twice, and so may be a list's own block.
  const size_t most =
      2 * (size_t)(call->input_count + call->output_count + BELAY_CORE_MAX_ARGUMENTS);
  char *tiling = belay_scratch_push(tiling_bytes + most * sizeof(belay_region));
  if (!tiling) return BELAY_OUT_OF_MEMORY;
  memset(tiling, 0, tiling_bytes);
  memcpy(tiling, params->tiling, params->tiling_bytes);
  running r = {call, .regions = (belay_region *)(tiling + tiling_bytes)};
  const belay_status status = run_bound(&r, params, tiling);
  belay_scratch_pop(tiling);  // and with it the packed lists
  return status;
}

// Kernels accumulate into outputs, or write only parts of them.
static const belay_kernel task_model = {
    .run = run_task,
    .flags = BELAY_KERNEL_HAS_EFFECTS | BELAY_KERNEL_IN_PLACE,
    .updates = BELAY_ALL_OUTPUTS,
};

static int64_t member_count(const belay_tensors *ports, int32_t count) {
  int64_t total = 0;
  for (int32_t i = 0; i < count; ++i) total += ports[i].count;
  return total;
}

// The output that is the very same tensors as `input`, or -1.
static int32_t same_output(belay_tensors input, const belay_tensors *outputs, int32_t count) {
  for (int32_t i = 0; i < count; ++i)
    if (input.count > 0 && outputs[i].count == input.count && outputs[i].items[0] == input.items[0])
      return i;
  return -1;
}

static const belay_tensor *workspace_of(belay_executor *executor, const belay_core_context *tiled) {
  int64_t total = 0;
  for (int i = 0; i < BELAY_CORE_MAX_WORKSPACES; ++i)
    total += belay_round_up(
        belay_min((int64_t)(tiled->workspace_bytes[i] & INT64_MAX), BELAY_MAX_ELEMENTS),
        BELAY_MEMORY_ALIGNMENT);
  return total > 0 ? belay_temporary(executor, ACL_UINT8, BELAY_SHAPE(total)) : NULL;
}

belay_status belay_operator_task_record(belay_executor *executor, const belay_core_context *tiled,
                                        int32_t combination, const belay_tensors *inputs,
                                        const belay_tensors *outputs) {
  const belay_core_operator *op = tiled->op;
  const int64_t total =
      member_count(inputs, op->input_count) + member_count(outputs, op->output_count);
  const size_t params_bytes = sizeof(task_params) + tiled->size_bytes;
  task_params *params = belay_executor_allocate(executor, 1, params_bytes);
  const belay_tensor **tensors = belay_executor_allocate(executor, total + 1, sizeof(void *));
  const belay_kernel *kernel = belay_kernel_named(&task_model, op->kernel->name);
  if (!params || !tensors || !kernel) return BELAY_OUT_OF_MEMORY;
  *params = (task_params){op, combination, tiled->block_count, tiled->key,
                          .tiling_bytes = tiled->size_bytes};
  memcpy(params->tiling, tiled->data, tiled->size_bytes);

  int32_t count = 0;
  int32_t input_total = 0;
  for (int32_t i = 0; i < op->input_count + op->output_count; ++i) {
    const bool is_input = i < op->input_count;
    const belay_tensors port = is_input ? inputs[i] : outputs[i - op->input_count];
    if (is_input && same_output(port, outputs, op->output_count) >= 0) continue;
    params->ports[i].first = count;
    params->ports[i].count = (int32_t)port.count;
    for (int64_t k = 0; k < port.count; ++k) {
      const belay_tensor *tensor = port.items[k];
      // A kernel may read a little past an input, as it can only in device memory.
      if (is_input && tensor->storage->placement == BELAY_ON_HOST)
        tensor = belay_clone(executor, tensor, tensor->dtype);
      if (!is_input && op->outputs[i - op->input_count].is_cleared)
        BELAY_TRY(belay_copy(executor, tensor, belay_integer(executor, 0)));
      tensors[count++] = tensor;
    }
    if (is_input) input_total = count;
  }
  for (int32_t i = 0; i < op->input_count; ++i) {
    const int32_t output = same_output(inputs[i], outputs, op->output_count);
    if (output >= 0) params->ports[i] = params->ports[op->input_count + output];
  }
  return belay_record(executor, kernel, .inputs = {tensors, input_total, NULL},
                      .outputs = {tensors + input_total, count - input_total, NULL},
                      .scratch = BELAY_TENSORS(workspace_of(executor, tiled)), .params = params,
                      .params_size_bytes = params_bytes);
}
