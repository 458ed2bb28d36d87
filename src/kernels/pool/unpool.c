// Puts values back where max pooling found them: unpooling, and the gradient of max pooling.
#include <inttypes.h>

#include "kernels/conv/reals.h"
#include "kernels/pool/pool.h"

typedef struct unpool_job {
  const belay_call *call;
  belay_unpool unpool;
  int64_t count;  // of values for each plane
} unpool_job;

static inline int64_t position_at(const belay_view *positions, int64_t i) {
  if (positions->dtype == ACL_INT64) return ((const int64_t *)positions->data)[i];
  int32_t position;
  memcpy(&position, (const char *)positions->data + i * sizeof position, sizeof position);
  return position;
}

belay_status belay_unpool_refused(const int64_t fault[4]) {
  return belay_fail(BELAY_KERNEL_FAULT,
                    "element %" PRId64 " of indices is %" PRId64
                    ", but a plane of the result has %" PRId64 " elements",
                    fault[0], fault[1], fault[2]);
}

static belay_status check_planes(void *context, int64_t begin, int64_t end) {
  const unpool_job *job = context;
  const belay_view *positions = &job->call->inputs[1];
  const int64_t lowest = job->unpool.sums ? -1 : 0;
  for (int64_t i = begin * job->count; i < end * job->count; ++i) {
    const int64_t position = position_at(positions, i);
    if (position < lowest || position >= job->unpool.plane_size)
      return belay_unpool_refused((const int64_t[4]){i, position, job->unpool.plane_size});
  }
  return BELAY_OK;
}

// The usual sizes are constants, so that they take no call.
static inline void copy_element(char *to, const char *from, int64_t size) {
  if (size == 4)
    memcpy(to, from, 4);
  else if (size == 2)
    memcpy(to, from, 2);
  else
    memcpy(to, from, (size_t)size);
}

static belay_status fill_planes(void *context, int64_t begin, int64_t end) {
  const unpool_job job = *(const unpool_job *)context;
  const belay_view values = job.call->inputs[0];
  const belay_view positions = job.call->inputs[1];
  const belay_view out = job.call->outputs[0];
  const int64_t size = belay_dtype_size(out.dtype);
  for (int64_t plane = begin; plane < end; ++plane) {
    belay_planes_clear(&out, job.unpool.plane_size, plane, plane + 1);
    for (int64_t i = plane * job.count; i < (plane + 1) * job.count; ++i) {
      const int64_t position = position_at(&positions, i);
      const int64_t to = plane * job.unpool.plane_size + position;
      if (!job.unpool.sums)
        copy_element((char *)out.data + to * size, (const char *)values.data + i * size, size);
      else if (position >= 0)
        belay_reals_add(&out, to, belay_reals_get(&values, i));
    }
  }
  return BELAY_OK;
}

static belay_status run_unpool(const belay_call *call) {
  unpool_job job = {.call = call, .unpool = *(const belay_unpool *)call->params};
  const int64_t planes = call->outputs[0].numel / job.unpool.plane_size;
  job.count = call->inputs[0].numel / planes;
  BELAY_TRY(belay_parallel_for(planes, belay_grain(job.count), check_planes, &job));
  return belay_parallel_for(planes, belay_grain(job.unpool.plane_size), fill_planes, &job);
}

const belay_kernel belay_kernel_unpool = {.name = "unpool", .run = run_unpool};
