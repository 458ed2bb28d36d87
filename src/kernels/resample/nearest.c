// Nearest-neighbour resizing: a gather, which takes any type and all three axes at once.
#include <string.h>

#include "kernels/resample/resample.h"

typedef struct nearest_job {
  const belay_resampling *axes;
  int32_t *sources[3];  // for each output of each axis
  const char *from;
  char *to;
  int64_t size_bytes;
} nearest_job;

static inline void gather(char *to, const char *from, const int32_t *sources, int64_t count,
                          int64_t size_bytes) {
  for (int64_t i = 0; i < count; ++i)
    memcpy(to + i * size_bytes, from + sources[i] * size_bytes, (size_t)size_bytes);
}

static belay_status make_rows(void *context, int64_t begin, int64_t end) {
  const nearest_job *job = context;
  const belay_resampling *axes = job->axes;
  const int64_t width = axes[2].outputs;
  const int64_t row_bytes = width * job->size_bytes;
  const char *previous = NULL;
  for (int64_t row = begin; row < end; ++row) {
    const int64_t slice = row / axes[1].outputs;
    const int64_t depth =
        slice / axes[0].outputs * axes[0].inputs + job->sources[0][slice % axes[0].outputs];
    const int64_t line = depth * axes[1].inputs + job->sources[1][row % axes[1].outputs];
    const char *from = job->from + line * axes[2].inputs * job->size_bytes;
    char *to = job->to + row * row_bytes;
    if (from == previous)
      memcpy(to, to - row_bytes, (size_t)row_bytes);
    else if (job->size_bytes == 4)
      gather(to, from, job->sources[2], width, 4);
    else if (job->size_bytes == 2)
      gather(to, from, job->sources[2], width, 2);
    else if (job->size_bytes == 1)
      gather(to, from, job->sources[2], width, 1);
    else
      gather(to, from, job->sources[2], width, job->size_bytes);
    previous = from;
  }
  return BELAY_OK;
}

static belay_status run_nearest(const belay_call *call) {
  nearest_job job = {.axes = call->params,
                     .from = call->inputs[0].data,
                     .to = call->outputs[0].data,
                     .size_bytes = belay_dtype_size(call->outputs[0].dtype)};
  int32_t *next = call->scratch[0].data;
  for (int a = 0; a < 3; ++a) {
    job.sources[a] = next;
    for (int64_t o = 0; o < job.axes[a].outputs; ++o)
      *next++ = (int32_t)belay_resampling_nearest(&job.axes[a], o);
  }
  const int64_t width = job.axes[2].outputs;
  return belay_parallel_for(call->outputs[0].numel / width, belay_grain(width), make_rows, &job);
}

const belay_kernel belay_kernel_resize_nearest = {.name = "resize_nearest", .run = run_nearest};
