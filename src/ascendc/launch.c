// Launches with plain pointers: on a stream, or at once for CPU debugging.
//
// On a stream a launch is one task. Its operands are the allocations that its pointers lie in, so
// capture, the timeline and staging on a GPU treat it like any other.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ascendc/run.h"
#include "base/arith.h"
#include "base/float_mode.h"
#include "base/fork.h"
#include "base/table.h"
#include "belay/executor.h"
#include "device/observer.h"
#include "executor/handle.h"

enum { NAME_BYTES = 48, VALUE_ALIGNMENT = 16, MAX_VALUE_BYTES = 1 << 20 };

typedef struct slot {
  int32_t region;  // that a pointer lies in, or -1
  int64_t offset;  // of the pointer in it
  size_t value_offset;
  char name[NAME_BYTES];
} slot;

// It has no pointer to itself, since a plan keeps a copy. The values follow the slots.
typedef struct packed_call {
  belay_core_call call;
  slot slots[];
} packed_call;

typedef struct preparation {
  packed_call *packed;
  size_t size_bytes;
  belay_region regions[BELAY_CORE_MAX_ARGUMENTS];
  int32_t region_count;
} preparation;

// ---- Descriptors

static belay_spinlock kernels_lock;
static belay_table kernels;

BELAY_HOLD_OVER_FORK(BELAY_RANK_LEAF, named_kernels, &kernels_lock)

const belay_kernel *belay_kernel_named(const belay_kernel *model, const char *name) {
  const size_t size_bytes = strlen(name) + 1;
  const uint64_t key = belay_hash_bytes((uintptr_t)model, name, size_bytes);
  belay_spinlock_acquire(&kernels_lock);
  belay_kernel *kernel = belay_table_get(&kernels, key);
  if (!kernel) {
    kernel = malloc(sizeof *kernel + size_bytes);
    if (kernel && belay_table_put(&kernels, key, kernel)) {
      *kernel = *model;
      kernel->name = memcpy(kernel + 1, name, size_bytes);
    } else {
      free(kernel);
      kernel = NULL;
    }
  }
  belay_spinlock_release(&kernels_lock);
  if (!kernel) belay_message_set("out of host memory for the kernel %s", name);
  return kernel;
}

// ---- Packing

static void name_parameter(const char *names, int32_t index, char out_name[NAME_BYTES]) {
  for (int32_t i = 0; names && i < index; ++i) {
    names = strchr(names, ',');
    names += names != NULL;
  }
  const int length = names ? (int)strcspn(names, ",") : 0;
  if (length > 0)
    (void)snprintf(out_name, NAME_BYTES, "the allocation of %.*s", length, names);
  else
    (void)snprintf(out_name, NAME_BYTES, "the allocation of argument %d", index + 1);
}

static void locate(preparation *p, const char *pointer, slot *argument) {
  belay_region region;
  if (!pointer || !belay_region_find(pointer, &region)) return;
  argument->region = 0;
  while (argument->region < p->region_count && p->regions[argument->region].begin != region.begin)
    ++argument->region;
  if (argument->region == p->region_count) p->regions[p->region_count++] = region;
  argument->offset = pointer - region.begin;
}

static belay_status prepare(const belay_core_call *call, preparation *p) {
  BELAY_TRY(belay_run_check_blocks(call->block_count));
  const size_t count = (size_t)call->argument_count;
  const size_t first =
      (sizeof(packed_call) + count * sizeof(slot) + VALUE_ALIGNMENT) & -VALUE_ALIGNMENT;
  p->size_bytes = first;
  for (size_t i = 0; i < count; ++i)
    p->size_bytes += (size_t)belay_round_up(call->arguments[i].size_bytes, VALUE_ALIGNMENT);
  if (count > BELAY_CORE_MAX_ARGUMENTS || p->size_bytes > MAX_VALUE_BYTES)
    return belay_fail(BELAY_RT_INVALID_ARGUMENT,
                      "there are %zu arguments of %zu bytes, but at most %d of 1 MiB", count,
                      p->size_bytes - first, BELAY_CORE_MAX_ARGUMENTS);
  p->packed = calloc(1, p->size_bytes);
  if (!p->packed) return belay_fail(BELAY_OUT_OF_MEMORY, "out of host memory for the arguments");
  p->packed->call = *call;
  p->packed->call.arguments = NULL;
  size_t offset = first;
  for (size_t i = 0; i < count; ++i) {
    const belay_core_argument *argument = &call->arguments[i];
    slot *each = &p->packed->slots[i];
    *each = (slot){.region = -1, .value_offset = offset};
    memcpy((char *)p->packed + offset, argument->value, argument->size_bytes);
    offset += (size_t)belay_round_up(argument->size_bytes, VALUE_ALIGNMENT);
    if (!argument->is_pointer) continue;
    name_parameter(call->kernel->parameters, (int32_t)i, each->name);
    locate(p, *(char *const *)argument->value, each);
  }
  return BELAY_OK;
}

// ---- Running

// `regions` may be copies of the allocations that the call was packed with.
static belay_status run_packed(const packed_call *packed, belay_region *regions, belay_run run) {
  const belay_core_call *call = &packed->call;
  void *values[BELAY_CORE_MAX_ARGUMENTS];
  char *pointers[BELAY_CORE_MAX_ARGUMENTS];
  for (int32_t i = call->argument_count - 1; i >= 0; --i) {
    const slot *each = &packed->slots[i];
    values[i] = (char *)packed + each->value_offset;
    if (each->region < 0) continue;
    belay_region *region = &regions[each->region];
    region->name = each->name;
    pointers[i] = region->begin + each->offset;
    values[i] = &pointers[i];
    if (i + 1 != call->kernel->workspace) continue;
    region->is_workspace = true;
    run.system_workspace = (uint8_t *)pointers[i];
    pointers[i] += belay_system_workspace_bytes(region->size_bytes - (size_t)each->offset);
    run.user_workspace = (uint8_t *)pointers[i];
  }
  run.kernel = call->kernel;
  run.invoke = call->invoke;
  run.function = call->function;
  run.values = values;
  run.block_count = call->block_count;
  run.regions = regions;
  return belay_run_blocks(&run);
}

static belay_status run_task(const belay_call *call) {
  belay_region regions[BELAY_CORE_MAX_ARGUMENTS];
  for (int32_t i = 0; i < call->output_count; ++i)
    regions[i] =
        (belay_region){call->outputs[i].data, .size_bytes = (size_t)call->outputs[i].numel};
  return run_packed(
      call->params, regions,
      (belay_run){
          .region_count = call->output_count, .pads_regions = true, .origin = belay_origin(NULL)});
}

static const belay_kernel task_model = {
    .run = run_task,
    .flags = BELAY_KERNEL_HAS_EFFECTS | BELAY_KERNEL_MAY_TOUCH,
    .updates = BELAY_ALL_OUTPUTS,
};

static belay_status record(belay_executor *executor, const belay_kernel *kernel,
                           const preparation *p, belay_tensor *tensors) {
  const belay_tensor *outputs[BELAY_CORE_MAX_ARGUMENTS];
  for (int32_t i = 0; i < p->region_count; ++i) {
    const belay_shape *shape = BELAY_SHAPE((int64_t)p->regions[i].size_bytes);
    BELAY_TRY(belay_tensor_describe_dense(&tensors[i], shape, shape, ACL_UINT8, ACL_FORMAT_ND,
                                          ACL_FORMAT_ND, p->regions[i].begin));
    outputs[i] = &tensors[i];
  }
  return belay_record(executor, kernel, .outputs = {outputs, p->region_count, NULL},
                      .params = p->packed, .params_size_bytes = p->size_bytes);
}

static belay_status submit(const preparation *p, aclrtStream stream) {
  const belay_kernel *kernel = belay_kernel_named(&task_model, p->packed->call.kernel->name);
  if (!kernel) return BELAY_OUT_OF_MEMORY;
  belay_tensor *tensors = malloc((size_t)(p->region_count + 1) * sizeof *tensors);
  if (!tensors) return belay_fail(BELAY_OUT_OF_MEMORY, "out of host memory for the arguments");
  for (int32_t i = 0; i < p->region_count; ++i) belay_tensor_init(&tensors[i]);
  belay_executor executor;
  belay_status status = belay_executor_init(&executor, kernel->name);
  if (status == BELAY_OK) {
    status = record(&executor, kernel, p, tensors);
    if (status == BELAY_OK) status = belay_executor_set_stream(&executor, stream);
    if (status == BELAY_OK) status = belay_executor_run(&executor);
    belay_executor_deinit(&executor);
  }
  for (int32_t i = 0; i < p->region_count; ++i) belay_tensor_deinit(&tensors[i]);
  free(tensors);
  return status;
}

belay_status belay_core_launch(const belay_core_call *call, aclrtStream stream) {
  preparation p = {0};
  belay_status status = prepare(call, &p);
  if (status == BELAY_OK) status = submit(&p, stream);
  free(p.packed);
  return (belay_status)belay_conclude(call->kernel->name, status);
}

belay_status belay_core_debug_run(const belay_core_call *call, uint64_t tiling_key) {
  // Kernels take a null one for a failure, and use it for nothing else.
  static uint8_t system_workspace;
  belay_observers_start();
  preparation p = {0};
  belay_status status = belay_observers_check_settings();
  if (status == BELAY_OK) status = prepare(call, &p);
  if (status == BELAY_OK) {
    const belay_float_mode mode = belay_float_mode_enter();
    status = run_packed(p.packed, p.regions,
                        (belay_run){.tiling_key = tiling_key,
                                    .region_count = p.region_count,
                                    .system_workspace = &system_workspace,
                                    .origin = belay_origin("ICPU_RUN_KF")});
    belay_float_mode_leave(mode);
  }
  free(p.packed);
  return (belay_status)belay_conclude(call->kernel->name, status);
}
