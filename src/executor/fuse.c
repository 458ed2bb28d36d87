// Fusion, in four passes over the nodes:
//
//   1. An elementwise node whose result nobody reads is dropped.
//   2. An elementwise node is inlined into the only node that reads its result, if that is
//      elementwise too.
//   3. A kernel that can read the source of a copy does so.
//   4. A kernel that can write the destination of a copy does so.
//
// These treat different buffers as different memory. Callers' tensors that turn out to overlap are
// dealt with when addresses are bound: see aliasing.c.
#include <string.h>

#include "base/arith.h"
#include "base/overlap.h"
#include "device/program.h"
#include "executor/graph.h"
#include "executor/layout.h"

typedef struct buffer_facts {
  int32_t readers;
  int32_t writers;
  int32_t writer;       // the first
  int32_t last_access;  // during pass 4, among the nodes passed
  belay_operand *writes;
} buffer_facts;

typedef struct fuser {
  belay_graph *graph;
  buffer_facts *facts;
  belay_status status;
} fuser;

static void *allocate(fuser *f, size_t count, size_t size_bytes) {
  void *memory = belay_arena_allocate(&f->graph->arena, count, size_bytes);
  if (!memory) f->status = BELAY_OUT_OF_MEMORY;
  return memory;
}

static bool is_temporary(const fuser *f, const belay_operand *operand) {
  return operand->buffer != BELAY_BUFFER_NONE &&
         belay_graph_buffer_at(f->graph, operand->buffer)->kind == BELAY_BUFFER_IS_TEMPORARY;
}

static bool is_map(const belay_graph_node *node) { return node->kernel == &belay_kernel_map; }

static belay_operand *output_of(const belay_graph_node *node) {
  return &node->operands[node->input_count];
}

// Whether the node only moves values, with at most one change of type.
static bool is_copy(const belay_graph_node *node) {
  if (!is_map(node)) return false;
  aclDataType dtype = node->operands[0].view.dtype;
  int changes = 0;
  for (int i = node->chain.link_count - 1; i >= 0; --i) {
    if (node->chain.links[i].formula) return false;
    changes += node->chain.links[i].dtype != dtype;
    dtype = node->chain.links[i].dtype;
  }
  return changes <= 1;
}

// For comparing two operands of one buffer: the offset stands in for the address.
static belay_view located(const belay_operand *operand) {
  belay_view view = operand->view;
  view.data = (void *)(uintptr_t)operand->offset_bytes;  // NOLINT(performance-no-int-to-ptr)
  return view;
}

static bool same_elements(const belay_operand *a, const belay_operand *b) {
  const belay_view a_view = located(a);
  const belay_view b_view = located(b);
  return a->buffer == b->buffer && a->view.dtype == b->view.dtype &&
         belay_views_coincide(&a_view, &b_view);
}

// Whether one run of `node` may both read `input`, as its input `position`, and write `output`.
static bool can_share_task(const belay_graph_node *node, int32_t position,
                           const belay_operand *input, const belay_operand *output) {
  if (input->buffer != output->buffer) return true;
  if (same_elements(input, output)) return belay_may_overwrite(node->kernel, position);
  const belay_view input_view = located(input);
  const belay_view output_view = located(output);
  return !belay_views_overlap(&input_view, &output_view);
}

// Whether reading `input` can be put off until node `index`, whose input `position` it would be.
static bool can_read_at(const fuser *f, const belay_operand *input, int32_t index,
                        int32_t position) {
  if (input->next_write != index) return input->next_write > index;
  const belay_graph_node *node = belay_graph_node_at(f->graph, index);
  for (int32_t k = node->input_count; k < belay_node_operand_count(node); ++k)
    if (!can_share_task(node, position, input, &node->operands[k])) return false;
  return true;
}

// `copy` holds the elements of `original`. Finds those that `view` reaches, in `original`.
static bool translate(fuser *f, const belay_operand *view, const belay_operand *copy,
                      const belay_operand *original, belay_operand *out_operand) {
  const int64_t size = belay_dtype_size(copy->view.dtype);
  const int64_t distance = view->offset_bytes - copy->offset_bytes;
  int64_t strides[BELAY_MAX_RANK];
  int64_t offset = 0;
  if (view->view.dtype != copy->view.dtype || distance % size != 0 ||
      !belay_layout_translate(&view->view, distance / size, &copy->view, &original->view, strides,
                              &offset))
    return false;
  int64_t *kept = allocate(f, (size_t)view->view.rank, sizeof *kept);
  if (!kept) return false;
  memcpy(kept, strides, (size_t)view->view.rank * sizeof *kept);
  *out_operand = *view;
  out_operand->view.strides = kept;
  out_operand->view.dtype = original->view.dtype;
  out_operand->buffer = original->buffer;
  out_operand->offset_bytes =
      original->offset_bytes + offset * belay_dtype_size(original->view.dtype);
  out_operand->next_write = original->next_write;
  return true;
}

// Whether a kernel gives the same bits with `after` in the place of its operand `before`.
static bool accepts(const belay_graph_node *node, const belay_operand *before,
                    const belay_operand *after) {
  if (is_map(node)) return before->view.dtype == after->view.dtype;
  const belay_kernel *kernel = node->kernel;
  const belay_view *view = &after->view;
  const uint64_t bit =
      belay_operand_bit((int32_t)(before - node->operands), node->input_count, node->output_count);
  if (view->dtype != before->view.dtype &&
      !((kernel->converts & ~kernel->updates & bit) && before->view.dtype == ACL_FLOAT &&
        belay_dtype_in(view->dtype, BELAY_HALVES)))
    return false;
  if (memcmp(view->strides, before->view.strides, (size_t)view->rank * sizeof(int64_t)) == 0)
    return true;
  if (kernel->flags & BELAY_KERNEL_STRIDES_DECIDE_ROUNDING) return false;
  return (kernel->strided & bit) || belay_strides_are_dense(view->dims, view->strides, view->rank);
}

static void remove_node(fuser *f, belay_graph_node *node) {
  for (int32_t k = 0; k < node->input_count; ++k) --f->facts[node->operands[k].buffer].readers;
  node->kernel = NULL;
}

// The elementwise node that alone writes the temporary which node `index` reads as `input`.
static belay_graph_node *producer_of(const fuser *f, const belay_operand *input, int32_t index) {
  if (!is_temporary(f, input)) return NULL;
  const buffer_facts *facts = &f->facts[input->buffer];
  if (facts->writers != 1 || facts->writer >= index) return NULL;
  belay_graph_node *producer = belay_graph_node_at(f->graph, facts->writer);
  return is_map(producer) ? producer : NULL;
}

// ---- Pass 1, which also gathers the facts

static void drop_unread(fuser *f) {
  for (int32_t i = 0; i < belay_graph_buffer_count(f->graph); ++i)
    f->facts[i] = (buffer_facts){.writer = INT32_MAX, .last_access = -1};
  for (int32_t i = belay_graph_node_count(f->graph) - 1; i >= 0; --i) {
    belay_graph_node *node = belay_graph_node_at(f->graph, i);
    if (is_map(node) && is_temporary(f, output_of(node))) {
      const buffer_facts *facts = &f->facts[output_of(node)->buffer];
      if (facts->readers == 0 && facts->writers == 0) node->kernel = NULL;
    }
    for (int32_t k = 0; node->kernel && k < belay_node_operand_count(node); ++k) {
      belay_operand *operand = &node->operands[k];
      if (operand->buffer == BELAY_BUFFER_NONE) continue;
      buffer_facts *facts = &f->facts[operand->buffer];
      operand->node = i;
      operand->next_write = facts->writer;
      if (k < node->input_count) {
        ++facts->readers;
      } else {
        ++facts->writers;
        facts->writer = i;
      }
    }
  }
}

// ---- Pass 2

// A chain while it grows. An input that has been inlined leaves a hole until the end.
typedef struct growing_chain {
  belay_operand inputs[BELAY_CHAIN_MAX_INPUTS];
  uint32_t present;
  belay_link links[BELAY_CHAIN_MAX_LINKS];
  int link_count;
} growing_chain;

static void rename_value(growing_chain *chain, int from, int to) {
  for (belay_link *link = chain->links; link < chain->links + chain->link_count; ++link)
    for (int k = 0; k < belay_link_arity(link); ++k)
      if (link->arguments[k] == from) link->arguments[k] = (uint8_t)to;
}

// Appends the one link of a recorded node, whose inputs are now `inputs`. There must be room.
static void append_link(fuser *f, growing_chain *chain, belay_link link,
                        const belay_operand *inputs) {
  for (int k = 0; k < belay_link_arity(&link); ++k) {
    int at = 0;
    while (at < BELAY_CHAIN_MAX_INPUTS &&
           !((chain->present >> at) & 1 && same_elements(&chain->inputs[at], &inputs[k])))
      ++at;
    if (at < BELAY_CHAIN_MAX_INPUTS) {
      --f->facts[inputs[k].buffer].readers;
    } else {
      at = __builtin_ctz(~chain->present);
      chain->inputs[at] = inputs[k];
      chain->present |= 1U << at;
    }
    link.arguments[k] = (uint8_t)at;
  }
  chain->links[chain->link_count++] = link;
}

static bool inline_input(fuser *f, growing_chain *chain, int at, int32_t index) {
  const belay_operand *input = &chain->inputs[at];
  belay_graph_node *producer = producer_of(f, input, index);
  if (!producer || f->facts[input->buffer].readers != 1) return false;
  if (chain->link_count == BELAY_CHAIN_MAX_LINKS ||
      __builtin_popcount(chain->present) - 1 + producer->input_count > BELAY_CHAIN_MAX_INPUTS)
    return false;
  // A broadcast result would be computed again for each use of it.
  const int64_t numel = output_of(producer)->view.numel;
  if (numel > 1 && numel < input->view.numel && producer->chain.links[0].formula) return false;

  belay_operand inputs[BELAY_FORMULA_MAX_ARITY];
  for (int32_t k = 0; k < producer->input_count; ++k)
    if (!translate(f, input, output_of(producer), &producer->operands[k], &inputs[k]) ||
        !can_read_at(f, &inputs[k], index, k))
      return false;
  f->facts[input->buffer].readers = 0;
  rename_value(chain, at, BELAY_CHAIN_LINK(chain->link_count));
  chain->present &= ~(1U << at);
  append_link(f, chain, producer->chain.links[0], inputs);
  producer->kernel = NULL;
  return true;
}

// Going backwards, each producer is still the single link that was recorded.
static void grow_chain(fuser *f, int32_t index) {
  belay_graph_node *node = belay_graph_node_at(f->graph, index);
  growing_chain chain;
  chain.present = 0;
  chain.link_count = 0;
  append_link(f, &chain, node->chain.links[0], node->operands);
  for (int at = 0; at < BELAY_CHAIN_MAX_INPUTS; ++at)
    if ((chain.present >> at) & 1 && inline_input(f, &chain, at, index)) at = -1;

  belay_operand *operands =
      allocate(f, (size_t)__builtin_popcount(chain.present) + 1, sizeof *operands);
  belay_link *links = allocate(f, (size_t)chain.link_count, sizeof *links);
  if (!operands || !links) return;
  int count = 0;
  for (int at = 0; at < BELAY_CHAIN_MAX_INPUTS; ++at) {
    if (!((chain.present >> at) & 1)) continue;
    rename_value(&chain, at, count);
    operands[count++] = chain.inputs[at];
  }
  operands[count] = *output_of(node);
  memcpy(links, chain.links, (size_t)chain.link_count * sizeof *links);
  node->operands = operands;
  node->input_count = count;
  node->chain = (belay_chain){links, chain.link_count, count};
}

// ---- Pass 3

static void fold_input(fuser *f, int32_t index, int32_t position) {
  belay_operand *input = &belay_graph_node_at(f->graph, index)->operands[position];
  belay_graph_node *copy = producer_of(f, input, index);
  belay_operand source;
  if (!copy || !is_copy(copy) || !translate(f, input, output_of(copy), copy->operands, &source) ||
      !accepts(belay_graph_node_at(f->graph, index), input, &source) ||
      !can_read_at(f, &source, index, position))
    return;
  ++f->facts[source.buffer].readers;
  if (--f->facts[input->buffer].readers == 0) remove_node(f, copy);
  *input = source;
}

// ---- Pass 4

// Whether `write` can become `moved`, which lies in the copy's destination.
static bool can_redirect(const fuser *f, const belay_operand *write, const belay_operand *moved) {
  const belay_graph_node *node = belay_graph_node_at(f->graph, write->node);
  if (!accepts(node, write, moved)) return false;
  if (f->facts[moved->buffer].last_access < write->node) return true;
  for (int32_t k = 0; k < belay_node_operand_count(node); ++k) {
    const belay_operand *other = &node->operands[k];
    if (k < node->input_count ? !can_share_task(node, k, other, moved)
                              : other->buffer == moved->buffer)
      return false;
  }
  return true;
}

// Only a temporary that nothing else reads is replaced: reading results back from the caller's
// outputs would go wrong where those overlap each other.
static void fold_output(fuser *f, belay_graph_node *copy) {
  const belay_operand *source = &copy->operands[0];
  const belay_operand *destination = output_of(copy);
  buffer_facts *from = &f->facts[source->buffer];
  buffer_facts *to = &f->facts[destination->buffer];
  if (!is_temporary(f, source) || from == to || from->readers != 1 ||
      source->next_write != INT32_MAX || to->last_access > from->writer || !from->writes ||
      (from->writers > 1 && source->view.dtype != destination->view.dtype))
    return;

  belay_operand *moved = allocate(f, (size_t)from->writers, sizeof *moved);
  int32_t count = 0;
  for (belay_operand *write = from->writes; write; write = write->next_use, ++count)
    if (!moved || !translate(f, write, source, destination, &moved[count]) ||
        !can_redirect(f, write, &moved[count]))
      return;
  for (belay_operand *write = from->writes, *next = NULL; write; write = next) {
    next = write->next_use;
    *write = *moved++;
    write->next_use = to->writes;
    to->writes = write;
  }
  to->writers += from->writers - 1;
  to->writer = (int32_t)belay_min(to->writer, from->writer);
  to->last_access = destination->node;
  remove_node(f, copy);
}

static void fold_outputs(fuser *f) {
  for (int32_t i = 0; i < belay_graph_node_count(f->graph); ++i) {
    belay_graph_node *node = belay_graph_node_at(f->graph, i);
    if (is_copy(node)) fold_output(f, node);
    for (int32_t k = 0; node->kernel && k < belay_node_operand_count(node); ++k) {
      belay_operand *operand = &node->operands[k];
      if (operand->buffer == BELAY_BUFFER_NONE) continue;
      buffer_facts *facts = &f->facts[operand->buffer];
      facts->last_access = i;
      if (k < node->input_count) continue;
      operand->next_use = facts->writes;
      facts->writes = operand;
    }
  }
}

belay_status belay_graph_fuse(belay_graph *graph) {
  fuser f = {.graph = graph};
  const int32_t count = belay_graph_node_count(graph);
  f.facts = allocate(&f, (size_t)belay_graph_buffer_count(graph), sizeof *f.facts);
  if (!f.facts) return f.status;
  drop_unread(&f);
  for (int32_t i = count - 1; i >= 0 && f.status == BELAY_OK; --i)
    if (is_map(belay_graph_node_at(graph, i))) grow_chain(&f, i);
  BELAY_TRY(f.status);
  for (int32_t i = 0; i < count; ++i) {
    belay_graph_node *node = belay_graph_node_at(graph, i);
    for (int32_t k = 0; node->kernel && !is_map(node) && k < node->input_count; ++k)
      fold_input(&f, i, k);
  }
  fold_outputs(&f);

  // An update in place that was written as clone, update and assign now starts with a copy onto
  // itself.
  for (int32_t i = 0; i < count; ++i) {
    belay_graph_node *node = belay_graph_node_at(graph, i);
    if (is_copy(node) && same_elements(node->operands, output_of(node))) node->kernel = NULL;
  }
  return f.status;
}
