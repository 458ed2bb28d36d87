// Copies and fills. A call waits where CUDA's documentation says that it does, and nowhere else.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver/driver.h"

typedef enum memory_kind { ANY, PAGEABLE, PINNED, DEVICE } memory_kind;

typedef struct side {
  uint64_t address;
  size_t pitch_bytes;
  memory_kind kind;  // as the caller declares it, until it has been looked up
} side;

typedef struct transfer {
  sim_work work;
  side to, from;
  size_t width_bytes, height;
  uint32_t pattern, pattern_bytes;  // for a fill
  char *staged;
} transfer;

static char *locate(const transfer *self, const side *end, char *out_message) {
  if (end->kind == PAGEABLE) return (char *)(uintptr_t)end->address;
  const size_t size_bytes = (self->height - 1) * end->pitch_bytes + self->width_bytes;
  char why[SIM_MESSAGE_BYTES];
  char *host = sim_memory_translate(NULL, end->address, size_bytes, end == &self->to, why);
  if (!host)
    snprintf(out_message, SIM_MESSAGE_BYTES,
             "the %s of a copy or fill, %zu bytes at %#llx, is not all usable: %.800s",
             end == &self->to ? "destination" : "source", size_bytes, (CUdeviceptr)end->address,
             why);
  return host;
}

// The ranges are checked again, as they may have been freed since the call.
static CUresult run_transfer(sim_work *work, sim_context *context,
                             char out_message[SIM_MESSAGE_BYTES]) {
  (void)context;
  const transfer *self = (transfer *)work;
  pthread_mutex_lock(&sim_driver.lock);
  char *to = locate(self, &self->to, out_message);
  const char *from = self->pattern_bytes ? to : locate(self, &self->from, out_message);
  pthread_mutex_unlock(&sim_driver.lock);
  if (!to || !from) return CUDA_ERROR_ILLEGAL_ADDRESS;

  if (self->pattern_bytes == 1) {
    memset(to, self->pattern, self->width_bytes);
  } else if (self->pattern_bytes) {
    for (size_t done = 0; done < self->width_bytes; done += self->pattern_bytes)
      memcpy(to + done, &self->pattern, self->pattern_bytes);
  } else {
    for (size_t row = 0; row < self->height; ++row) {
      char *target = to + row * self->to.pitch_bytes;
      const char *source = from + row * self->from.pitch_bytes;
      const uintptr_t gap = target > source ? target - source : source - target;
      if (gap >= self->width_bytes)
        memcpy(target, source, self->width_bytes);
      else if (gap)  // the result of an overlap is undefined
        memset(target, SIM_JUNK, self->width_bytes);
    }
  }
  return CUDA_SUCCESS;
}

static void deinit_transfer(sim_work *work) { free(((transfer *)work)->staged); }

static CUresult look_up(const transfer *self, side *end) {
  const sim_region *region = sim_region_find(end->address);
  const memory_kind kind = !region ? PAGEABLE : region->kind == SIM_PINNED ? PINNED : DEVICE;
  if (!end->address || (end->kind == DEVICE && kind == PAGEABLE) ||
      (end->kind == PAGEABLE && kind == DEVICE))
    return sim_refuse(CUDA_ERROR_INVALID_VALUE, "%#llx is not %s memory", (CUdeviceptr)end->address,
                      end->kind == DEVICE ? "device" : "host");
  end->kind = kind;
  char message[SIM_MESSAGE_BYTES];
  if (!locate(self, end, message)) return sim_refuse(CUDA_ERROR_INVALID_VALUE, "%s", message);
  return CUDA_SUCCESS;
}

static void stage_source(transfer *self) {
  self->staged = sim_allocate(self->width_bytes * self->height);
  for (size_t row = 0; row < self->height; ++row)
    memcpy(self->staged + row * self->width_bytes,
           (const char *)(uintptr_t)self->from.address + row * self->from.pitch_bytes,
           self->width_bytes);
  self->from = (side){(uintptr_t)self->staged, self->width_bytes, PAGEABLE};
}

typedef enum call_form { SYNCHRONOUS, ASYNCHRONOUS } call_form;

static CUresult submit(transfer request, CUstream stream, call_form form) {
  SIM_TRY(sim_stream_find(stream, &stream));
  if (form == SYNCHRONOUS) SIM_TRY(sim_capture_check_unsafe_call());
  if (!request.width_bytes || !request.height) return CUDA_SUCCESS;
  SIM_TRY(look_up(&request, &request.to));
  if (!request.pattern_bytes) SIM_TRY(look_up(&request, &request.from));

  const memory_kind to = request.to.kind, from = request.pattern_bytes ? DEVICE : request.from.kind;
  const bool stages = !stream->capture && from == PAGEABLE && to == DEVICE;
  const bool waits =
      !stream->capture && (to == PAGEABLE || (to == PINNED && from != DEVICE) ||
                           (form == SYNCHRONOUS && (to == PINNED || from == PINNED)));
  if (stages && form == SYNCHRONOUS) SIM_TRY(sim_stream_drain(stream));
  if (stages) stage_source(&request);
  request.work = (sim_work){.references = 1, .run = run_transfer, .deinit = deinit_transfer};
  SIM_TRY(
      sim_stream_submit(stream, memcpy(sim_allocate(sizeof request), &request, sizeof request)));
  return waits ? sim_stream_drain(stream) : CUDA_SUCCESS;
}

static transfer linear(uint64_t to, memory_kind to_kind, uint64_t from, memory_kind from_kind,
                       size_t size_bytes) {
  return (transfer){.to = {to, size_bytes, to_kind},
                    .from = {from, size_bytes, from_kind},
                    .width_bytes = size_bytes,
                    .height = 1};
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): cuda.h's vary within a family
#define DEFINE_COPY(name, async_name, To, to_kind, From, from_kind)                               \
  CUresult name(To to, From from, size_t size_bytes) {                                            \
    SIM_ENTER(SIM_CONTEXT);                                                                       \
    return submit(linear((uintptr_t)to, to_kind, (uintptr_t)from, from_kind, size_bytes), NULL,   \
                  SYNCHRONOUS);                                                                   \
  }                                                                                               \
  CUresult async_name(To to, From from, size_t size_bytes, CUstream stream) {                     \
    SIM_ENTER(SIM_CONTEXT);                                                                       \
    return submit(linear((uintptr_t)to, to_kind, (uintptr_t)from, from_kind, size_bytes), stream, \
                  ASYNCHRONOUS);                                                                  \
  }
DEFINE_COPY(cuMemcpy, cuMemcpyAsync, CUdeviceptr, ANY, CUdeviceptr, ANY)
DEFINE_COPY(cuMemcpyHtoD, cuMemcpyHtoDAsync, CUdeviceptr, DEVICE, const void *, PAGEABLE)
DEFINE_COPY(cuMemcpyDtoH, cuMemcpyDtoHAsync, void *, PAGEABLE, CUdeviceptr, DEVICE)
DEFINE_COPY(cuMemcpyDtoD, cuMemcpyDtoDAsync, CUdeviceptr, DEVICE, CUdeviceptr, DEVICE)

static CUresult place_side(side *end, CUmemorytype type, const void *host, size_t x_bytes, size_t y,
                           const CUDA_MEMCPY2D *copy) {
  SIM_REQUIRE(type == CU_MEMORYTYPE_HOST || type == CU_MEMORYTYPE_DEVICE ||
              type == CU_MEMORYTYPE_UNIFIED);
  if (end->pitch_bytes > SIM_MAX_PITCH ||
      (copy->Height > 1 && end->pitch_bytes < x_bytes + copy->WidthInBytes))
    return sim_refuse(CUDA_ERROR_INVALID_VALUE, "a pitch is %zu, but must be from %zu to %d",
                      end->pitch_bytes, x_bytes + copy->WidthInBytes, SIM_MAX_PITCH);
  end->kind = type == CU_MEMORYTYPE_HOST ? PAGEABLE : type == CU_MEMORYTYPE_DEVICE ? DEVICE : ANY;
  if (type == CU_MEMORYTYPE_HOST) end->address = (uintptr_t)host;
  end->address += y * end->pitch_bytes + x_bytes;
  return CUDA_SUCCESS;
}

static CUresult submit_rows(const CUDA_MEMCPY2D *copy, CUstream stream, call_form form) {
  SIM_REQUIRE(copy && copy->Height <= UINT32_MAX);
  transfer request = {.to = {copy->dstDevice, copy->dstPitch, ANY},
                      .from = {copy->srcDevice, copy->srcPitch, ANY},
                      .width_bytes = copy->WidthInBytes,
                      .height = copy->Height};
  SIM_TRY(place_side(&request.to, copy->dstMemoryType, copy->dstHost, copy->dstXInBytes, copy->dstY,
                     copy));
  SIM_TRY(place_side(&request.from, copy->srcMemoryType, copy->srcHost, copy->srcXInBytes,
                     copy->srcY, copy));
  return submit(request, stream, form);
}

CUresult cuMemcpy2D(const CUDA_MEMCPY2D *pCopy) {
  SIM_ENTER(SIM_CONTEXT);
  return submit_rows(pCopy, NULL, SYNCHRONOUS);
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *pCopy, CUstream hStream) {
  SIM_ENTER(SIM_CONTEXT);
  return submit_rows(pCopy, hStream, ASYNCHRONOUS);
}

static CUresult fill(CUdeviceptr address, uint32_t pattern, uint32_t pattern_bytes, size_t count,
                     CUstream stream, call_form form) {
  SIM_REQUIRE(address % pattern_bytes == 0 && count <= SIZE_MAX / pattern_bytes);
  transfer request = linear(address, DEVICE, 0, ANY, count * pattern_bytes);
  request.pattern = pattern;
  request.pattern_bytes = pattern_bytes;
  return submit(request, stream, form);
}

#define DEFINE_FILL(name, async_name, T)                                        \
  CUresult name(CUdeviceptr to, T value, size_t count) {                        \
    SIM_ENTER(SIM_CONTEXT);                                                     \
    return fill(to, value, sizeof value, count, NULL, SYNCHRONOUS);             \
  }                                                                             \
  CUresult async_name(CUdeviceptr to, T value, size_t count, CUstream stream) { \
    SIM_ENTER(SIM_CONTEXT);                                                     \
    return fill(to, value, sizeof value, count, stream, ASYNCHRONOUS);          \
  }
DEFINE_FILL(cuMemsetD8, cuMemsetD8Async, unsigned char)
DEFINE_FILL(cuMemsetD16, cuMemsetD16Async, unsigned short)
DEFINE_FILL(cuMemsetD32, cuMemsetD32Async, unsigned int)
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
