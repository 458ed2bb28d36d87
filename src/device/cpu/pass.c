#include "device/cpu/pass.h"

#include "kernels/map/schedule.h"
#include "kernels/prefetch.h"

enum {
  MAX_ARRAYS = BELAY_PASS_MAX_TASKS * BELAY_MAP_MAX_OPERANDS,
  // A span of all arrays together. Two fit L1: the one at work and the one being fetched. With
  // stores that pass the caches, a shorter one lets reads and writes overlap. Arrays that are near
  // already gain nothing from L1, and a span for L2 takes fewer calls.
  SPAN_BYTES = 16 << 10,
  BUFFERED_SPAN_BYTES = 8 << 10,
  NEAR_SPAN_BYTES = 128 << 10,
  SPAN_UNIT = 256,  // elements: whole cache lines, and enough to pay for a call
};

// A dense operand of one or more of the tasks.
typedef struct array {
  char *data;
  int32_t element_bytes;
  // A large one that the pass writes before it reads is made in a buffer, and then goes past the
  // caches as the output of a single task would. This is its place there for each element, or -1.
  int32_t buffered_at;
} array;

typedef struct pass {
  const belay_pass_task *tasks;
  int task_count;
  bool is_near;
  int array_count;
  int32_t element_bytes;  // of all arrays
  int32_t buffered_bytes;
  int64_t span;  // in elements
  int64_t part;  // of a span, that each task fetches
  array arrays[MAX_ARRAYS];
  int16_t array_of[BELAY_PASS_MAX_TASKS][BELAY_MAP_MAX_OPERANDS];  // -1 if it is not dense
  char *data[BELAY_PASS_MAX_TASKS][BELAY_MAP_MAX_OPERANDS];
} pass;

static int find_array(pass *self, const belay_view *view, bool is_output) {
  const int32_t size = (int32_t)belay_dtype_size(view->dtype);
  for (int i = 0; i < self->array_count; ++i)
    if (self->arrays[i].data == view->data && self->arrays[i].element_bytes == size) return i;
  const bool is_buffered = is_output && view->numel * size >= BELAY_UNCACHED_BYTES;
  self->arrays[self->array_count] =
      (array){view->data, size, is_buffered ? self->buffered_bytes : -1};
  self->element_bytes += size;
  if (is_buffered) self->buffered_bytes += size;
  return self->array_count++;
}

// The arrays are first touched in turns, and the processor's own prefetching would rest during the
// others'. So each task fetches a part of the next span of them all. GCC would drop a call of a
// function that does nothing else.
static inline __attribute__((always_inline)) void fetch_part(const pass *self, char *const *starts,
                                                             int task) {
  const int64_t first = self->span + task * self->part;
  const int64_t end = belay_min(first + self->part, 2 * self->span);
  for (int i = 0; i < self->array_count; ++i) {
    const int64_t size = self->arrays[i].buffered_at < 0 ? self->arrays[i].element_bytes : 0;
    for (int64_t at = first * size; at < end * size; at += BELAY_LINE_BYTES)
      belay_prefetch(starts[i], at);
  }
}

static void run_span(const pass *self, char *buffer, int64_t begin, int64_t end) {
  char *starts[MAX_ARRAYS];
  for (int i = 0; i < self->array_count; ++i) {
    const array *each = &self->arrays[i];
    starts[i] = each->buffered_at < 0 ? each->data + begin * each->element_bytes
                                      : buffer + self->span * each->buffered_at;
  }
  for (int t = 0; t < self->task_count; ++t) {
    if (!self->is_near) fetch_part(self, starts, t);
    const belay_task *task = self->tasks[t].task;
    char *data[BELAY_MAP_MAX_OPERANDS];
    for (int k = 0; k <= task->input_count; ++k)
      data[k] = self->array_of[t][k] < 0 ? self->data[t][k] : starts[self->array_of[t][k]];
    belay_map_run_span(task->params, task->views, self->tasks[t].dense, data, begin, end);
  }
  for (int i = 0; i < self->array_count; ++i) {
    const array *each = &self->arrays[i];
    if (each->buffered_at >= 0)
      belay_copy_uncached(each->data + begin * each->element_bytes, starts[i],
                          (end - begin) * each->element_bytes);
  }
}

static belay_status run_range(void *context, int64_t begin, int64_t end) {
  const pass *self = context;
  char *buffer = belay_scratch_push((size_t)(self->span * self->buffered_bytes));
  if (!buffer) return BELAY_OUT_OF_MEMORY;
  for (; begin < end; begin += self->span)
    run_span(self, buffer, begin, belay_min(end, begin + self->span));
  if (self->buffered_bytes > 0) belay_fence_uncached();
  belay_scratch_pop(buffer);
  return BELAY_OK;
}

belay_status belay_pass_run(const belay_pass_task *tasks, int count, bool is_near) {
  pass self;
  self.tasks = tasks;
  self.task_count = count;
  self.is_near = is_near;
  self.array_count = self.element_bytes = self.buffered_bytes = 0;
  for (int t = 0; t < count; ++t) {
    const belay_task *task = tasks[t].task;
    for (int k = 0; k <= task->input_count; ++k) {
      const belay_view view = belay_task_view(task, k, tasks[t].launch->buffers);
      self.data[t][k] = view.data;
      self.array_of[t][k] =
          (int16_t)(tasks[t].dense >> k & 1 ? find_array(&self, &view, k == task->input_count)
                                            : -1);
    }
  }
  const int64_t span_bytes = is_near                   ? NEAR_SPAN_BYTES
                             : self.buffered_bytes > 0 ? BUFFERED_SPAN_BYTES
                                                       : SPAN_BYTES;
  self.span = belay_round_up(span_bytes / belay_max(1, self.element_bytes), SPAN_UNIT);
  self.part = belay_round_up(belay_ceil_div(self.span, count), 16);
  return belay_parallel_for(tasks->task->views->numel,
                            belay_round_up(belay_grain(count), SPAN_UNIT), run_range, &self);
}
