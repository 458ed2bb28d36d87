// Puts values back where max pooling found them: unpooling, and the gradient of max pooling.
#include <inttypes.h>

#include "base/arith.h"
#include "kernels/conv/reals.h"
#include "kernels/index/range.h"
#include "kernels/pool/pool.h"

typedef struct unpool_job {
  const belay_call *call;
  belay_unpool unpool;
  int64_t count;  // of values for each plane
} unpool_job;

static inline int64_t position_at(bool is_long, const char *positions, int64_t i) {
  if (is_long) return ((const int64_t *)positions)[i];
  int32_t position;
  memcpy(&position, positions + i * sizeof position, sizeof position);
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
  const char *positions = job->call->inputs[1].data;
  const bool is_long = job->call->inputs[1].dtype == ACL_INT64;
  const int64_t lowest = job->unpool.sums ? -1 : 0, highest = job->unpool.plane_size - 1;
  const int64_t first = begin * job->count, count = (end - begin) * job->count;
  if (is_long ? belay_indices_are_within(positions + 8 * first, true, count, lowest, highest)
              : belay_indices_are_within(positions + 4 * first, false, count, lowest, highest))
    return BELAY_OK;
  for (int64_t i = first; i < first + count; ++i) {
    const int64_t position = position_at(is_long, positions, i);
    if (position < lowest || position > highest)
      return belay_unpool_refused((const int64_t[4]){i, position, job->unpool.plane_size});
  }
  return BELAY_OK;
}

static inline __attribute__((always_inline)) void fill_as(const unpool_job *job, bool sums,
                                                          int64_t size, int64_t plane) {
  const char *values = job->call->inputs[0].data, *positions = job->call->inputs[1].data;
  const bool is_long = job->call->inputs[1].dtype == ACL_INT64;
  char *out = (char *)job->call->outputs[0].data + plane * job->unpool.plane_size * size;
  for (int64_t i = plane * job->count, end = i + job->count; i < end; ++i) {
    const int64_t position = position_at(is_long, positions, i);
    if (!sums)
      memcpy(out + position * size, values + i * size, (size_t)size);
    else if (position >= 0 && size == sizeof(float))
      ((float *)out)[position] += ((const float *)values)[i];
    else if (position >= 0)
      ((double *)out)[position] += ((const double *)values)[i];
  }
}

static belay_status fill_planes(void *context, int64_t begin, int64_t end) {
  const unpool_job *job = context;
  const belay_view *out = &job->call->outputs[0];
  const int64_t size = belay_dtype_size(out->dtype);
  for (int64_t plane = begin; plane < end; ++plane) {
    belay_planes_clear(out, job->unpool.plane_size, plane, plane + 1);
    // The usual cases are constants, so that their loops hold no call and no choice.
    if (job->unpool.sums && size == 4)
      fill_as(job, true, 4, plane);
    else if (size == 4)
      fill_as(job, false, 4, plane);
    else if (size == 2)
      fill_as(job, false, 2, plane);
    else
      fill_as(job, job->unpool.sums, size, plane);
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
