// Events: a mark in a stream, or a point in a capture.
#include <stdlib.h>

#include "driver/driver.h"

struct CUevent_st {
  sim_handle handle;
  bool timed;
  sim_mark *mark;
  uint64_t capture_id;  // 0 unless it was last recorded in a capture
  sim_capture_clock capture_clock;
};

CUresult cuEventCreate(CUevent *phEvent, unsigned int Flags) {
  SIM_ENTER(SIM_CONTEXT);
  SIM_REQUIRE(phEvent && Flags <= (CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING));
  CUevent event = *phEvent = sim_allocate(sizeof *event);
  event->timed = !(Flags & CU_EVENT_DISABLE_TIMING);
  sim_handle_open(&event->handle, SIM_EVENT, sim_current_context());
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent hEvent) {
  SIM_ENTER(SIM_INITIALIZED);
  SIM_TRY(sim_handle_check(hEvent, SIM_EVENT));
  sim_handle_close(&hEvent->handle);
  sim_mark_release(hEvent->mark);
  free(hEvent);
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream) {
  SIM_ENTER(SIM_INITIALIZED);
  SIM_TRY(sim_handle_check(hEvent, SIM_EVENT));
  SIM_TRY(sim_stream_find(hStream, &hStream));
  if (hEvent->handle.context != hStream->handle.context)
    return sim_refuse(CUDA_ERROR_INVALID_HANDLE, "the event is on device %d, the stream on %d",
                      hEvent->handle.context->device, hStream->handle.context->device);
  sim_mark_release(hEvent->mark);
  hEvent->mark = hStream->capture ? NULL : sim_mark_create(hStream);
  hEvent->capture_id = hStream->capture ? sim_capture_id(hStream->capture) : 0;
  hEvent->capture_clock = hStream->capture_clock;
  return CUDA_SUCCESS;
}

static CUresult capture_of(CUevent event, struct sim_capture **out_capture) {
  SIM_TRY(sim_handle_check(event, SIM_EVENT));
  *out_capture = sim_capture_find(event->capture_id);
  if (!event->capture_id || *out_capture) return CUDA_SUCCESS;
  return sim_refuse(CUDA_ERROR_INVALID_VALUE, "the event was last recorded in a finished capture");
}

CUresult cuStreamWaitEvent(CUstream hStream, CUevent hEvent, unsigned int Flags) {
  SIM_ENTER(SIM_INITIALIZED);
  SIM_REQUIRE(Flags == CU_EVENT_WAIT_DEFAULT);
  struct sim_capture *capture;
  SIM_TRY(capture_of(hEvent, &capture));
  SIM_TRY(sim_stream_find(hStream, &hStream));
  if (capture) return sim_capture_join(hStream, capture, &hEvent->capture_clock);
  if (!hEvent->mark) return CUDA_SUCCESS;
  if (hStream->capture)
    return sim_capture_spoil(hStream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
                             "a capturing stream waited for an event from outside the capture");
  sim_stream_wait_for(hStream, hEvent->mark);
  return CUDA_SUCCESS;
}

static CUresult check_for_host(CUevent event) {
  struct sim_capture *capture;
  SIM_TRY(capture_of(event, &capture));
  if (!capture) return sim_capture_check_unsafe_call();
  return sim_capture_spoil(capture, CUDA_ERROR_CAPTURED_EVENT,
                           "a captured event was waited for or polled");
}

CUresult cuEventQuery(CUevent hEvent) {
  SIM_ENTER(SIM_INITIALIZED);
  SIM_TRY(check_for_host(hEvent));
  return !hEvent->mark || sim_mark_poll(hEvent->mark) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent hEvent) {
  SIM_ENTER(SIM_INITIALIZED);
  SIM_TRY(check_for_host(hEvent));
  const sim_context *context = hEvent->handle.context;
  if (hEvent->mark) sim_mark_wait(hEvent->mark);
  return sim_context_status(context);
}

CUresult cuEventElapsedTime(float *pMilliseconds, CUevent hStart, CUevent hEnd) {
  SIM_ENTER(SIM_INITIALIZED);
  SIM_REQUIRE(pMilliseconds);
  SIM_TRY(check_for_host(hStart));
  SIM_TRY(check_for_host(hEnd));
  if (!hStart->mark || !hEnd->mark || !hStart->timed || !hEnd->timed ||
      hStart->handle.context != hEnd->handle.context)
    return sim_refuse(CUDA_ERROR_INVALID_HANDLE,
                      "both events must have been recorded, with timing, on one device");
  const bool started = sim_mark_poll(hStart->mark);
  if (!sim_mark_poll(hEnd->mark) || !started) return CUDA_ERROR_NOT_READY;
  *pMilliseconds = (float)(int64_t)(hEnd->mark->time_ns - hStart->mark->time_ns) / 1e6F;
  return CUDA_SUCCESS;
}

// A driver also keeps the name from before CUDA 12.8.
#ifdef cuEventElapsedTime
#undef cuEventElapsedTime
__attribute__((visibility("default"), alias("cuEventElapsedTime_v2"))) CUresult cuEventElapsedTime(
    float *pMilliseconds, CUevent hStart, CUevent hEnd);
#endif
