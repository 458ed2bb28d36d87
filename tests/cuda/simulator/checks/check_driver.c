// Streams, events, memory and graphs are as late and as strict as CUDA may be.
#include <string.h>
#include <unistd.h>

#include "harness.h"

static CUstream new_stream(void) {
  CUstream stream;
  assert_cuda(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  return stream;
}

static CUevent new_event(void) {
  CUevent event;
  assert_cuda(cuEventCreate(&event, 0));
  return event;
}

static int *new_pinned(void) {
  static void *memory;
  assert_cuda(cuMemHostAlloc(&memory, 64, 0));
  memset(memory, 0, 64);
  return memory;
}

static int read_int(CUdeviceptr address, CUstream stream) {
  int value;
  assert_cuda(cuMemcpyDtoHAsync(&value, address, sizeof value, stream));
  return value;
}

static void calls_need_a_context_and_live_handles(void **state) {
  (void)state;
  CUstream stream = new_stream();
  CUcontext context;
  CUdeviceptr address;
  assert_cuda(cuCtxPopCurrent(&context));
  assert_cuda_fails(cuMemAlloc(&address, 4), CUDA_ERROR_INVALID_CONTEXT, "no current context");
  assert_cuda(cuDevicePrimaryCtxRetain(&context, 1));
  assert_cuda(cuCtxSetCurrent(context));
  assert_cuda_fails(cuEventRecord(new_event(), stream), CUDA_ERROR_INVALID_HANDLE, "on device 1");
  assert_cuda(cuStreamDestroy(stream));
  assert_cuda_fails(cuStreamQuery(stream), CUDA_ERROR_INVALID_HANDLE, "no live stream");
  const char *name;
  assert_cuda(cuGetErrorName(CUDA_ERROR_NOT_READY, &name));
  assert_string_equal(name, "CUDA_ERROR_NOT_READY");
}

static void device_memory_is_junk_and_closed_to_the_host(void **state) {
  (void)state;
  size_t before, after;
  assert_cuda(cuMemGetInfo(&before, NULL));
  CUdeviceptr address = harness_upload(NULL, 9 << 20), other;
  assert_cuda(cuMemGetInfo(&after, NULL));
  assert_int_equal(before - after, 9 << 20);
  assert_int_equal(read_int(address + (9 << 20) - 4, NULL), -1);
  int ends[2];
  assert_int_equal(pipe(ends), 0);
  assert_int_equal(write(ends[1], (void *)(uintptr_t)address, 1), -1);
  assert_cuda_fails(cuMemsetD8(address + 1, 0, 9 << 20), CUDA_ERROR_INVALID_VALUE, "0 bytes after");
  assert_cuda_fails(cuMemAlloc(&other, before), CUDA_ERROR_OUT_OF_MEMORY, "are free");
  assert_cuda_fails(cuMemFree(address + 256), CUDA_ERROR_INVALID_VALUE, "not the start");

  unsigned type;
  assert_cuda(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address + 5));
  assert_int_equal(type, CU_MEMORYTYPE_DEVICE);
  assert_cuda(cuMemFree(address));
  assert_cuda(cuPointerGetAttributes(1, &(CUpointer_attribute){CU_POINTER_ATTRIBUTE_MEMORY_TYPE},
                                     ARGUMENTS(&type), address));
  assert_int_equal(type, 0);
}

static void a_missing_wait_shows(void **state) {
  (void)state;
  CUstream writer = new_stream(), reader = new_stream();
  CUevent start = new_event(), written = new_event();
  CUdeviceptr word = harness_upload(NULL, 4);
  assert_cuda(cuEventRecord(start, writer));
  assert_cuda(cuMemsetD32Async(word, 7, 1, writer));
  assert_cuda(cuEventRecord(written, writer));
  assert_int_equal(read_int(word, reader), -1);
  assert_cuda(cuStreamWaitEvent(reader, written, 0));
  assert_int_equal(read_int(word, reader), 7);
  float elapsed = -1;
  assert_cuda(cuEventElapsedTime(&elapsed, start, written));
  assert_true(elapsed >= 0);
}

static void only_pageable_memory_is_staged(void **state) {
  (void)state;
  CUstream stream = new_stream();
  CUdeviceptr words = harness_upload(NULL, 8);
  int pageable = 1, *pinned = new_pinned();
  assert_cuda(cuMemcpyHtoDAsync(words, &pageable, 4, stream));
  assert_cuda(cuMemcpyHtoDAsync(words + 4, pinned, 4, stream));
  assert_cuda(cuMemcpyDtoHAsync(pinned + 1, words, 8, stream));
  pageable = pinned[0] = 2;
  assert_int_equal(pinned[1], 0);
  assert_int_equal(cuStreamQuery(stream), CUDA_ERROR_NOT_READY);
  while (cuStreamQuery(stream) == CUDA_ERROR_NOT_READY) usleep(100);
  assert_true(pinned[1] == 1 && pinned[2] == 2);
}

static void the_default_stream_orders_blocking_streams(void **state) {
  (void)state;
  CUstream blocking;
  assert_cuda(cuStreamCreate(&blocking, CU_STREAM_DEFAULT));
  CUdeviceptr word = harness_upload(&(int){3}, 4);
  assert_int_equal(read_int(word, new_stream()), -1);
  assert_int_equal(read_int(word, blocking), 3);
  assert_cuda(cuMemsetD32Async(word, 4, 1, blocking));
  assert_int_equal(read_int(word, NULL), 4);
}

static void rows_are_copied_by_pitch(void **state) {
  (void)state;
  char rows[] = "..........";
  CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                        .srcDevice = harness_upload("abcdefgh", 8),
                        .srcPitch = 3,
                        .dstMemoryType = CU_MEMORYTYPE_HOST,
                        .dstHost = rows,
                        .dstPitch = 4,
                        .WidthInBytes = 2,
                        .Height = 3};
  assert_cuda(cuMemcpy2DAsync(&copy, NULL));
  assert_string_equal(rows, "ab..de..gh");
  copy.srcPitch = 1;
  assert_cuda_fails(cuMemcpy2DAsync(&copy, NULL), CUDA_ERROR_INVALID_VALUE, "a pitch is 1");
  copy.srcPitch = 1U << 31;
  assert_cuda_fails(cuMemcpy2DAsync(&copy, NULL), CUDA_ERROR_INVALID_VALUE, "to 2147483647");
}

static void virtual_memory(void **state) {
  (void)state;
  const CUmemAllocationProp where = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                     .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  size_t granule;
  CUdeviceptr base;
  CUmemGenericAllocationHandle physical;
  assert_cuda(cuMemGetAllocationGranularity(&granule, &where, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  assert_cuda_fails(cuMemCreate(&physical, 4096, &where, 0), CUDA_ERROR_INVALID_VALUE, "granules");
  assert_cuda(cuMemCreate(&physical, granule, &where, 0));
  assert_cuda(cuMemAddressReserve(&base, 3 * granule, 0, 0, 0));
  assert_cuda(cuMemMap(base, granule, 0, physical, 0));
  assert_cuda_fails(cuMemMap(base, granule, 0, physical, 0), CUDA_ERROR_INVALID_VALUE, "already");
  assert_cuda(cuMemMap(base + granule, granule, 0, physical, 0));
  assert_cuda(cuMemRelease(physical));
  assert_cuda_fails(cuMemsetD8(base, 0, 4), CUDA_ERROR_INVALID_VALUE, "cuMemSetAccess");
  const CUmemAccessDesc access = {where.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  assert_cuda(cuMemSetAccess(base, 2 * granule, &access, 1));
  assert_cuda(cuMemsetD32(base + granule - 4, 9, 2));
  assert_int_equal(read_int(base, NULL), 9);
  assert_cuda_fails(cuMemAddressFree(base, 3 * granule), CUDA_ERROR_INVALID_VALUE, "mapped_bytes");

  // Unmapping does not wait for queued work.
  assert_cuda(cuMemsetD32Async(base, 1, 1, NULL));
  assert_cuda(cuMemUnmap(base, 2 * granule));
  assert_cuda(cuMemAddressFree(base, 3 * granule));
  assert_cuda_fails(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS, "destination");
}

static void try_a_call(void *status) { *(CUresult *)status = cuCtxSynchronize(); }

static CUresult double_word(const void *arguments) {
  int *word = cuda_sim_translate(*(const CUdeviceptr *)arguments, sizeof *word, true, "the word");
  if (!word) return CUDA_ERROR_ILLEGAL_ADDRESS;
  *word *= 2;
  return CUDA_SUCCESS;
}

static void graphs_replay_what_was_captured(void **state) {
  (void)state;
  CUstream stream = new_stream(), fork = new_stream();
  CUevent event = new_event();
  CUdeviceptr word = harness_upload(&(int){1}, 4);
  CUresult in_callback = CUDA_SUCCESS;
  assert_cuda(cuCtxSynchronize());
  assert_cuda(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  assert_cuda(cuLaunchHostFunc(stream, try_a_call, &in_callback));
  assert_cuda(cuEventRecord(event, stream));
  assert_cuda(cuStreamWaitEvent(fork, event, 0));
  assert_cuda(cuda_sim_launch(fork, double_word, &word, sizeof word));
  assert_cuda(cuEventRecord(event, fork));
  assert_cuda(cuStreamWaitEvent(stream, event, 0));
  CUgraph graph;
  CUgraphExec executable;
  assert_cuda(cuStreamEndCapture(stream, &graph));
  assert_cuda(cuGraphInstantiate(&executable, graph, 0));
  assert_cuda(cuGraphDestroy(graph));
  assert_int_equal(read_int(word, fork), 1);
  for (int i = 0; i < 3; ++i) assert_cuda(cuGraphLaunch(executable, stream));
  assert_cuda(cuGraphExecDestroy(executable));
  assert_int_equal(read_int(word, stream), 8);
  assert_int_equal(in_callback, CUDA_ERROR_NOT_PERMITTED);
}

static void illegal_calls_spoil_a_capture(void **state) {
  (void)state;
  CUstream stream = new_stream(), fork = new_stream();
  CUevent event = new_event();
  CUdeviceptr word;
  CUgraph graph;
#define assert_spoils(mode, call, code)                                     \
  assert_cuda(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_##mode)); \
  assert_cuda_fails(call, CUDA_ERROR_##code, "");                           \
  assert_cuda_fails(cuStreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "")
  assert_spoils(GLOBAL, cuMemAlloc(&word, 4), STREAM_CAPTURE_UNSUPPORTED);
  assert_spoils(RELAXED, cuStreamSynchronize(stream), STREAM_CAPTURE_UNSUPPORTED);
  assert_spoils(RELAXED, cuCtxSynchronize(), STREAM_CAPTURE_UNSUPPORTED);
  assert_cuda(cuEventRecord(event, fork));
  assert_spoils(RELAXED, cuStreamWaitEvent(stream, event, 0), STREAM_CAPTURE_ISOLATION);
  assert_spoils(RELAXED, (cuEventRecord(event, stream), cuEventQuery(event)), CAPTURED_EVENT);

  assert_cuda(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  assert_cuda(cuMemAlloc(&word, 4));
  assert_cuda(cuEventRecord(event, stream));
  assert_cuda(cuStreamWaitEvent(fork, event, 0));
  assert_cuda(cuMemsetD32Async(word, 0, 1, fork));
  assert_cuda_fails(cuStreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "");
  assert_null(graph);
}

int main(void) {
  const struct CMUnitTest tests[] = {CUDA_TEST(calls_need_a_context_and_live_handles),
                                     CUDA_TEST(device_memory_is_junk_and_closed_to_the_host),
                                     CUDA_TEST(a_missing_wait_shows),
                                     CUDA_TEST(only_pageable_memory_is_staged),
                                     CUDA_TEST(the_default_stream_orders_blocking_streams),
                                     CUDA_TEST(rows_are_copied_by_pitch),
                                     CUDA_TEST(virtual_memory),
                                     CUDA_TEST(graphs_replay_what_was_captured),
                                     CUDA_TEST(illegal_calls_spoil_a_capture)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
