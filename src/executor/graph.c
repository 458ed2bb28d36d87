#include "executor/graph.h"

belay_status belay_graph_add_buffer(belay_graph *graph, belay_buffer buffer, int32_t *out_number) {
  const int32_t number = belay_graph_buffer_count(graph);
  belay_buffer *added = belay_bytes_extend(&graph->buffers, sizeof *added);
  if (!added) return BELAY_OUT_OF_MEMORY;
  *added = buffer;
  if (out_number) *out_number = number;
  return BELAY_OK;
}

belay_status belay_graph_adopt(belay_graph *graph, belay_buffer buffer) {
  int32_t number = 0;
  BELAY_TRY(belay_graph_add_buffer(graph, buffer, &number));
  buffer.storage->recorder = graph;
  buffer.storage->number = number;
  return BELAY_OK;
}

belay_status belay_graph_defer(belay_graph *graph, void (*run)(void *), void *object) {
  belay_cleanup *cleanup = belay_arena_allocate(&graph->arena, 1, sizeof *cleanup);
  if (!cleanup) {
    run(object);
    return BELAY_OUT_OF_MEMORY;
  }
  *cleanup = (belay_cleanup){run, object, graph->cleanups};
  graph->cleanups = cleanup;
  return BELAY_OK;
}

void belay_cleanups_run(belay_cleanup *cleanups) {
  for (; cleanups; cleanups = cleanups->next) cleanups->run(cleanups->object);
}

void belay_graph_deinit(belay_graph *graph) {
  belay_cleanups_run(graph->cleanups);
  belay_cleanups_run(graph->plan_cleanups);
  belay_bytes_deinit(&graph->nodes);
  belay_bytes_deinit(&graph->buffers);
  belay_table_deinit(&graph->by_storage, NULL);
  belay_arena_deinit(&graph->arena);
  *graph = (belay_graph){0};
}
