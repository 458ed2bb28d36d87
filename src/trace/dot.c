#include "trace/dot.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/arith.h"
#include "trace/names.h"

// Graphviz takes minutes over much more than this.
enum { MAX_TASKS = 128, MAX_OPERANDS = 64, MAX_MAPPED_TEMPORARIES = 64 };

#define SMALL "<font point-size=\"9\">"

static const char *const temporary_colours[] = {"#fde2a7", "#f9c9d4", "#d9ccf2",
                                                "#c5ebe0", "#fbd0b0", "#e3efb0"};

typedef struct drawing {
  FILE *out;
  const belay_plan *plan;
  int32_t task_count;  // that are drawn
} drawing;

BELAY_PRINTF(2, 3) static void put(const drawing *d, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)vfprintf(d->out, format, arguments);
  va_end(arguments);
}

// Into an HTML label, where Graphviz still expands escapes such as \N.
static void put_name(const drawing *d, const char *name) {
  const belay_text printable = belay_name_printable(*name ? name : "?");
  for (const char *next = printable.text; *next; ++next) {
    if (*next == '\\')
      put(d, "\\\\");
    else if (*next == '<' || *next == '>' || *next == '&' || *next == '"' || *next == ']')
      put(d, "&#%d;", *next);
    else
      put(d, "%c", *next);
  }
}

static const char *plural(int64_t count) { return count == 1 ? "" : "s"; }

static const char *colour_of(int32_t temporary) {
  return temporary_colours[(size_t)temporary % BELAY_COUNT_OF(temporary_colours)];
}

static void put_layout(const drawing *d, const belay_view *view) {
  put(d, "%s %s", belay_dtype_name(view->dtype), belay_dims_text(view->dims, view->rank).text);
  if (!belay_strides_are_dense(view->dims, view->strides, view->rank))
    put(d, "<br/>strides %s", belay_dims_text(view->strides, view->rank).text);
}

// Null unless the task is elementwise.
static const belay_chain *chain_of(const belay_task *task) {
  const bool has_one = task->kernel == &belay_kernel_map || task->kernel == &belay_kernel_copy;
  return has_one ? task->params : NULL;
}

// ---- Memory

static bool writes_buffer(const belay_task *task, int32_t buffer) {
  for (int32_t k = task->input_count; k < belay_task_operand_count(task); ++k)
    if (task->places[k].buffer == buffer) return true;
  return false;
}

static void declare_bound(const drawing *d, const char *id, int32_t buffer, bool is_written) {
  const belay_program *program = &d->plan->program;
  const belay_program_argument *argument = program->arguments;
  const belay_program_argument *end = argument + program->argument_count;
  while (argument < end && argument->buffer != buffer) ++argument;
  put(d, "  %s [fillcolor=\"%s\", label=<", id, is_written ? "#cdeccb" : "#e8e8e8");
  put_name(d,
           argument < end ? belay_name_of_argument(argument).text : program->buffer_names[buffer]);
  if (argument < end) {
    put(d, "<br/>" SMALL);
    put_layout(d, &argument->view);
    put(d, "</font>");
  }
  put(d, ">];\n");
}

// Declares the node for the memory of an operand, which may be done again, and gives its id. An
// argument has one node as the caller gave it, and another once a task has written it.
static belay_text declare_memory(const drawing *d, int32_t index, int32_t operand) {
  const belay_task *tasks = d->plan->program.tasks;
  const belay_place place = tasks[index].places[operand];
  belay_text id;
  if (place.buffer == BELAY_BUFFER_WORKSPACE) {
    const belay_lifetime *lifetime = &d->plan->temporaries[place.temporary];
    (void)snprintf(id.text, sizeof id.text, "t%d", place.temporary);
    put(d,
        "  %s [fillcolor=\"%s\", label=<%s<br/>" SMALL "%" PRId64 " bytes at %" PRId64
        "</font>>];\n",
        id.text, colour_of(place.temporary), id.text, lifetime->size_bytes, lifetime->offset_bytes);
  } else if (place.buffer < BELAY_BUFFER_FIRST_BOUND) {
    (void)snprintf(id.text, sizeof id.text, "host%d_%d", index, operand);
    put(d, "  %s [shape=plain, style=\"\", label=<" SMALL "%s</font>>];\n", id.text,
        place.buffer == BELAY_BUFFER_VALUES ? "host value" : "constant");
  } else {
    bool is_written = operand >= tasks[index].input_count;
    for (int32_t t = 0; t < index && !is_written; ++t)
      is_written = writes_buffer(&tasks[t], place.buffer);
    (void)snprintf(id.text, sizeof id.text, "%s%d", is_written ? "out" : "in", place.buffer);
    declare_bound(d, id.text, place.buffer, is_written);
  }
  return id;
}

// ---- Tasks. Node `task3_1` is link 1 of task 3. Link 0 gives the result.

static void draw_operand(const drawing *d, int32_t index, int32_t operand, int link) {
  const belay_task *task = &d->plan->program.tasks[index];
  const belay_place place = task->places[operand];
  if (place.buffer == BELAY_BUFFER_NONE) return;
  const belay_text memory = declare_memory(d, index, operand);
  if (operand < task->input_count)
    put(d, "  %s -> task%d_%d [", memory.text, index, link);
  else
    put(d, "  task%d_%d -> %s [", index, link, memory.text);
  if (operand >= task->input_count + task->output_count) put(d, "style=dashed, ");
  // The dimensions of a chain's operands have been merged, and would only puzzle.
  if (place.buffer == BELAY_BUFFER_WORKSPACE && !chain_of(task)) {
    put(d, "label=< ");
    put_layout(d, &task->views[operand]);
    put(d, ">");
  }
  put(d, "];\n");
}

static void draw_chain(const drawing *d, int32_t index, const belay_chain *chain) {
  put(d, "  subgraph cluster%d {\n    label=\"task %d", index, index);
  if (chain->link_count > 1) put(d, ": %d nodes fused", chain->link_count);
  put(d, "\"; labeljust=l; fontsize=9; style=\"rounded,filled\"; fillcolor=\"#eef4fc\"; ");
  put(d, "color=\"#7d9fcf\";\n");
  const belay_view *views = d->plan->program.tasks[index].views;
  for (int i = chain->link_count - 1; i >= 0; --i) {
    const belay_link *link = &chain->links[i];
    const int from = link->arguments[0];
    const aclDataType source = from < BELAY_CHAIN_LINK(0)
                                   ? views[from].dtype
                                   : chain->links[from - BELAY_CHAIN_LINK(0)].dtype;
    put(d, "    task%d_%d [style=filled, label=<", index, i);
    put_name(d, link->formula ? link->formula->name : source == link->dtype ? "copy" : "cast");
    put(d, " " SMALL " %s</font>>];\n", belay_dtype_name(link->dtype));
  }
  put(d, "  }\n");
  for (int i = chain->link_count - 1; i >= 0; --i) {
    for (int k = 0; k < belay_link_arity(&chain->links[i]); ++k) {
      const int from = chain->links[i].arguments[k];
      if (from < BELAY_CHAIN_LINK(0))
        draw_operand(d, index, from, i);
      else
        put(d, "  task%d_%d -> task%d_%d;\n", index, from - BELAY_CHAIN_LINK(0), index, i);
    }
  }
  draw_operand(d, index, chain->input_count, 0);
}

static void draw_task(const drawing *d, int32_t index) {
  const belay_task *task = &d->plan->program.tasks[index];
  const int32_t count = belay_task_operand_count(task);
  put(d, "  task%d_0 [style=filled, label=<" SMALL "task %d</font><br/>", index, index);
  put_name(d, task->name);
  if (count > MAX_OPERANDS)
    put(d, "<br/>" SMALL "%d operands are not drawn</font>", count - MAX_OPERANDS);
  put(d, ">];\n");
  for (int32_t k = 0; k < count; ++k)
    if (k < MAX_OPERANDS / 2 || k >= count - MAX_OPERANDS / 2) draw_operand(d, index, k, 0);
}

// ---- The workspace: a row for each range of bytes, and a column for each task.

static int compare_offsets(const void *a, const void *b) {
  return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

// The temporary that holds the byte at `offset` during `task`, or -1.
static int32_t occupant(const drawing *d, int32_t count, int64_t offset, int32_t task) {
  for (int32_t i = 0; i < count; ++i) {
    const belay_lifetime *each = &d->plan->temporaries[i];
    if (task >= each->first_task && task <= each->last_task && offset >= each->offset_bytes &&
        offset < each->offset_bytes + each->size_bytes)
      return i;
  }
  return -1;
}

static void draw_range(const drawing *d, int32_t count, int64_t begin, int64_t end) {
  bool is_used = false;
  for (int32_t task = 0; task < d->task_count; ++task)
    is_used = is_used || occupant(d, count, begin, task) >= 0;
  if (!is_used) return;
  put(d, "    <tr><td align=\"right\">%" PRId64 " to %" PRId64 "</td>", begin, end);
  for (int32_t task = 0, span = 1; task < d->task_count; task += span) {
    const int32_t temporary = occupant(d, count, begin, task);
    span = 1;
    while (task + span < d->task_count && occupant(d, count, begin, task + span) == temporary)
      ++span;
    if (temporary < 0)
      put(d, "<td colspan=\"%d\"></td>", span);
    else
      put(d, "<td colspan=\"%d\" bgcolor=\"%s\">t%d</td>", span, colour_of(temporary), temporary);
  }
  put(d, "</tr>\n");
}

static void draw_workspace(const drawing *d) {
  const int32_t count = (int32_t)belay_min(d->plan->temporary_count, MAX_MAPPED_TEMPORARIES);
  if (count == 0) return;
  int64_t edges[2 * MAX_MAPPED_TEMPORARIES];
  for (int32_t i = 0; i < count; ++i) {
    edges[i] = d->plan->temporaries[i].offset_bytes;
    edges[count + i] = edges[i] + d->plan->temporaries[i].size_bytes;
  }
  qsort(edges, 2 * (size_t)count, sizeof *edges, compare_offsets);
  put(d, "  workspace [shape=plain, style=\"\", fontsize=9, label=<\n    <table border=\"0\" ");
  put(d, "cellborder=\"1\" cellspacing=\"0\" color=\"#999999\">\n    <tr><td>workspace bytes");
  if (count < d->plan->temporary_count) put(d, ", for t0 to t%d", count - 1);
  put(d, "</td>");
  for (int32_t task = 0; task < d->task_count; ++task) put(d, "<td>task %d</td>", task);
  put(d, "</tr>\n");
  for (int32_t i = 1; i < 2 * count; ++i)
    if (edges[i - 1] < edges[i]) draw_range(d, count, edges[i - 1], edges[i]);
  put(d, "    </table>>];\n  { rank=sink; workspace; }\n");
}

static void draw_title(const drawing *d) {
  const belay_program *program = &d->plan->program;
  const int32_t recorded = d->plan->recorded_node_count;
  int32_t folded = recorded;
  for (const belay_task *task = program->tasks; task < program->tasks + program->task_count; ++task)
    folded -= chain_of(task) ? chain_of(task)->link_count : 1;
  put(d, "  label=<<b>");
  put_name(d, program->name);
  put(d, "</b><br/>%d node%s in %d task%s, %" PRId64 " bytes of workspace", recorded,
      plural(recorded), program->task_count, plural(program->task_count),
      program->workspace_size_bytes);
  if (folded > 0)
    put(d, "<br/>%d node%s folded into loads and stores, or dropped", folded, plural(folded));
  if (d->task_count < program->task_count)
    put(d, "<br/>only the first %d tasks are drawn", d->task_count);
  put(d, ">;\n");
}

void belay_dot_write(FILE *out, const belay_plan *plan) {
  const drawing d = {out, plan, (int32_t)belay_min(plan->program.task_count, MAX_TASKS)};
  put(&d, "digraph plan {\n  labelloc=t; fontname=Helvetica; fontsize=12; ranksep=0.25;\n");
  draw_title(&d);
  put(&d,
      "  node [shape=box, style=\"rounded,filled\", fillcolor=\"#cfe0f7\", color=\"#666666\", ");
  put(&d, "fontname=Helvetica, fontsize=11, height=0.25];\n");
  put(&d, "  edge [color=\"#666666\", arrowsize=0.6, fontname=Helvetica, fontsize=9];\n");
  for (int32_t i = 0; i < d.task_count; ++i) {
    const belay_chain *chain = chain_of(&plan->program.tasks[i]);
    chain ? draw_chain(&d, i, chain) : draw_task(&d, i);
  }
  draw_workspace(&d);
  put(&d, "}\n");
}
