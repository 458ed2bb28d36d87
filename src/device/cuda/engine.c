#include "device/cuda/engine.h"

#include <stdlib.h>
#include <string.h>

#include "device/cuda/events.h"
#include "device/cuda/memory.h"
#include "device/cuda/staging.h"
#include "device/observer.h"

enum { LEAST_SCRATCH_BYTES = 1 << 20 };

static atomic_uint_least64_t latest_version;

static const belay_cuda_step *steps_end(const belay_cuda_script *script) {
  return (const belay_cuda_step *)script->steps.data + script->steps.size / sizeof(belay_cuda_step);
}

// ---- Faults

static belay_status clear_claim(const belay_cuda_engine *engine) {
  return BELAY_CU(cuMemsetD8Async,
                  belay_device_pointer(engine->halt) + offsetof(belay_cuda_halt, is_claimed), 0,
                  sizeof(uint32_t), engine->stream);
}

void belay_cuda_engine_collect(belay_cuda_engine *engine) {
  belay_cuda_fault_record *record = engine->fault_record;
  if (BELAY_LIKELY(!record || !__atomic_load_n(&record->site, __ATOMIC_RELAXED))) return;
  const belay_cuda_fault_site *site =
      (const void *)(uintptr_t)__atomic_exchange_n(&record->site, 0, __ATOMIC_ACQUIRE);
  if (!site) return;
  const belay_status status = site->explain(record->values);
  belay_message_prefix(site->program_name);
  belay_queue_note_fault(engine->queue, status);
  belay_queue_note_fault(engine->queue, clear_claim(engine));
}

static belay_status drain(belay_cuda_engine *engine) {
  BELAY_TRY(BELAY_CU(cuStreamSynchronize, engine->stream));
  belay_cuda_engine_collect(engine);
  return BELAY_OK;
}

// ---- Memory

static belay_status create_guard(belay_cuda_engine *engine) {
  CUdeviceptr halt = belay_device_pointer(engine->halt);
  if (!halt) BELAY_TRY(BELAY_CU(cuMemAlloc_v2, &halt, sizeof *engine->halt));
  engine->halt = (void *)(uintptr_t)halt;
  BELAY_TRY(BELAY_CU(cuMemsetD8Async, halt, 0, sizeof *engine->halt, engine->stream));
  // With unified addresses, a kernel reaches this at the host's address.
  void *record = NULL;
  BELAY_TRY(BELAY_CU(cuMemHostAlloc, &record, sizeof(belay_cuda_fault_record),
                     CU_MEMHOSTALLOC_DEVICEMAP));
  engine->fault_record = memset(record, 0, sizeof(belay_cuda_fault_record));
  return BELAY_OK;
}

// It grows by a half at least, so that a rising need seldom drains the stream.
static belay_status grow_scratch(belay_cuda_engine *engine, int64_t needed_bytes) {
  int64_t size_bytes =
      belay_max(needed_bytes, belay_max(LEAST_SCRATCH_BYTES, engine->scratch_bytes * 3 / 2));
  if (engine->scratch) {
    BELAY_TRY(BELAY_CU(cuStreamSynchronize, engine->stream));
    BELAY_TRY(BELAY_CU(cuMemFree_v2, belay_device_pointer(engine->scratch)));
  }
  engine->scratch = NULL;
  engine->scratch_bytes = 0;
  engine->version = ++latest_version;
  CUdeviceptr scratch = 0;
  if (belay_driver.cuMemAlloc_v2(&scratch, (size_t)size_bytes) != CUDA_SUCCESS)
    BELAY_TRY(BELAY_CU(cuMemAlloc_v2, &scratch, (size_t)(size_bytes = needed_bytes)));
  engine->scratch = (char *)(uintptr_t)scratch;
  engine->scratch_bytes = size_bytes;
  return BELAY_OK;
}

belay_status belay_cuda_engine_reserve(belay_cuda_engine *engine, const belay_cuda_script *script) {
  if (BELAY_UNLIKELY(script->may_fault && !engine->fault_record)) BELAY_TRY(create_guard(engine));
  return BELAY_LIKELY(script->scratch_bytes <= engine->scratch_bytes)
             ? BELAY_OK
             : grow_scratch(engine, script->scratch_bytes);
}

// ---- Launches

static belay_cuda_run begin_run(belay_cuda_engine *engine, const belay_launch *launch,
                                CUstream stream) {
  return (belay_cuda_run){stream,
                          launch->buffers,
                          launch->program->buffer_count,
                          engine->scratch,
                          {engine->halt, engine->fault_record, ++engine->launch_count}};
}

static belay_status named(const belay_launch *launch, belay_status status) {
  if (BELAY_UNLIKELY(status != BELAY_OK)) belay_message_prefix(launch->program->name);
  return status;
}

belay_status belay_cuda_engine_start(belay_cuda_engine *engine, const belay_cuda_script *script,
                                     const belay_launch *launch, CUstream stream) {
  const belay_cuda_run run = begin_run(engine, launch, stream);
  for (const belay_cuda_step *step = script->steps.data; step != steps_end(script); ++step)
    BELAY_TRY(named(launch, belay_cuda_step_start(step, &run)));
  return BELAY_OK;
}

// Drains the stream, and fails if a kernel of this launch has faulted. The queue has the message.
static belay_status settle(belay_cuda_engine *engine, const belay_cuda_script *script,
                           const belay_cuda_run *run) {
  uint64_t halted = 0;
  if (script->may_fault)
    BELAY_TRY(BELAY_CU(cuMemcpyAsync, belay_device_pointer(&halted),
                       belay_device_pointer(engine->halt), sizeof halted, engine->stream));
  BELAY_TRY(drain(engine));
  if (halted != run->guard.launch_number) return BELAY_OK;
  return belay_fail(BELAY_KERNEL_FAULT, "a kernel met bad data");
}

static void announce(belay_activity_kind kind, const belay_command *command, const belay_task *task,
                     bool is_staged, belay_status status) {
  if (command->serial != 0)
    BELAY_OBSERVE(kind, .stream = command->stream, .command = command, .task = task,
                  .is_staged = is_staged, .status = status);
}

// Observers expect a task to have run when it ends, so for them each one is waited for.
static belay_status run_by_tasks(belay_cuda_engine *engine, const belay_cuda_script *script,
                                 const belay_command *command, int32_t first, int32_t end) {
  const belay_launch *launch = command->launch;
  BELAY_TRY(belay_cuda_engine_reserve(engine, script));
  const belay_cuda_run run = begin_run(engine, launch, engine->stream);
  const belay_cuda_step *step = script->steps.data;
  while (step != steps_end(script) && step->task < first) ++step;
  for (int32_t i = first; i < end; ++i) {
    const belay_task *task = &launch->program->tasks[i];
    bool is_staged = false;
    belay_status status = BELAY_OK;
    announce(BELAY_ACTIVITY_TASK_BEGIN, command, task, false, BELAY_OK);
    for (; status == BELAY_OK && step != steps_end(script) && step->task == i; ++step) {
      is_staged = !step->function && !step->call;
      status = is_staged ? settle(engine, script, &run) : belay_cuda_step_start(step, &run);
      if (is_staged && status == BELAY_OK)
        status = belay_cuda_stage(task, launch->buffers, engine->stream);
    }
    if (command->serial != 0 && status == BELAY_OK) status = settle(engine, script, &run);
    announce(BELAY_ACTIVITY_TASK_END, command, task, is_staged, status);
    BELAY_TRY(status);
  }
  // The other ranks must not be sent what a kernel that has faulted left behind.
  return end < launch->program->task_count ? settle(engine, script, &run) : BELAY_OK;
}

static belay_status run_part(belay_cuda_engine *engine, const belay_command *command, int32_t first,
                             int32_t end) {
  belay_cuda_script *script = NULL;
  BELAY_TRY(belay_cuda_script_for(engine->gpu, command->launch, &script));
  const belay_status status = run_by_tasks(engine, script, command, first, end);
  belay_cuda_script_done(script);
  return status;
}

static belay_status run_launch(belay_cuda_engine *engine, const belay_command *command) {
  belay_cuda_script *script = NULL;
  BELAY_TRY(named(command->launch, belay_cuda_script_for(engine->gpu, command->launch, &script)));
  announce(BELAY_ACTIVITY_COMMAND_BEGIN, command, NULL, false, BELAY_OK);
  const belay_status status =
      run_by_tasks(engine, script, command, 0, command->launch->program->task_count);
  announce(BELAY_ACTIVITY_COMMAND_END, command, NULL, script->has_staged_task, status);
  belay_cuda_script_done(script);
  return named(command->launch, status);
}

// ---- Copies and fills

static belay_status run_transfer(const belay_command *command, CUstream stream, bool waits) {
  announce(BELAY_ACTIVITY_COMMAND_BEGIN, command, NULL, false, BELAY_OK);
  belay_status status = belay_cuda_transfer_start(command, stream);
  if (waits && status == BELAY_OK) status = BELAY_CU(cuStreamSynchronize, stream);
  announce(BELAY_ACTIVITY_COMMAND_END, command, NULL, false, status);
  return status;
}

belay_status belay_cuda_transfer(const belay_command *command) {
  BELAY_TRY(belay_gpus_check_process());
  const bool is_copy = command->kind == BELAY_COMMAND_COPY;
  int32_t ordinal =
      belay_cuda_locate(is_copy ? command->copy.destination : command->fill.destination);
  if (ordinal < 0 && is_copy) ordinal = belay_cuda_locate(command->copy.source);
  if (ordinal < 0) return belay_cpu_backend.transfer(command);
  belay_gpu *gpu = belay_gpu_of(ordinal);
  return BELAY_ON_GPU(gpu, run_transfer(command, gpu->transfer_stream, true));
}

// ---- The engine's entries

static belay_status execute(void *state, const belay_command *command) {
  belay_cuda_engine *engine = state;
  return BELAY_ON_GPU(engine->gpu,
                      command->kind == BELAY_COMMAND_LAUNCH
                          ? run_launch(engine, command)
                          : run_transfer(command, engine->stream, command->serial != 0));
}

static belay_status run_tasks(void *state, const belay_command *command, int32_t first,
                              int32_t end) {
  belay_cuda_engine *engine = state;
  return named(command->launch, BELAY_ON_GPU(engine->gpu, run_part(engine, command, first, end)));
}

static belay_status drain_for_host(void *state) {
  return BELAY_ON_GPU(((belay_cuda_engine *)state)->gpu, drain(state));
}

// The driver ends a stream once its work has run, and a free waits for the GPU.
static belay_status release(const belay_cuda_engine *engine) {
  if (engine->scratch || engine->halt) (void)belay_driver.cuStreamSynchronize(engine->stream);
  if (engine->scratch) (void)belay_driver.cuMemFree_v2(belay_device_pointer(engine->scratch));
  if (engine->halt) (void)belay_driver.cuMemFree_v2(belay_device_pointer(engine->halt));
  if (engine->fault_record) (void)belay_driver.cuMemFreeHost(engine->fault_record);
  (void)belay_driver.cuStreamDestroy_v2(engine->stream);
  return BELAY_OK;
}

static void destroy(void *state) {
  belay_cuda_engine *engine = state;
  if (engine->stream) (void)BELAY_ON_GPU(engine->gpu, release(engine));
  free(engine);
}

// ---- The queue

// A stream that waited for this one answers for its faults too.
static void collect_for_follower(belay_ref *queue) {
  belay_cuda_engine *engine = belay_queue_state((belay_queue *)queue);
  (void)BELAY_ON_GPU(engine->gpu, (belay_cuda_engine_collect(engine), BELAY_OK));
}

belay_status belay_cuda_queue_create(int32_t ordinal, belay_queue **out_queue) {
  static const belay_engine entries = {execute,           run_tasks,      belay_cuda_stamp,
                                       belay_cuda_follow, drain_for_host, .destroy = destroy};
  belay_cuda_engine *engine = calloc(1, sizeof *engine);
  if (!engine) return belay_fail(BELAY_OUT_OF_MEMORY, "cannot allocate a queue");
  engine->gpu = belay_gpu_of(ordinal);
  engine->version = ++latest_version;
  belay_status status =
      BELAY_ON_GPU(engine->gpu, BELAY_CU(cuStreamCreate, &engine->stream, CU_STREAM_NON_BLOCKING));
  if (status == BELAY_OK) status = belay_queue_create(&entries, engine, &engine->queue);
  if (status == BELAY_OK) belay_queue_faults(engine->queue)->collect = collect_for_follower;
  if (status == BELAY_OK)
    *out_queue = engine->queue;
  else
    destroy(engine);
  return status;
}

// Lowering comes first, so that phase two itself reports a missing library.
static belay_status submit_launch(belay_cuda_engine *engine, const belay_command *command,
                                  bool *out_is_started) {
  belay_cuda_script *script = NULL;
  BELAY_TRY(belay_cuda_script_for(engine->gpu, command->launch, &script));
  *out_is_started =
      !script->has_staged_task && command->serial == 0 && belay_queue_enter(engine->queue);
  belay_status status = BELAY_OK;
  if (BELAY_LIKELY(*out_is_started)) {
    status = belay_cuda_engine_reserve(engine, script);
    belay_queue_leave(engine->queue,
                      status == BELAY_OK
                          ? belay_cuda_engine_start(engine, script, command->launch, engine->stream)
                          : BELAY_OK);
  }
  belay_cuda_script_done(script);
  return status;
}

static belay_status try_to_start(belay_cuda_engine *engine, const belay_command *command,
                                 bool *out_is_started) {
  belay_cuda_engine_collect(engine);
  if (BELAY_LIKELY(command->kind == BELAY_COMMAND_LAUNCH))
    return submit_launch(engine, command, out_is_started);
  const bool is_wait = command->kind == BELAY_COMMAND_WAIT;
  if (!is_wait && !belay_command_is_work(command)) return BELAY_OK;
  if (command->serial != 0) {
    *out_is_started = is_wait && belay_cuda_marker_is_reached(command->marker);
    return BELAY_OK;
  }
  *out_is_started = (is_wait ? belay_marker_is_reached(command->marker)
                             : belay_cuda_transfer_is_async(command)) &&
                    belay_queue_enter(engine->queue);
  if (*out_is_started)
    belay_queue_leave(engine->queue,
                      is_wait ? belay_cuda_follow(engine, (belay_queue_marker *)command->marker)
                              : belay_cuda_transfer_start(command, engine->stream));
  return BELAY_OK;
}

belay_status belay_cuda_queue_submit(belay_queue *queue, const belay_command *command) {
  belay_cuda_engine *engine = belay_queue_state(queue);
  bool is_started = false;
  BELAY_TRY(BELAY_ON_GPU(engine->gpu, try_to_start(engine, command, &is_started)));
  return is_started ? BELAY_OK : belay_queue_add(queue, command);
}

static CUresult query_stream(void *stream) { return belay_driver.cuStreamQuery(stream); }
static CUresult wait_for_stream(void *stream) { return belay_driver.cuStreamSynchronize(stream); }

static bool wait_for_gpu(belay_queue *queue, int64_t deadline_ns) {
  belay_cuda_engine *engine = belay_queue_state(queue);
  return belay_cuda_await(engine, query_stream, wait_for_stream, engine->stream, deadline_ns);
}

bool belay_cuda_queue_is_idle(belay_queue *queue) {
  return belay_queue_is_idle(queue) && wait_for_gpu(queue, 0);
}

bool belay_cuda_queue_wait(belay_queue *queue, int64_t deadline_ns) {
  return belay_queue_wait(queue, deadline_ns) && wait_for_gpu(queue, deadline_ns);
}
