// Copies and fills. Addresses decide where they run, since programs misstate the direction.
#include <stdlib.h>

#include "device/cpu/cpu.h"
#include "device/cuda/memory.h"

static bool is_on_gpu(int32_t location) { return location >= 0; }

bool belay_cuda_transfer_is_async(const belay_command *command) {
  if (command->kind == BELAY_COMMAND_FILL)
    return is_on_gpu(belay_cuda_locate(command->fill.destination));
  const belay_copy_command *copy = &command->copy;
  if (belay_copy_overlaps(copy)) return false;
  const int32_t to = belay_cuda_locate(copy->destination);
  const int32_t from = belay_cuda_locate(copy->source);
  return to != BELAY_CUDA_PAGEABLE && from != BELAY_CUDA_PAGEABLE &&
         (is_on_gpu(to) || is_on_gpu(from));
}

static belay_status start_rows(const belay_copy_command *copy, int32_t to, int32_t from,
                               CUstream stream) {
  const CUdeviceptr destination = belay_device_pointer(copy->destination);
  const CUdeviceptr source = belay_device_pointer(copy->source);
  const size_t to_pitch = copy->destination_pitch_bytes;
  const size_t from_pitch = copy->source_pitch_bytes;
  if (to_pitch == copy->row_bytes && from_pitch == copy->row_bytes)
    return BELAY_CU(cuMemcpyAsync, destination, source, copy->row_bytes * copy->row_count, stream);
  const CUDA_MEMCPY2D rows = {
      .srcMemoryType = is_on_gpu(from) ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST,
      .srcHost = copy->source,
      .srcDevice = source,
      .srcPitch = from_pitch,
      .dstMemoryType = is_on_gpu(to) ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST,
      .dstHost = copy->destination,
      .dstDevice = destination,
      .dstPitch = to_pitch,
      .WidthInBytes = copy->row_bytes,
      .Height = copy->row_count};
  // The driver's pitches are 32-bit, and its copies of rows stay on one GPU. There, it may refuse
  // any pitch that it did not choose itself.
  if (copy->row_count > 1 && to_pitch <= INT32_MAX && from_pitch <= INT32_MAX &&
      (!is_on_gpu(to) || !is_on_gpu(from) || to == from)) {
    const CUresult result = belay_driver.cuMemcpy2DAsync_v2(&rows, stream);
    if (result != CUDA_ERROR_INVALID_VALUE) return belay_driver_status("cuMemcpy2DAsync", result);
  }
  for (size_t row = 0; row < copy->row_count; ++row)
    BELAY_TRY(BELAY_CU(cuMemcpyAsync, destination + row * to_pitch, source + row * from_pitch,
                       copy->row_bytes, stream));
  return BELAY_OK;
}

// The driver's result for overlapping ranges is undefined, and the CPU device's is not.
static belay_status bounce(const belay_copy_command *copy, int32_t gpu, CUstream stream) {
  belay_copy_command down = *copy;
  belay_copy_command up = *copy;
  up.source = down.destination = malloc(copy->row_bytes * copy->row_count);
  if (!up.source) return belay_fail(BELAY_OUT_OF_MEMORY, "out of host memory for a copy");
  up.source_pitch_bytes = down.destination_pitch_bytes = copy->row_bytes;
  belay_status status = start_rows(&down, BELAY_CUDA_PAGEABLE, gpu, stream);
  if (status == BELAY_OK) status = BELAY_CU(cuStreamSynchronize, stream);
  if (status == BELAY_OK) status = start_rows(&up, gpu, BELAY_CUDA_PAGEABLE, stream);
  free(down.destination);
  return status;
}

static belay_status run_on_host(belay_command command, CUstream stream) {
  BELAY_TRY(BELAY_CU(cuStreamSynchronize, stream));
  command.serial = 0;  // our caller tells the observers
  return belay_cpu_execute(&command);
}

belay_status belay_cuda_transfer_start(const belay_command *command, CUstream stream) {
  if (command->kind == BELAY_COMMAND_FILL) {
    const belay_fill_command *fill = &command->fill;
    if (!is_on_gpu(belay_cuda_locate(fill->destination))) return run_on_host(*command, stream);
    return BELAY_CU(cuMemsetD8Async, belay_device_pointer(fill->destination), fill->value,
                    fill->size_bytes, stream);
  }
  const belay_copy_command *copy = &command->copy;
  const int32_t to = belay_cuda_locate(copy->destination);
  const int32_t from = belay_cuda_locate(copy->source);
  if (!is_on_gpu(to) && !is_on_gpu(from)) return run_on_host(*command, stream);
  if (to == from && belay_copy_overlaps(copy)) return bounce(copy, to, stream);
  BELAY_TRY(start_rows(copy, to, from, stream));
  return to == BELAY_CUDA_PAGEABLE ? BELAY_CU(cuStreamSynchronize, stream) : BELAY_OK;
}
