#include "device/cuda/events.h"

#include <stdlib.h>

#include "base/futex.h"

// The driver gives only differences between events, as floats. So each is timed from an anchor: an
// event whose time is known, and which is recent enough to leave the float its digits.
typedef struct event {
  belay_ref ref;
  belay_gpu *gpu;
  CUevent handle;
  struct event *anchor;
  int64_t time_ns;       // of an anchor
  int64_t host_time_ns;  // likewise; the two clocks drift apart
} event;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static event *anchors[BELAY_MAX_DEVICES];

static void destroy_event(belay_ref *ref) {
  event *self = (event *)ref;
  if (self->handle) (void)BELAY_ON_GPU(self->gpu, BELAY_CU(cuEventDestroy_v2, self->handle));
  belay_ref_release((belay_ref *)self->anchor);
  free(self);
}

// Sets `*out_event` after a failure too, for the caller to release.
static belay_status record(belay_gpu *gpu, CUstream stream, unsigned flags, event **out_event) {
  event *self = *out_event = calloc(1, sizeof *self);
  if (!self) return belay_fail(BELAY_OUT_OF_MEMORY, "cannot allocate an event");
  belay_ref_init(&self->ref, destroy_event);
  self->gpu = gpu;
  BELAY_TRY(BELAY_CU(cuEventCreate, &self->handle, flags));
  return BELAY_CU(cuEventRecord, self->handle, stream);
}

static belay_status time_from(const event *anchor, const event *later, int64_t *out_time_ns) {
  float elapsed_ms = 0;
  BELAY_TRY(BELAY_CU(cuEventElapsedTime, &elapsed_ms, anchor->handle, later->handle));
  *out_time_ns = anchor->time_ns + (int64_t)(1e6 * elapsed_ms);
  return BELAY_OK;
}

// Needs the lock.
static belay_status renew_anchor(belay_gpu *gpu, event **anchor) {
  if (*anchor && belay_now_ns() - (*anchor)->host_time_ns < BELAY_NS_PER_SECOND) return BELAY_OK;
  event *fresh = NULL;
  belay_status status = record(gpu, gpu->clock_stream, 0, &fresh);
  if (status == BELAY_OK) status = BELAY_CU(cuEventSynchronize, fresh->handle);
  if (status == BELAY_OK) fresh->time_ns = fresh->host_time_ns = belay_now_ns();
  if (status == BELAY_OK && *anchor) status = time_from(*anchor, fresh, &fresh->time_ns);
  belay_ref_release((belay_ref *)(status == BELAY_OK ? *anchor : fresh));
  if (status == BELAY_OK) *anchor = fresh;
  return status;
}

static belay_status stamp(const belay_cuda_engine *engine, belay_queue_marker *marker) {
  event **latest = &anchors[engine->gpu->properties.ordinal];
  pthread_mutex_lock(&mutex);
  belay_status status = renew_anchor(engine->gpu, latest);
  event *anchor = status == BELAY_OK ? *latest : NULL;
  if (anchor) belay_ref_retain(&anchor->ref);
  pthread_mutex_unlock(&mutex);

  event *added = NULL;
  if (status == BELAY_OK) status = record(engine->gpu, engine->stream, 0, &added);
  if (status == BELAY_OK) {
    added->anchor = anchor;
    marker->event = &added->ref;
  } else {
    belay_ref_release((belay_ref *)added);
    belay_ref_release((belay_ref *)anchor);
  }
  return status;
}

belay_status belay_cuda_stamp(void *state, belay_queue_marker *marker) {
  return BELAY_ON_GPU(((belay_cuda_engine *)state)->gpu, stamp(state, marker));
}

// A marker that is not timed, or whose stamp failed, gets its event when it is first needed. That
// is a later point of the stream, which is safe. The queue has reached the marker.
static belay_status find_event(belay_queue_marker *marker, CUevent *out_handle) {
  const belay_cuda_engine *engine = belay_queue_state(marker->queue);
  if (!marker->event) {
    event *added = NULL;
    belay_ref *absent = NULL;
    const belay_status status = BELAY_ON_GPU(
        engine->gpu, record(engine->gpu, engine->stream, CU_EVENT_DISABLE_TIMING, &added));
    if (status != BELAY_OK || !atomic_compare_exchange_strong(&marker->event, &absent, &added->ref))
      belay_ref_release((belay_ref *)added);
    BELAY_TRY(status);
  }
  *out_handle = ((const event *)marker->event)->handle;
  return BELAY_OK;
}

belay_status belay_cuda_follow(void *state, belay_queue_marker *marker) {
  const belay_cuda_engine *engine = state;
  CUevent handle = NULL;
  BELAY_TRY(find_event(marker, &handle));
  return BELAY_ON_GPU(engine->gpu, BELAY_CU(cuStreamWaitEvent, engine->stream, handle, 0));
}

// The driver's waits take no deadline, so one that has a deadline polls.
bool belay_cuda_await(belay_cuda_engine *engine, CUresult (*query)(void *object),
                      CUresult (*wait)(void *object), void *object, int64_t deadline_ns) {
  enum { FIRST_PAUSE_NS = 10000, LAST_PAUSE_NS = 1000000 };
  // In the child of a fork there is nothing to wait for, and no call gets as far as the GPU.
  if (belay_gpu_enter(engine->gpu) != BELAY_OK) return true;
  CUresult result = deadline_ns == BELAY_NO_DEADLINE ? wait(object) : query(object);
  for (int64_t pause_ns = FIRST_PAUSE_NS;
       result == CUDA_ERROR_NOT_READY && deadline_ns > 0 && belay_now_ns() < deadline_ns;
       pause_ns = belay_min(2 * pause_ns, LAST_PAUSE_NS)) {
    const struct timespec pause = belay_timespec(pause_ns);
    nanosleep(&pause, NULL);
    result = query(object);
  }
  belay_cuda_engine_collect(engine);
  if (result != CUDA_ERROR_NOT_READY)
    belay_queue_note_fault(engine->queue, belay_driver_status("a wait", result));
  (void)belay_gpu_leave(BELAY_OK);
  return result != CUDA_ERROR_NOT_READY;
}

static CUresult query_event(void *handle) { return belay_driver.cuEventQuery(handle); }
static CUresult wait_for_event(void *handle) { return belay_driver.cuEventSynchronize(handle); }

static bool wait_for_gpu(belay_queue_marker *marker, int64_t deadline_ns) {
  CUevent handle = NULL;
  if (!marker->event && belay_cuda_queue_is_idle(marker->queue)) return true;
  // Without an event, the whole stream will do.
  if (find_event(marker, &handle) != BELAY_OK)
    return deadline_ns > 0 ? belay_cuda_queue_wait(marker->queue, deadline_ns)
                           : belay_cuda_queue_is_idle(marker->queue);
  return belay_cuda_await(belay_queue_state(marker->queue), query_event, wait_for_event, handle,
                          deadline_ns);
}

bool belay_cuda_marker_is_reached(belay_marker *base) {
  return belay_marker_is_reached(base) && wait_for_gpu((belay_queue_marker *)base, 0);
}

bool belay_cuda_marker_wait(belay_marker *base, int64_t deadline_ns) {
  return belay_marker_wait(base, deadline_ns) &&
         wait_for_gpu((belay_queue_marker *)base, deadline_ns);
}

// It has no time if the GPU has failed, which the next wait reports.
int64_t belay_cuda_marker_time_ns(belay_marker *base) {
  const event *self = (const event *)((belay_queue_marker *)base)->event;
  int64_t time_ns = 0;
  if (self && self->anchor) (void)BELAY_ON_GPU(self->gpu, time_from(self->anchor, self, &time_ns));
  return time_ns;
}
