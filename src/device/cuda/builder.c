// Lowering a program task by task, and the steps that are not kernels.
#include "device/cuda/builder.h"

#include <string.h>

#include "base/overlap.h"

enum { SCRATCH_ALIGNMENT = 256 };

const belay_cuda_properties *belay_cuda_target(const belay_cuda_builder *b) {
  return &b->script->gpu->properties;
}

void belay_cuda_decline(belay_cuda_builder *b) { b->is_declined = true; }

bool belay_cuda_check(belay_cuda_builder *b, belay_status status) {
  if (b->status == BELAY_OK) b->status = status;
  return b->status == BELAY_OK && !b->is_declined;
}

void *belay_cuda_keep(belay_cuda_builder *b, size_t count, size_t size_bytes) {
  void *memory = belay_arena_allocate(&b->script->arena, count, size_bytes);
  if (!memory) belay_cuda_check(b, BELAY_OUT_OF_MEMORY);
  return memory;
}

void belay_cuda_defer(belay_cuda_builder *b, void (*destroy)(void *object), void *object) {
  belay_cuda_cleanup *added = belay_cuda_keep(b, 1, sizeof *added);
  if (!added) {
    destroy(object);
    return;
  }
  *added = (belay_cuda_cleanup){b->script->cleanups, destroy, object};
  b->script->cleanups = added;
}

bool belay_cuda_append(belay_cuda_builder *b, belay_bytes *bytes, const void *data,
                       size_t size_bytes) {
  if (!belay_cuda_check(b, BELAY_OK)) return false;
  if (size_bytes == 0) return true;
  void *added = belay_bytes_extend(bytes, size_bytes);
  if (added) data ? memcpy(added, data, size_bytes) : memset(added, 0, size_bytes);
  return belay_cuda_check(b, added ? BELAY_OK : BELAY_OUT_OF_MEMORY);
}

void belay_cuda_add_step(belay_cuda_builder *b, belay_cuda_step step) {
  step.task = b->task;
  belay_cuda_append(b, &b->script->steps, &step, sizeof step);
}

void belay_cuda_call(belay_cuda_builder *b, belay_cuda_call_fn *function, const void *context) {
  belay_cuda_add_step(b, (belay_cuda_step){.call = function, .context = context});
}

// ---- Memory

void *belay_cuda_scratch(belay_cuda_builder *b, int64_t size_bytes) {
  void *proxy = belay_cuda_proxy(b->program->buffer_count, b->scratch_bytes);
  if (size_bytes >= 0 && size_bytes < BELAY_CUDA_PROXY_BIAS - b->scratch_bytes)
    b->scratch_bytes += belay_round_up(size_bytes, SCRATCH_ALIGNMENT);
  else
    belay_cuda_check(b, belay_fail(BELAY_OUT_OF_MEMORY,
                                   "out of memory: a kernel needs more scratch than any GPU has"));
  return proxy;
}

int64_t belay_cuda_scratch_mark(const belay_cuda_builder *b) { return b->scratch_bytes; }

void belay_cuda_scratch_rewind(belay_cuda_builder *b, int64_t mark) {
  b->script->scratch_bytes = belay_max(b->script->scratch_bytes, b->scratch_bytes);
  b->scratch_bytes = mark;
}

belay_view belay_cuda_temporary(belay_cuda_builder *b, aclDataType dtype, const int64_t *dims,
                                int32_t rank) {
  const int64_t numel = belay_dims_product(dims, rank);
  void *proxy = belay_cuda_scratch(b, belay_dtype_bytes(dtype, numel));
  int64_t *layout = belay_cuda_keep(b, 2 * (size_t)rank, sizeof *layout);
  // After a failure the caller may still look at the view, so it gets a layout of some kind.
  if (!layout) return (belay_view){proxy, dims, dims, numel, rank, dtype};
  for (int32_t d = 0; d < rank; ++d) layout[d] = dims[d];
  belay_dense_strides(layout, rank, layout + rank);
  return (belay_view){proxy, layout, layout + rank, numel, rank, dtype};
}

typedef struct span {
  void *to;
  const void *from;  // null for zeros
  size_t size_bytes;
} span;

static belay_status write_span(const void *context, const belay_cuda_run *run) {
  const span *self = context;
  const CUdeviceptr to = belay_device_pointer(belay_cuda_address(run, self->to));
  if (!self->from) return BELAY_CU(cuMemsetD8Async, to, 0, self->size_bytes, run->stream);
  // The driver has read pageable memory by the time that it returns.
  return BELAY_CU(cuMemcpyAsync, to, belay_device_pointer(belay_cuda_address(run, self->from)),
                  self->size_bytes, run->stream);
}

static void add_span(belay_cuda_builder *b, void *to, const void *from, int64_t size_bytes) {
  span *added = size_bytes > 0 ? belay_cuda_keep(b, 1, sizeof *added) : NULL;
  if (!added) return;
  *added = (span){to, from, (size_t)size_bytes};
  belay_cuda_call(b, write_span, added);
}

void belay_cuda_clear(belay_cuda_builder *b, void *proxy, int64_t size_bytes) {
  add_span(b, proxy, NULL, size_bytes);
}

belay_view belay_cuda_on_device(belay_cuda_builder *b, const belay_view *view) {
  belay_view moved = *view;
  if (!belay_view_present(view) || !belay_cuda_is_on_host(view->data)) return moved;
  const belay_extent extent = belay_view_extent(view);
  const char *from = (const char *)view->data + extent.begin;
  const int64_t lead_bytes = (int64_t)((uintptr_t)from % 16);
  char *to = (char *)belay_cuda_scratch(b, lead_bytes + extent.end - extent.begin) + lead_bytes;
  add_span(b, to, from, extent.end - extent.begin);
  b->script->has_upload = true;
  moved.data = to - extent.begin;
  return moved;
}

bool belay_cuda_rows_are_aligned(const belay_view *view, int64_t count) {
  const int32_t last = view->rank - 1;
  for (int32_t d = 0; d < last; ++d)
    if (view->dims[d] > 1 && view->strides[d] % count != 0) return false;
  const int64_t size_bytes = belay_min(16, belay_dtype_bytes(view->dtype, count));
  return (last < 0 || view->strides[last] == 1) &&
         (uintptr_t)view->data % (uintptr_t)size_bytes == 0;
}

// ---- Programs

// A GPU faults on an element that is not aligned, which the CPU and the hardware let pass.
static bool make_proxy(const belay_cuda_builder *b, belay_place place, belay_view *view) {
  if (place.buffer == BELAY_BUFFER_NONE) return true;
  const int64_t offset_bytes = b->script->low_bits[place.buffer] + place.offset_bytes;
  if (belay_abs(offset_bytes) >= BELAY_CUDA_PROXY_BIAS / 2 ||
      b->program->buffer_count > BELAY_CUDA_PROXY_MAX_BUFFERS)
    return false;
  view->data = belay_cuda_proxy(place.buffer, offset_bytes);
  return view->numel == 0 || offset_bytes % belay_max(1, belay_dtype_size(view->dtype)) == 0;
}

static void describe_task(belay_cuda_builder *b, const belay_task *task) {
  belay_cuda_lower_fn *lower = belay_cuda_lowering_of(task->kernel);
  const int32_t count = belay_task_operand_count(task);
  belay_view *views = lower ? belay_cuda_keep(b, (size_t)count, sizeof *views) : NULL;
  b->is_declined = !views;
  for (int32_t k = 0; k < count && !b->is_declined; ++k) {
    views[k] = task->views[k];
    b->is_declined = !make_proxy(b, task->places[k], &views[k]);
  }
  if (b->is_declined) return;
  const belay_call call = belay_task_call(task, views);
  lower(b, &call);
}

static void lower_task(belay_cuda_builder *b) {
  belay_cuda_script *script = b->script;
  const size_t earlier_bytes = script->steps.size;
  b->scratch_bytes = 0;
  describe_task(b, &b->program->tasks[b->task]);
  if (!b->is_declined) {
    belay_cuda_scratch_rewind(b, 0);
    return;
  }
  b->is_declined = false;
  script->steps.size = earlier_bytes;
  script->has_staged_task = true;
  belay_cuda_add_step(b, (belay_cuda_step){0});
}

belay_status belay_cuda_lower(const belay_program *program, belay_cuda_script *script) {
  belay_cuda_builder b = {.program = program, .script = script};
  for (; b.task < program->task_count && b.status == BELAY_OK; ++b.task) lower_task(&b);
  belay_cuda_draft_deinit(&b.draft);
  return b.status;
}
