// What an executor records in phase one: nodes in order, over numbered buffers.
#ifndef BELAY_EXECUTOR_GRAPH_H_
#define BELAY_EXECUTOR_GRAPH_H_

#include "base/arena.h"
#include "base/bytes.h"
#include "base/index_table.h"
#include "belay/compose.h"
#include "kernels/map/map.h"

typedef enum belay_buffer_kind {
  BELAY_BUFFER_IS_BOUND,      // a caller's tensor; `position` is its slot
  BELAY_BUFFER_IS_VALUE,      // host bytes of one launch, from `position` on
  BELAY_BUFFER_IS_CONSTANT,   // host bytes that go into the plan
  BELAY_BUFFER_IS_TEMPORARY,  // in the workspace
  BELAY_BUFFER_IS_CELL,       // the shape cell of the tensor in slot `position`
  BELAY_BUFFER_IS_ALIAS,      // `shift_bytes` into buffer `position`, once the graph is sealed
} belay_buffer_kind;

typedef struct belay_buffer {
  belay_buffer_kind kind;
  belay_storage *storage;
  const char *name;
  int64_t position;
  int64_t origin_bytes;  // where the buffer starts in its storage
  int64_t size_bytes;    // of a temporary, at least
  int64_t shift_bytes;
  int32_t earlier_twin;  // once indexed: the buffer before it with the same storage, or -1
  bool is_target;        // of an alias
  bool is_placed;        // it has become temporary `position` of the plan
} belay_buffer;

typedef struct belay_operand {
  belay_view view;  // with no data pointer
  int32_t buffer;   // BELAY_BUFFER_NONE if the operand is absent
  int64_t offset_bytes;
  int64_t storage_offset_bytes;  // the part of that which its storage added

  // For fusion.
  int32_t node;
  int32_t next_write;  // the first node after this one that writes the same buffer
  struct belay_operand *next_use;
} belay_operand;

typedef struct belay_graph_node {
  const belay_kernel *kernel;  // null once fusion has removed the node
  belay_operand *operands;     // inputs, outputs, then scratch
  int32_t input_count;
  int32_t output_count;
  int32_t scratch_count;
  const void *params;
  size_t params_size_bytes;
  belay_chain chain;  // if the kernel is belay_kernel_map; the operands are then of one shape
} belay_graph_node;

// Something that must be undone when the graph ends, or handed to its plan.
typedef struct belay_cleanup {
  void (*run)(void *object);
  void *object;
  struct belay_cleanup *next;
} belay_cleanup;

typedef struct belay_graph {
  belay_arena arena;
  belay_bytes nodes;       // of belay_graph_node
  belay_bytes buffers;     // of belay_buffer
  belay_table by_storage;  // the last of the first `indexed_count` buffers to have each storage
  int32_t indexed_count;
  belay_cleanup *cleanups;
  belay_cleanup *plan_cleanups;  // for what queued work uses
} belay_graph;

static inline int32_t belay_graph_node_count(const belay_graph *graph) {
  return (int32_t)(graph->nodes.size / sizeof(belay_graph_node));
}
static inline belay_graph_node *belay_graph_node_at(const belay_graph *graph, int32_t index) {
  return (belay_graph_node *)graph->nodes.data + index;
}
static inline int32_t belay_graph_buffer_count(const belay_graph *graph) {
  return (int32_t)(graph->buffers.size / sizeof(belay_buffer));
}
static inline belay_buffer *belay_graph_buffer_at(const belay_graph *graph, int64_t index) {
  return (belay_buffer *)graph->buffers.data + index;
}
static inline int32_t belay_node_operand_count(const belay_graph_node *node) {
  return node->input_count + node->output_count + node->scratch_count;
}

// The bit that stands for operand `index` in a kernel's sets. Scratch has none.
static inline uint64_t belay_operand_bit(int32_t index, int32_t input_count, int32_t output_count) {
  if (index < input_count) return BELAY_INPUT(index);
  return index - input_count < output_count ? BELAY_OUTPUT(index - input_count) : 0;
}

// Whether an output of `kernel` may be the very same view as its input number `index`.
static inline bool belay_may_overwrite(const belay_kernel *kernel, int32_t index) {
  return kernel->flags & BELAY_KERNEL_IN_PLACE && !(kernel->reads_late & BELAY_INPUT(index));
}

// Adds a buffer, and gives its number in `out_number`, which may be null.
belay_status belay_graph_add_buffer(belay_graph *graph, belay_buffer buffer, int32_t *out_number);

// The same for the storage of one of the executor's own tensors, which is marked with the number.
belay_status belay_graph_adopt(belay_graph *graph, belay_buffer buffer);

// Calls `run` when the graph ends. If that cannot be arranged, it calls it now and fails.
belay_status belay_graph_defer(belay_graph *graph, void (*run)(void *), void *object);

void belay_cleanups_run(belay_cleanup *cleanups);
void belay_graph_deinit(belay_graph *graph);

// Folds copies, casts and elementwise nodes into their neighbours, changing no bit of any result.
belay_status belay_graph_fuse(belay_graph *graph);

#endif  // BELAY_EXECUTOR_GRAPH_H_
