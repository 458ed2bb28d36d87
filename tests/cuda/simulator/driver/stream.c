// Streams. Each has a thread, which is as late as a program could fear: it starts work only when
// something waits for it or polls it, or when it has been queued for CUDA_SIM_DELAY_US.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/float_mode.h"
#include "driver/driver.h"

// One of: work to run, a mark to wait for, a mark to pass.
typedef struct sim_entry {
  struct sim_entry *next;
  uint64_t sequence, due_ns;
  sim_work *work;
  sim_mark *awaited, *passed;
} sim_entry;

void sim_work_release(sim_work *work) {
  if (--work->references) return;
  if (work->deinit) work->deinit(work);
  free(work);
}

static void append(CUstream stream, sim_entry contents) {
  sim_entry *entry = sim_allocate(sizeof *entry);
  *entry = contents;
  entry->sequence = ++stream->queued;
  entry->due_ns = sim_now_ns() + sim_driver.delay_ns;
  if (!stream->head) pthread_cond_signal(&stream->wake);
  *(stream->head ? &stream->tail->next : &stream->head) = entry;
  stream->tail = entry;
}

static void demand(CUstream stream, uint64_t sequence) {
  if (stream->demanded >= sequence) return;
  stream->demanded = sequence;
  pthread_cond_signal(&stream->wake);
}

static sim_mark *mark_end(CUstream stream) {
  sim_mark *mark = sim_allocate(sizeof *mark);
  *mark = (sim_mark){.references = 2, .stream = stream};
  append(stream, (sim_entry){.passed = mark});
  mark->sequence = stream->queued;
  return mark;
}

static void append_wait(CUstream stream, sim_mark *mark) {
  if (!mark->stream) return;
  ++mark->references;
  append(stream, (sim_entry){.awaited = mark});
}

// The default stream and the blocking streams of its context wait for each other's earlier work.
static void order_with_default_stream(CUstream stream) {
  const sim_context *context = stream->handle.context;
  for (size_t i = 0; stream->blocking && i < sim_driver.streams.count; ++i) {
    CUstream other = sim_driver.streams.items[i];
    if (other == stream || other->handle.context != context || !other->blocking || !other->head ||
        (stream != context->default_stream && other != context->default_stream))
      continue;
    sim_mark *mark = mark_end(other);
    append_wait(stream, mark);
    sim_mark_release(mark);
  }
}

sim_mark *sim_mark_create(CUstream stream) {
  order_with_default_stream(stream);
  return mark_end(stream);
}

void sim_stream_wait_for(CUstream stream, sim_mark *mark) { append_wait(stream, mark); }

void sim_mark_release(sim_mark *mark) {
  if (mark && !--mark->references) free(mark);
}

bool sim_mark_poll(sim_mark *mark) {
  if (mark->stream) demand(mark->stream, mark->sequence);
  return !mark->stream;
}

void sim_mark_wait(sim_mark *mark) {
  ++mark->references;
  while (!sim_mark_poll(mark)) pthread_cond_wait(&sim_driver.progress, &sim_driver.lock);
  sim_mark_release(mark);
}

static void run_work(sim_context *context, sim_work *work) {
  if (context->sticky_error) return;
  char message[SIM_MESSAGE_BYTES];
  sim_driver.running += !work->on_host;
  pthread_mutex_unlock(&sim_driver.lock);
  const CUresult status = work->run(work, context, message);
  pthread_mutex_lock(&sim_driver.lock);
  sim_driver.running -= !work->on_host;
  if (!status || context->sticky_error) return;
  context->sticky_error = status;
  memcpy(context->sticky_message, message, sizeof message);
  fprintf(stderr, "cuda simulator: device %d: %s\n", context->device, message);
}

static void run_entry(CUstream stream, const sim_entry *entry) {
  if (entry->work) {
    run_work(stream->handle.context, entry->work);
    sim_work_release(entry->work);
  } else if (entry->awaited) {
    sim_mark_wait(entry->awaited);
    sim_mark_release(entry->awaited);
  } else {
    entry->passed->stream = NULL;
    entry->passed->time_ns = sim_now_ns();
    sim_mark_release(entry->passed);
  }
}

static void destroy(CUstream stream) {
  for (size_t i = 0; i < sim_driver.streams.count; ++i)
    if (sim_driver.streams.items[i] == stream)
      sim_driver.streams.items[i] = sim_driver.streams.items[--sim_driver.streams.count];
  pthread_cond_destroy(&stream->wake);
  free(stream);
}

static void *serve(void *argument) {
  CUstream stream = argument;
  sim_working_context = stream->handle.context;
  belay_float_mode_enter();
  pthread_mutex_lock(&sim_driver.lock);
  while (stream->head || !stream->closing) {
    sim_entry *entry = stream->head;
    if (!entry) {
      pthread_cond_wait(&stream->wake, &sim_driver.lock);
    } else if (entry->sequence > stream->demanded && sim_now_ns() < entry->due_ns) {
      const struct timespec due = {entry->due_ns / 1000000000, entry->due_ns % 1000000000};
      pthread_cond_timedwait(&stream->wake, &sim_driver.lock, &due);
    } else {
      run_entry(stream, entry);
      stream->head = entry->next;
      if (entry->passed || (entry->work && !sim_driver.running && sim_driver.quiescing))
        pthread_cond_broadcast(&sim_driver.progress);
      free(entry);
    }
  }
  destroy(stream);
  pthread_mutex_unlock(&sim_driver.lock);
  return NULL;
}

static CUresult create(bool blocking, CUstream *out_stream) {
  CUstream stream = sim_allocate(sizeof *stream);
  stream->handle.context = sim_current_context();
  stream->blocking = blocking;
  pthread_condattr_t clock;
  pthread_condattr_init(&clock);
  pthread_condattr_setclock(&clock, CLOCK_MONOTONIC);
  pthread_cond_init(&stream->wake, &clock);
  pthread_condattr_destroy(&clock);
  sim_handle_open(&stream->handle, SIM_STREAM, sim_current_context());
  pthread_t thread;
  if (pthread_create(&thread, NULL, serve, stream)) {
    sim_handle_close(&stream->handle);
    destroy(stream);
    return sim_refuse(CUDA_ERROR_OUT_OF_MEMORY, "cannot start a thread for the stream");
  }
  pthread_detach(thread);
  *SIM_APPEND(sim_driver.streams) = *out_stream = stream;
  return CUDA_SUCCESS;
}

CUresult sim_stream_find(CUstream handle, CUstream *out_stream) {
  *out_stream = handle;
  if (handle && handle != CU_STREAM_LEGACY) return sim_handle_check(handle, SIM_STREAM);
  sim_context *context = sim_current_context();
  if (!context) return sim_refuse(CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
  SIM_TRY(sim_context_status(context));
  SIM_TRY(sim_capture_check_context(context, true));
  if (!context->default_stream) SIM_TRY(create(true, &context->default_stream));
  *out_stream = context->default_stream;
  return CUDA_SUCCESS;
}

CUresult sim_stream_find_current(CUstream handle, CUstream *out_stream) {
  SIM_TRY(sim_stream_find(handle, out_stream));
  const sim_context *owner = (*out_stream)->handle.context;
  if (owner == sim_current_context()) return CUDA_SUCCESS;
  return sim_refuse(CUDA_ERROR_INVALID_HANDLE, "the stream is on device %d, which is not current",
                    owner->device);
}

CUresult sim_stream_submit(CUstream stream, sim_work *work) {
  if (stream->capture) return sim_capture_add(stream, work);
  order_with_default_stream(stream);
  append(stream, (sim_entry){.work = work});
  return CUDA_SUCCESS;
}

CUresult sim_stream_drain(CUstream stream) {
  const sim_context *context = stream->handle.context;
  order_with_default_stream(stream);
  if (stream->head) {
    sim_mark *mark = mark_end(stream);
    sim_mark_wait(mark);
    sim_mark_release(mark);
  }
  return sim_context_status(context);
}

CUresult cuStreamCreate(CUstream *phStream, unsigned int Flags) {
  SIM_ENTER(SIM_CONTEXT);
  SIM_REQUIRE(phStream && Flags <= CU_STREAM_NON_BLOCKING);
  return create(Flags == CU_STREAM_DEFAULT, phStream);
}

// A priority is a hint.
CUresult cuStreamCreateWithPriority(CUstream *phStream, unsigned int flags, int priority) {
  (void)priority;
  return cuStreamCreate(phStream, flags);
}

CUresult cuStreamDestroy(CUstream hStream) {
  SIM_ENTER(SIM_INITIALIZED);
  SIM_TRY(sim_handle_check(hStream, SIM_STREAM));
  if (hStream->capture)
    return sim_capture_spoil(hStream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                             "a capturing stream was destroyed");
  sim_handle_close(&hStream->handle);
  hStream->closing = true;
  pthread_cond_signal(&hStream->wake);
  return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx(CUstream hStream, CUcontext *pctx) {
  SIM_ENTER(SIM_INITIALIZED);
  SIM_REQUIRE(pctx);
  SIM_TRY(sim_stream_find(hStream, &hStream));
  *pctx = hStream->handle.context;
  return CUDA_SUCCESS;
}

static CUresult find_for_host(CUstream *stream) {
  SIM_TRY(sim_stream_find(*stream, stream));
  if (!(*stream)->capture) return sim_capture_check_unsafe_call();
  return sim_capture_spoil((*stream)->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                           "a capturing stream was waited for or polled");
}

CUresult cuStreamQuery(CUstream hStream) {
  SIM_ENTER(SIM_INITIALIZED);
  SIM_TRY(find_for_host(&hStream));
  demand(hStream, hStream->queued);
  return hStream->head ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream hStream) {
  SIM_ENTER(SIM_INITIALIZED);
  SIM_TRY(find_for_host(&hStream));
  return sim_stream_drain(hStream);
}
