// Primary contexts, and each thread's stack of current ones.
#include <stdlib.h>

#include "driver/driver.h"

static _Thread_local sim_context *stack[64];
static _Thread_local size_t depth;

sim_context *sim_current_context(void) { return depth ? stack[depth - 1] : NULL; }

CUresult sim_context_status(const sim_context *context) {
  if (!context->references)
    return sim_refuse(CUDA_ERROR_CONTEXT_IS_DESTROYED, "the primary context was released");
  if (!context->sticky_error) return CUDA_SUCCESS;
  return sim_refuse(context->sticky_error, "earlier work failed: %s", context->sticky_message);
}

void sim_context_drain(sim_context *context) {
  SIM_ARRAY(sim_mark *) marks = {0};
  for (size_t i = 0; i < sim_driver.streams.count; ++i) {
    CUstream stream = sim_driver.streams.items[i];
    if (stream->handle.context == context && stream->head)
      *SIM_APPEND(marks) = sim_mark_create(stream);
  }
  for (size_t i = 0; i < marks.count; ++i) sim_mark_poll(marks.items[i]);
  for (size_t i = 0; i < marks.count; ++i) {
    sim_mark_wait(marks.items[i]);
    sim_mark_release(marks.items[i]);
  }
  free(marks.items);
}

static CUresult check_context(CUcontext context) {
  for (int i = 0; i < sim_driver.device_count; ++i)
    if (context == &sim_driver.contexts[i]) return CUDA_SUCCESS;
  return sim_refuse(CUDA_ERROR_INVALID_CONTEXT, "%p is no context", (void *)context);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev) {
  SIM_ENTER(SIM_INITIALIZED);
  SIM_REQUIRE(pctx);
  SIM_TRY(sim_check_device(dev));
  *pctx = &sim_driver.contexts[dev];
  ++(*pctx)->references;
  return CUDA_SUCCESS;
}

// The last release forgets the sticky error. Objects that were not destroyed stay allocated.
CUresult cuDevicePrimaryCtxRelease(CUdevice dev) {
  SIM_ENTER(SIM_INITIALIZED);
  SIM_TRY(sim_check_device(dev));
  sim_context *context = &sim_driver.contexts[dev];
  if (!context->references)
    return sim_refuse(CUDA_ERROR_INVALID_CONTEXT, "the context of device %d is not retained", dev);
  if (--context->references) return CUDA_SUCCESS;
  sim_context_drain(context);
  context->sticky_error = CUDA_SUCCESS;
  context->peers = 0;
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext ctx) {
  SIM_ENTER(SIM_INITIALIZED);
  SIM_TRY(check_context(ctx));
  if (depth == SIM_COUNT(stack))
    return sim_refuse(CUDA_ERROR_OUT_OF_MEMORY, "%zu contexts were pushed and not popped", depth);
  stack[depth++] = ctx;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *pctx) {
  SIM_ENTER(SIM_INITIALIZED);
  if (!depth) return sim_refuse(CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
  --depth;
  if (pctx) *pctx = stack[depth];
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx) {
  SIM_ENTER(SIM_INITIALIZED);
  if (ctx) SIM_TRY(check_context(ctx));
  if (depth) --depth;
  if (ctx) stack[depth++] = ctx;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *pctx) {
  SIM_ENTER(SIM_INITIALIZED);
  SIM_REQUIRE(pctx);
  *pctx = sim_current_context();
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device) {
  SIM_ENTER(SIM_CONTEXT);
  SIM_REQUIRE(device);
  *device = sim_current_context()->device;
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void) {
  SIM_ENTER(SIM_CONTEXT);
  sim_context *context = sim_current_context();
  SIM_TRY(sim_capture_check_context(context, false));
  sim_context_drain(context);
  return sim_context_status(context);
}

CUresult cuCtxEnablePeerAccess(CUcontext peerContext, unsigned int Flags) {
  SIM_ENTER(SIM_CONTEXT);
  SIM_REQUIRE(Flags == 0);
  SIM_TRY(check_context(peerContext));
  sim_context *context = sim_current_context();
  if (peerContext == context)
    return sim_refuse(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, "a device is not its own peer");
  if (context->peers >> peerContext->device & 1)
    return sim_refuse(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, "device %d is a peer already",
                      peerContext->device);
  context->peers |= 1U << peerContext->device;
  return CUDA_SUCCESS;
}

CUresult cuCtxDisablePeerAccess(CUcontext peerContext) {
  SIM_ENTER(SIM_CONTEXT);
  SIM_TRY(check_context(peerContext));
  sim_context *context = sim_current_context();
  if (!(context->peers >> peerContext->device & 1))
    return sim_refuse(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED, "device %d is no peer",
                      peerContext->device);
  context->peers &= ~(1U << peerContext->device);
  return CUDA_SUCCESS;
}
