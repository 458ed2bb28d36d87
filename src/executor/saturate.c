#include "executor/saturate.h"

#include "device/queue.h"
#include "kernels/runs.h"

enum { GRAIN_ELEMS = 64 << 10, BLOCK_ELEMS = 64 };

// The bits of an infinity, or 0 for a type that never saturates.
static uint32_t infinity_of(aclDataType dtype) {
  return dtype == ACL_FLOAT     ? 0x7f800000
         : dtype == ACL_FLOAT16 ? 0x7c00
         : dtype == ACL_BF16    ? 0x7f80
                                : 0;
}

// ---- The kernel

typedef struct mending {
  belay_runs runs;
  const belay_view *view;
  uint32_t infinity;
  atomic_bool has_overflowed;
} mending;

// Overflow is rare, so dense blocks are first only read, in a loop that the compiler vectorises.
#define DEFINE_MEND(name, type)                                                   \
  static void name(void *context, const int64_t *offsets, int64_t count) {        \
    mending *self = context;                                                      \
    typedef type word;                                                            \
    const word infinity = (word)self->infinity;                                   \
    const word sign = (word)(1U << (8 * sizeof(word) - 1));                       \
    const int64_t step = belay_runs_step(&self->runs, 0);                         \
    word *data = (word *)self->view->data + offsets[0];                           \
    for (int64_t begin = 0; begin < count; begin += BLOCK_ELEMS) {                \
      word suspects = step != 1 || begin + BLOCK_ELEMS > count;                   \
      if (!suspects)                                                              \
        for (int i = 0; i < BLOCK_ELEMS; ++i)                                     \
          suspects |= (data[begin + i] & infinity) == infinity;                   \
      if (!suspects) continue;                                                    \
      for (int64_t i = begin; i < belay_min(begin + BLOCK_ELEMS, count); ++i) {   \
        const word bits = data[i * step];                                         \
        if ((bits & infinity) != infinity) continue;                              \
        data[i * step] = (word)(bits & ~sign) == infinity ? (word)(bits - 1) : 0; \
        atomic_store_explicit(&self->has_overflowed, true, memory_order_relaxed); \
      }                                                                           \
    }                                                                             \
  }

DEFINE_MEND(mend_wide, uint32_t)
DEFINE_MEND(mend_narrow, uint16_t)

static belay_status mend_range(void *context, int64_t begin, int64_t end) {
  mending *self = context;
  belay_runs_visit(&self->runs, begin, end,
                   self->view->dtype == ACL_FLOAT ? mend_wide : mend_narrow, self);
  return BELAY_OK;
}

static belay_status run_saturate(const belay_call *call) {
  const belay_view *view = &call->outputs[0];
  mending self = {.view = view, .infinity = infinity_of(view->dtype)};
  belay_runs_init(&self.runs, view->dims, view->rank, &view->strides, 1);
  BELAY_TRY(belay_parallel_for(view->numel, GRAIN_ELEMS, mend_range, &self));
  bool *flag = self.has_overflowed ? belay_queue_overflow_flag() : NULL;
  if (flag) *flag = true;
  return BELAY_OK;
}

static const belay_kernel saturate_kernel = {.name = "saturate",
                                             .run = run_saturate,
                                             .strided = BELAY_ALL_OUTPUTS,
                                             .updates = BELAY_OUTPUT(0)};

// ---- Where it goes

static bool computes(const belay_graph *graph, const belay_graph_node *node) {
  if (node->kernel != &belay_kernel_map)
    return !(node->kernel->flags & (BELAY_KERNEL_MOVES | BELAY_KERNEL_MAY_TOUCH));
  if (node->chain.links[0].formula) return true;
  // A conversion, which can overflow unless it is exact. One of a scalar is a fill.
  const belay_buffer_kind source = belay_graph_buffer_at(graph, node->operands[0].buffer)->kind;
  const aclDataType from = node->operands[0].view.dtype;
  const aclDataType to = node->operands[1].view.dtype;
  return source != BELAY_BUFFER_IS_VALUE && source != BELAY_BUFFER_IS_CONSTANT && from != to &&
         !(to == ACL_FLOAT && infinity_of(from));
}

static belay_status add_mending(belay_graph *graph, const belay_operand *output) {
  belay_operand *operand = belay_arena_copy(&graph->arena, output, 1, sizeof *output);
  belay_graph_node *added = operand ? belay_bytes_extend(&graph->nodes, sizeof *added) : NULL;
  if (!added) return BELAY_OUT_OF_MEMORY;
  *added = (belay_graph_node){.kernel = &saturate_kernel, .operands = operand, .output_count = 1};
  return BELAY_OK;
}

belay_status belay_graph_saturate(belay_graph *graph) {
  // For each buffer, whether it holds computed floats.
  bool *is_computed = belay_arena_allocate(
      &graph->arena, (size_t)belay_graph_buffer_count(graph) + 1, sizeof(bool));
  if (!is_computed) return BELAY_OUT_OF_MEMORY;
  const int32_t node_count = belay_graph_node_count(graph);
  for (int32_t i = 0; i < node_count; ++i) {
    const belay_graph_node node = *belay_graph_node_at(graph, i);
    if (!node.kernel) continue;
    bool is_result = computes(graph, &node);
    for (int32_t k = 0; k < node.input_count; ++k)
      is_result = is_result || (node.operands[k].buffer != BELAY_BUFFER_NONE &&
                                is_computed[node.operands[k].buffer]);
    for (int32_t k = 0; is_result && k < node.output_count; ++k) {
      const belay_operand *output = &node.operands[node.input_count + k];
      if (output->view.numel == 0 || !belay_dtype_in(output->view.dtype, BELAY_FLOATS)) continue;
      is_computed[output->buffer] = true;
      // A move into part of a tensor, such as a cache, answers for none of the rest.
      const bool is_partial =
          node.kernel->flags & BELAY_KERNEL_MOVES && node.kernel->updates & BELAY_OUTPUT(k);
      if (infinity_of(output->view.dtype) && !is_partial &&
          belay_graph_buffer_at(graph, output->buffer)->kind == BELAY_BUFFER_IS_BOUND)
        BELAY_TRY(add_mending(graph, output));
    }
  }
  return BELAY_OK;
}
