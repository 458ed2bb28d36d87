// Copies planes into the columns of their patch matrix.
#include <string.h>

#include "kernels/conv/conv.h"
#include "kernels/convert.h"

enum { LEAST_BUFFERED_BYTES = 1 << 10, MOST_BUFFERED_BYTES = 256 << 10 };

// One row of the patch matrix: a tap of a plane.
typedef struct tap_row {
  belay_convert_fn move;
  int64_t size_bytes;
  const char *plane;
  char *row;
  int64_t done;  // outputs written
} tap_row;

static void pad_up_to(const tap_row *tap, int64_t output) {
  if (output > tap->done)
    memset(tap->row + tap->done * tap->size_bytes, 0,
           (size_t)((output - tap->done) * tap->size_bytes));
}

static void copy_run(void *context, const belay_window_run *run) {
  tap_row *tap = context;
  pad_up_to(tap, run->output);
  tap->move(run->count, tap->row + run->output * tap->size_bytes, 1,
            tap->plane + run->input * tap->size_bytes, run->stride);
  tap->done = run->output + run->count;
}

static belay_status unfold_rows(void *context, int64_t begin, int64_t end) {
  const belay_call *call = context;
  const belay_window *window = call->params;
  const belay_view *planes = &call->inputs[0];
  const int64_t taps = belay_window_taps(window), outputs = belay_window_outputs(window);
  tap_row tap = {.move = belay_converter(planes->dtype, planes->dtype),
                 .size_bytes = belay_dtype_size(planes->dtype)};
  const int64_t row_bytes = outputs * tap.size_bytes;
  // The rows of a large output are made in the cache, and then written past it.
  char *buffer = NULL;
  if (call->outputs[0].numel * tap.size_bytes >= BELAY_UNCACHED_BYTES &&
      row_bytes >= LEAST_BUFFERED_BYTES && row_bytes <= MOST_BUFFERED_BYTES) {
    buffer = belay_scratch_push((size_t)row_bytes);
    if (!buffer) return BELAY_OUT_OF_MEMORY;
  }
  for (int64_t row = begin; row < end; ++row) {
    char *to = (char *)call->outputs[0].data + row * row_bytes;
    tap.row = buffer ? buffer : to;
    tap.done = 0;
    if (planes->numel > 0) {
      tap.plane = (char *)planes->data + row / taps * belay_window_inputs(window) * tap.size_bytes;
      belay_window_visit_tap(window, row % taps, copy_run, &tap);
    }
    pad_up_to(&tap, outputs);
    if (buffer) belay_copy_uncached(to, buffer, row_bytes);
  }
  if (buffer) {
    belay_fence_uncached();
    belay_scratch_pop(buffer);
  }
  return BELAY_OK;
}

static belay_status run_unfold(const belay_call *call) {
  const int64_t outputs = belay_window_outputs(call->params);
  return belay_parallel_for(call->outputs[0].numel / outputs, belay_grain(outputs), unfold_rows,
                            (void *)call);
}

const belay_kernel belay_kernel_unfold_planes = {.name = "unfold_planes", .run = run_unfold};
