// Adds the columns of a patch matrix back into the planes that they came from.
#include "kernels/conv/conv.h"
#include "kernels/conv/reals.h"

typedef struct fold_job {
  const belay_window *window;
  belay_view columns, planes;  // as arrays of reals
  int64_t parts;               // reals in an element
  int64_t column_offset, plane_offset;
} fold_job;

static void add_run(void *context, const belay_window_run *run) {
  const fold_job job = *(const fold_job *)context;
  for (int64_t part = 0; part < job.parts; ++part) {
    const int64_t from = (job.column_offset + run->output) * job.parts + part;
    const int64_t to = (job.plane_offset + run->input) * job.parts + part;
    for (int64_t i = 0; i < run->count * job.parts; i += job.parts)
      belay_reals_add(&job.planes, to + i * run->stride, belay_reals_get(&job.columns, from + i));
  }
}

static belay_status fold_planes(void *context, int64_t begin, int64_t end) {
  fold_job job = *(const fold_job *)context;
  const int64_t size = belay_window_inputs(job.window);
  const int64_t taps = belay_window_taps(job.window);
  for (int64_t plane = begin; plane < end; ++plane) {
    belay_planes_clear(&job.planes, size * job.parts, plane, plane + 1);
    job.plane_offset = plane * size;
    for (int64_t tap = 0; tap < taps; ++tap) {
      job.column_offset = (plane * taps + tap) * belay_window_outputs(job.window);
      belay_window_visit_tap(job.window, tap, add_run, &job);
    }
  }
  return BELAY_OK;
}

static belay_status run_fold(const belay_call *call) {
  fold_job job = {
      .window = call->params, .columns = call->inputs[0], .planes = call->outputs[0], .parts = 1};
  if (belay_dtype_in(job.planes.dtype, BELAY_COMPLEXES)) {
    job.parts = 2;
    job.columns.dtype = job.planes.dtype =
        job.planes.dtype == ACL_COMPLEX64 ? ACL_FLOAT : ACL_DOUBLE;
  }
  const int64_t planes = job.planes.numel / belay_window_inputs(job.window);
  return belay_parallel_for(planes, belay_grain(job.columns.numel / planes), fold_planes, &job);
}

const belay_kernel belay_kernel_fold_columns = {.name = "fold_columns", .run = run_fold};
