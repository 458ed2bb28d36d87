// Stream capture and graphs. A graph is its work in the order of capture.
#include <stdlib.h>

#include "base/arith.h"
#include "driver/driver.h"

struct CUgraph_st {
  sim_handle handle;
  SIM_ARRAY(sim_work *) nodes;
};

struct CUgraphExec_st {
  struct CUgraph_st graph;
};

typedef struct sim_capture {
  struct sim_capture *next;
  uint64_t id;
  CUstreamCaptureMode mode;
  pthread_t thread;
  const char *spoiled;  // why, if it is
  CUgraph graph;
  CUstream streams[SIM_MAX_CAPTURED_STREAMS];  // the origin first
  int stream_count;
} sim_capture;

static sim_capture *captures;
static uint64_t capture_count;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

uint64_t sim_capture_id(const sim_capture *capture) { return capture->id; }

sim_capture *sim_capture_find(uint64_t id) {
  sim_capture *capture = captures;
  while (capture && capture->id != id) capture = capture->next;
  return capture;
}

CUresult sim_capture_spoil(sim_capture *capture, CUresult status, const char *why) {
  if (!capture->spoiled) capture->spoiled = why;
  return sim_refuse(status, "%s", why);
}

static CUresult capture_status(const sim_capture *capture) {
  if (!capture->spoiled) return CUDA_SUCCESS;
  return sim_refuse(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "the capture failed earlier: %s",
                    capture->spoiled);
}

CUresult sim_capture_check_unsafe_call(void) {
  if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED) return CUDA_SUCCESS;
  for (sim_capture *capture = captures; capture; capture = capture->next)
    if (pthread_equal(capture->thread, pthread_self())
            ? capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED
            : capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL && thread_mode == capture->mode)
      return sim_capture_spoil(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                               "a call was made that only a relaxed capture allows");
  return CUDA_SUCCESS;
}

CUresult sim_capture_check_context(const sim_context *context, bool blocking_only) {
  for (size_t i = 0; captures && i < sim_driver.streams.count; ++i) {
    CUstream stream = sim_driver.streams.items[i];
    if (stream->handle.context != context || !stream->capture) continue;
    if (!blocking_only)
      return sim_capture_spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                               "the whole device was waited for during a capture");
    if (stream->blocking)
      return sim_capture_spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                               "the default stream was used while a blocking stream captured");
  }
  return CUDA_SUCCESS;
}

CUresult sim_capture_add(CUstream stream, sim_work *work) {
  *SIM_APPEND(stream->capture->graph->nodes) = work;
  ++stream->capture_clock.nodes[stream->capture_index];
  return capture_status(stream->capture);
}

CUresult sim_capture_join(CUstream stream, sim_capture *capture, const sim_capture_clock *clock) {
  SIM_TRY(capture_status(capture));
  if (stream->capture && stream->capture != capture)
    return sim_capture_spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_MERGE,
                             "a stream waited for an event of another capture");
  if (stream == stream->handle.context->default_stream)
    return sim_capture_spoil(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                             "the default stream waited for a captured event");
  if (!stream->capture) {
    if (capture->stream_count == SIM_MAX_CAPTURED_STREAMS)
      return sim_capture_spoil(capture, CUDA_ERROR_NOT_SUPPORTED,
                               "the simulator captures at most 16 streams together");
    stream->capture = capture;
    stream->capture_clock = *clock;
    capture->streams[stream->capture_index = capture->stream_count++] = stream;
  }
  for (int i = 0; i < capture->stream_count; ++i)
    stream->capture_clock.nodes[i] = belay_max(stream->capture_clock.nodes[i], clock->nodes[i]);
  return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
  SIM_ENTER(SIM_INITIALIZED);
  SIM_REQUIRE(mode && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
  const CUstreamCaptureMode previous = thread_mode;
  thread_mode = *mode;
  *mode = previous;
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode) {
  SIM_ENTER(SIM_INITIALIZED);
  SIM_REQUIRE(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
  if (!hStream || hStream == CU_STREAM_LEGACY)
    return sim_refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the default stream cannot capture");
  SIM_TRY(sim_handle_check(hStream, SIM_STREAM));
  if (hStream->capture) return sim_refuse(CUDA_ERROR_ILLEGAL_STATE, "the stream is capturing");
  sim_capture *capture = sim_allocate(sizeof *capture);
  *capture = (sim_capture){.next = captures,
                           .id = ++capture_count,
                           .mode = mode,
                           .thread = pthread_self(),
                           .graph = sim_allocate(sizeof *capture->graph)};
  captures = capture;
  return sim_capture_join(hStream, capture, &(sim_capture_clock){0});
}

static void destroy_graph(CUgraph graph) {
  sim_handle_close(&graph->handle);
  for (size_t i = 0; i < graph->nodes.count; ++i) sim_work_release(graph->nodes.items[i]);
  free(graph->nodes.items);
  free(graph);
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph) {
  SIM_ENTER(SIM_INITIALIZED);
  SIM_TRY(sim_stream_find(hStream, &hStream));
  sim_capture *capture = hStream->capture;
  if (!capture) return sim_refuse(CUDA_ERROR_ILLEGAL_STATE, "the stream is not capturing");
  if (hStream != capture->streams[0])
    return sim_capture_spoil(capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED,
                             "the capture was ended on another stream than it began on");
  CUresult status = capture_status(capture);
  if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
      !pthread_equal(capture->thread, pthread_self()))
    status = sim_refuse(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "another thread began the capture");
  for (int i = 0; i < capture->stream_count; ++i) {
    CUstream stream = capture->streams[i];
    if (!status && stream->capture_clock.nodes[i] != hStream->capture_clock.nodes[i])
      status = sim_refuse(CUDA_ERROR_STREAM_CAPTURE_UNJOINED,
                          "the stream has not waited for all the work of those that it forked");
    stream->capture = NULL;
  }

  sim_handle_open(&capture->graph->handle, SIM_GRAPH, NULL);
  if (phGraph) *phGraph = status ? NULL : capture->graph;
  if (status || !phGraph) destroy_graph(capture->graph);
  sim_capture **link = &captures;
  while (*link != capture) link = &(*link)->next;
  *link = capture->next;
  free(capture);
  return status;
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus *captureStatus) {
  SIM_ENTER(SIM_INITIALIZED);
  SIM_REQUIRE(captureStatus);
  SIM_TRY(sim_stream_find(hStream, &hStream));
  *captureStatus = !hStream->capture           ? CU_STREAM_CAPTURE_STATUS_NONE
                   : hStream->capture->spoiled ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                               : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiate(CUgraphExec *phGraphExec, CUgraph hGraph, unsigned long long flags) {
  SIM_ENTER(SIM_CONTEXT);
  SIM_REQUIRE(phGraphExec && flags == 0);
  SIM_TRY(sim_handle_check(hGraph, SIM_GRAPH));
  CUgraphExec executable = *phGraphExec = sim_allocate(sizeof *executable);
  for (size_t i = 0; i < hGraph->nodes.count; ++i) {
    ++hGraph->nodes.items[i]->references;
    *SIM_APPEND(executable->graph.nodes) = hGraph->nodes.items[i];
  }
  sim_handle_open(&executable->graph.handle, SIM_GRAPH_EXEC, sim_current_context());
  return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream) {
  SIM_ENTER(SIM_INITIALIZED);
  SIM_TRY(sim_handle_check(hGraphExec, SIM_GRAPH_EXEC));
  SIM_TRY(sim_stream_find(hStream, &hStream));
  CUgraph graph = &hGraphExec->graph;
  SIM_REQUIRE(graph->handle.context == hStream->handle.context);
  if (hStream->capture)
    return sim_capture_spoil(hStream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                             "a graph was launched into a capture");
  for (size_t i = 0; i < graph->nodes.count; ++i) {
    ++graph->nodes.items[i]->references;
    SIM_TRY(sim_stream_submit(hStream, graph->nodes.items[i]));
  }
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph hGraph) {
  SIM_ENTER(SIM_INITIALIZED);
  SIM_TRY(sim_handle_check(hGraph, SIM_GRAPH));
  destroy_graph(hGraph);
  return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec) {
  SIM_ENTER(SIM_INITIALIZED);
  SIM_TRY(sim_handle_check(hGraphExec, SIM_GRAPH_EXEC));
  destroy_graph(&hGraphExec->graph);
  return CUDA_SUCCESS;
}
