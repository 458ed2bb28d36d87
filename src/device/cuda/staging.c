#include "device/cuda/staging.h"

#include <stdlib.h>

#include "base/overlap.h"
#include "device/cuda/memory.h"

// A copy keeps its address modulo this, so that the kernel sees the same alignment.
enum { KEPT_ALIGNMENT = 64 };

// The bytes that one operand spans on the device.
typedef struct piece {
  char *begin;
  char *end;
  int32_t operand;
  char *copy;        // of `begin`
  char *allocation;  // in the first of the pieces that share one
} piece;

typedef struct staging {
  const belay_task *task;
  CUstream stream;
  belay_view *views;
  piece *pieces;
  int32_t piece_count;
} staging;

static belay_status move(const staging *s, belay_copy_command copy) {
  return belay_cuda_transfer_start(&(belay_command){.kind = BELAY_COMMAND_COPY, .copy = copy},
                                   s->stream);
}

static int by_address(const void *left, const void *right) {
  const uintptr_t a = (uintptr_t)((const piece *)left)->begin;
  const uintptr_t b = (uintptr_t)((const piece *)right)->begin;
  return (a > b) - (a < b);
}

static void find_pieces(staging *s, void *const *buffers) {
  for (int32_t k = 0; k < belay_task_operand_count(s->task); ++k) {
    s->views[k] = belay_task_view(s->task, k, buffers);
    const belay_extent extent = belay_view_extent(&s->views[k]);
    char *data = s->views[k].data;
    if (extent.begin < extent.end && belay_cuda_locate(data) >= 0)
      s->pieces[s->piece_count++] = (piece){data + extent.begin, data + extent.end, .operand = k};
  }
  qsort(s->pieces, (size_t)s->piece_count, sizeof *s->pieces, by_address);
}

static bool is_scratch(const staging *s, const piece *each) {
  return each->operand >= s->task->input_count + s->task->output_count;
}

// Pieces that overlap share one copy, so that operands alias each other as they do on the device.
// Outputs come too, because a kernel may leave parts of them alone.
static belay_status download(staging *s) {
  const piece *limit = s->pieces + s->piece_count;
  for (piece *first = s->pieces, *next = first; first < limit; first = next) {
    char *end = first->end;
    bool has_contents = false;
    for (; next < limit && next->begin < end; ++next) {
      if (next->end > end) end = next->end;
      has_contents = has_contents || !is_scratch(s, next);
    }
    const size_t size_bytes = (size_t)(end - first->begin);
    // A kernel may run a little past its operands, as it may in device memory.
    first->allocation = malloc(size_bytes + KEPT_ALIGNMENT + BELAY_MEMORY_SLACK_BYTES);
    if (!first->allocation)
      return belay_fail(BELAY_OUT_OF_MEMORY, "out of host memory: %s runs on a copy of %zu bytes",
                        s->task->name, size_bytes);
    char *copy = first->allocation +
                 ((uintptr_t)first->begin - (uintptr_t)first->allocation) % KEPT_ALIGNMENT;
    for (piece *each = first; each < next; ++each) {
      belay_view *view = &s->views[each->operand];
      each->copy = copy + (each->begin - first->begin);
      view->data = each->copy + ((char *)view->data - each->begin);
    }
    if (has_contents) BELAY_TRY(move(s, belay_copy_of(copy, first->begin, size_bytes)));
  }
  return BELAY_OK;
}

static belay_status upload_runs(const staging *s, const belay_byte_runs *runs, int level, char *to,
                                const char *from) {
  belay_copy_command copy = belay_copy_of(to, from, (size_t)runs->size_bytes);
  if (level == 0) return move(s, copy);
  const int64_t step_bytes = runs->steps_bytes[level - 1];
  if (level == 1) {
    copy.destination_pitch_bytes = copy.source_pitch_bytes = (size_t)step_bytes;
    copy.row_count = (size_t)runs->dims[0];
    return move(s, copy);
  }
  for (int64_t i = 0; i < runs->dims[level - 1]; ++i)
    BELAY_TRY(upload_runs(s, runs, level - 1, to + i * step_bytes, from + i * step_bytes));
  return BELAY_OK;
}

// The gaps of a strided output are not written, since another stream may be at work in them.
static belay_status upload(const staging *s) {
  for (const piece *each = s->pieces; each < s->pieces + s->piece_count; ++each) {
    if (each->operand < s->task->input_count || is_scratch(s, each)) continue;
    belay_byte_runs runs = belay_view_byte_runs(&s->views[each->operand]);
    if (runs.size_bytes == 0) runs = (belay_byte_runs){.size_bytes = each->end - each->begin};
    BELAY_TRY(upload_runs(s, &runs, runs.rank, each->begin, each->copy));
  }
  return BELAY_OK;
}

static belay_status run(staging *s, void *const *buffers) {
  if (!s->views || !s->pieces)
    return belay_fail(BELAY_OUT_OF_MEMORY, "out of host memory for the operands of a task");
  find_pieces(s, buffers);
  BELAY_TRY(download(s));
  const belay_call call = belay_task_call(s->task, s->views);
  BELAY_TRY(s->task->kernel->run(&call));
  return upload(s);
}

belay_status belay_cuda_stage(const belay_task *task, void *const *buffers, CUstream stream) {
  const size_t count = (size_t)belay_task_operand_count(task) + 1;
  staging s = {task, stream, calloc(count, sizeof *s.views), calloc(count, sizeof *s.pieces), 0};
  const belay_status status = run(&s, buffers);
  for (int32_t i = 0; i < s.piece_count; ++i) free(s.pieces[i].allocation);
  free(s.pieces);
  free(s.views);
  return status;
}
