// Replaying a captured graph as one CUDA graph.
//
// A graph's first replay goes command by command, since many are replayed only once, and that also
// lets the libraries load their kernels. The second builds the CUDA graph, for that queue alone.
#include <stdlib.h>

#include "base/log.h"
#include "device/cuda/engine.h"
#include "device/cuda/memory.h"

// Past `queue`, members belong to whoever has entered that queue.
typedef struct replay {
  belay_ref ref;
  belay_queue *queue;  // retained, so that no other queue gets its address
  bool needs_host;
  uint64_t version;  // of the engine whose addresses `executable` holds
  CUgraphExec executable;
} replay;

static belay_status drop_executable(replay *self) {
  // The driver lets a launch that is under way finish.
  if (self->executable) (void)belay_driver.cuGraphExecDestroy(self->executable);
  self->executable = NULL;
  return BELAY_OK;
}

static void destroy_replay(belay_ref *ref) {
  replay *self = (replay *)ref;
  const belay_cuda_engine *engine = belay_queue_state(self->queue);
  (void)BELAY_ON_GPU(engine->gpu, drop_executable(self));
  belay_ref_release(&self->queue->ref);
  free(self);
}

static belay_status refuse(const char *what) {
  return belay_fail(BELAY_RT_UNSUPPORTED, "%s needs the host", what);
}

// Checks a command and reserves its memory or, given a `stream`, adds it to that one's capture.
static belay_status visit(belay_cuda_engine *engine, const belay_command *command,
                          CUstream stream) {
  if (command->kind == BELAY_COMMAND_COPY || command->kind == BELAY_COMMAND_FILL) {
    if (stream) return belay_cuda_transfer_start(command, stream);
    return belay_cuda_transfer_is_async(command) ? BELAY_OK : refuse("a copy");
  }
  if (command->kind != BELAY_COMMAND_LAUNCH) return refuse("a callback, a value or a task group");
  belay_cuda_script *script = NULL;
  BELAY_TRY(belay_cuda_script_for(engine->gpu, command->launch, &script));
  belay_status status = BELAY_OK;
  if (script->has_staged_task || script->has_upload)
    status = refuse(command->launch->program->name);
  else if (stream)
    status = belay_cuda_engine_start(engine, script, command->launch, stream);
  else
    status = belay_cuda_engine_reserve(engine, script);
  belay_cuda_script_done(script);
  return status;
}

static belay_status visit_all(belay_cuda_engine *engine, const belay_command_node *first,
                              CUstream stream) {
  // Each replay has the same launch numbers, so it must not see the halt of the one before.
  if (stream && engine->halt)
    BELAY_TRY(BELAY_CU(cuMemsetD8Async, belay_device_pointer(engine->halt), 0,
                       sizeof engine->halt->launch_number, stream));
  for (const belay_command_node *node = first; node; node = node->next)
    BELAY_TRY(visit(engine, &node->command, stream));
  return BELAY_OK;
}

static belay_status capture(belay_cuda_engine *engine, const belay_command_node *first,
                            CUstream stream, CUgraphExec *out_executable) {
  BELAY_TRY(BELAY_CU(cuStreamBeginCapture_v2, stream, CU_STREAM_CAPTURE_MODE_RELAXED));
  belay_status status = visit_all(engine, first, stream);
  CUgraph graph = NULL;
  const CUresult result = belay_driver.cuStreamEndCapture(stream, &graph);
  if (status == BELAY_OK) status = belay_driver_status("cuStreamEndCapture", result);
  if (status == BELAY_OK) status = BELAY_CU(cuGraphInstantiateWithFlags, out_executable, graph, 0);
  if (graph) (void)belay_driver.cuGraphDestroy(graph);
  return status;
}

// It captures on a stream of its own, because other threads may query the queue's.
static belay_status build(replay *self, belay_cuda_engine *engine,
                          const belay_command_node *first) {
  BELAY_TRY(drop_executable(self));
  BELAY_TRY(visit_all(engine, first, NULL));
  CUstream stream = NULL;
  BELAY_TRY(BELAY_CU(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING));
  const belay_status status = capture(engine, first, stream, &self->executable);
  (void)belay_driver.cuStreamDestroy_v2(stream);
  self->version = engine->version;
  return status;
}

static bool launch(replay *self, belay_cuda_engine *engine, const belay_command_node *first) {
  belay_cuda_engine_collect(engine);
  if (!belay_queue_enter(engine->queue)) return false;
  if (!self->needs_host && self->version != engine->version) {
    self->needs_host = build(self, engine, first) != BELAY_OK;
    if (self->needs_host)
      belay_log(ACL_INFO, "a graph is replayed command by command: %s", belay_message());
    else
      belay_log(ACL_INFO, "a graph is replayed as a CUDA graph");
  }
  const bool launches = !self->needs_host;
  belay_queue_leave(engine->queue, launches
                                       ? BELAY_CU(cuGraphLaunch, self->executable, engine->stream)
                                       : BELAY_OK);
  return launches;
}

static void note_first_replay(belay_queue *queue, _Atomic(belay_ref *) *backend_notes) {
  replay *self = calloc(1, sizeof *self);
  if (!self) return;
  belay_ref_init(&self->ref, destroy_replay);
  belay_ref_retain(&queue->ref);
  self->queue = queue;
  belay_ref *absent = NULL;
  if (!atomic_compare_exchange_strong(backend_notes, &absent, &self->ref))
    destroy_replay(&self->ref);
}

bool belay_cuda_queue_replay(belay_queue *queue, const belay_command_node *first,
                             _Atomic(belay_ref *) *backend_notes) {
  replay *self = (replay *)*backend_notes;
  if (!self) note_first_replay(queue, backend_notes);
  belay_cuda_engine *engine = belay_queue_state(queue);
  if (!self || self->queue != queue || belay_gpu_enter(engine->gpu) != BELAY_OK) return false;
  const bool is_launched = launch(self, engine, first);
  (void)belay_gpu_leave(BELAY_OK);
  return is_launched;
}
