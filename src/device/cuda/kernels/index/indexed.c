// Gathers and scatters.
//
// Points of a scatter can meet in the table only if they differ in nothing but free dimensions,
// which the table does not follow. One thread makes all the updates of an element, in the CPU's
// order. It either goes through the free dimensions itself, or finds its points in a sorted list.
#include "kernels/index/indexed.h"

#include <stdio.h>

#include "device/cuda/kernels/check_range.h"
#include "device/cuda/kernels/describe.h"
#include "device/cuda/kernels/index/index.h"
#include "device/cuda/kernels/sort/sort.h"
#include "kernels/index/loops.h"

// ---- Checking

enum { DIM_DETAIL, NAME_DETAIL };

static belay_status explain_index(const int64_t values[BELAY_CUDA_FAULT_VALUES]) {
  const int64_t *details = values + BELAY_CUDA_FIRST_DETAIL;
  return belay_fail_index((const char *)&details[NAME_DETAIL], values[BELAY_CUDA_CULPRIT],
                          (int)details[DIM_DETAIL], values[BELAY_CUDA_LOWEST],
                          values[BELAY_CUDA_HIGHEST]);
}

static void check_indices(belay_cuda_builder *b, const belay_call *call, int32_t count) {
  const belay_indexed_params *params = call->params;
  for (int32_t k = 0; k < count; ++k) {
    belay_cuda_range range = {.lowest = params->wraps ? -params->bounds[k] : 0,
                              .highest = params->bounds[k] - 1,
                              .explain = explain_index,
                              .details = {[DIM_DETAIL] = params->indexed_dims[k]}};
    _Static_assert(sizeof params->index_name <= sizeof range.details - sizeof(int64_t),
                   "the name travels with the fault");
    memcpy(&range.details[NAME_DETAIL], params->index_name, sizeof params->index_name);
    belay_cuda_check_range(b, &call->inputs[k], &range);
  }
}

void belay_cuda_lower_check_indices(belay_cuda_builder *b, const belay_call *call) {
  check_indices(b, call, call->input_count);
}

// ---- Moving

enum { TABLE, PLAIN, FIRST_INDEX };

// The kinds of the loop's dimensions. The table follows lines and columns, and an index changes
// along lines.
typedef enum kind { LINE, FREE, COLUMN, KIND_COUNT } kind;

typedef struct transfer {
  const belay_indexed_params *params;
  const belay_view *indices;
  int32_t index_count;
  belay_view table, plain;
  int64_t following[BELAY_MAX_RANK];  // the table's strides over the loop
  const int64_t *strides[BELAY_WALK_MAX_OPERANDS];
  kind kinds[BELAY_MAX_RANK];
  int64_t counts[KIND_COUNT];
} transfer;

static void transfer_init(transfer *t, const belay_call *call, const belay_view *table,
                          const belay_view *plain) {
  const belay_indexed_params *params = call->params;
  const bool only_moves = params->combine == BELAY_COMBINE_REPLACE && table->dtype == plain->dtype;
  *t = (transfer){.params = params,
                  .indices = call->inputs,
                  .index_count = call->input_count - 1,
                  .table = only_moves ? belay_cuda_as_bits(table) : *table,
                  .plain = only_moves ? belay_cuda_as_bits(plain) : *plain,
                  .strides = {t->following, plain->strides},
                  .counts = {1, 1, 1}};
  for (int32_t k = 0; k < t->index_count; ++k) t->strides[FIRST_INDEX + k] = t->indices[k].strides;
  for (int32_t d = 0; d < plain->rank; ++d) {
    t->kinds[d] = COLUMN;
    for (int32_t k = 0; k < t->index_count; ++k)
      if (t->indices[k].strides[d] != 0) t->kinds[d] = LINE;
    if (params->table_dims[d] < 0)
      t->kinds[d] = FREE;
    else
      t->following[d] = table->strides[params->table_dims[d]];
    t->counts[t->kinds[d]] *= plain->dims[d];
  }
}

// Orders the loop by the group that `groups` gives to each kind.
static void arrange(const transfer *t, const int8_t groups[KIND_COUNT],
                    const int64_t *const *strides, int32_t operand_count, belay_runs *out_loop) {
  int8_t of_dim[BELAY_MAX_RANK];
  for (int32_t d = 0; d < t->plain.rank; ++d) of_dim[d] = groups[t->kinds[d]];
  belay_cuda_group_runs(out_loop, t->plain.dims, of_dim, t->plain.rank, strides, operand_count);
}

static int64_t picked_stride(const transfer *t, int32_t k) {
  return t->table.strides[t->params->indexed_dims[k]];
}

// The elements that a thread moves at once, along the last dimension of `loop`.
static int choose_vector(const transfer *t, const belay_runs *loop) {
  const int vector = (int)(BELAY_CUDA_ACCESS_BYTES / belay_dtype_size(t->table.dtype));
  for (int32_t k = 0; k < t->index_count; ++k)
    if (belay_runs_step(loop, FIRST_INDEX + k) != 0 || picked_stride(t, k) % vector != 0) return 1;
  return belay_cuda_runs_are_packs(loop, TABLE, &t->table, vector) &&
                 belay_cuda_runs_are_packs(loop, PLAIN, &t->plain, vector)
             ? vector
             : 1;
}

// Declares the loop, and what picked.cuh needs.
static void declare_loop(belay_cuda_builder *b, const transfer *t, const belay_runs *loop) {
  const char *names[BELAY_WALK_MAX_OPERANDS] = {"table", "plain"};
  int64_t strides[BELAY_MAX_INDICES];
  for (int32_t k = 0; k < t->index_count; ++k) {
    char number[16];
    snprintf(number, sizeof number, "%d", k);
    names[FIRST_INDEX + k] = belay_cuda_name(b, "index", number);
    belay_cuda_operand(b, names[FIRST_INDEX + k], &t->indices[k]);
    strides[k] = picked_stride(t, k);
  }
  belay_cuda_runs(b, "loop", loop, names, FIRST_INDEX + t->index_count);
  belay_cuda_integers(b, "bounds", t->params->bounds, t->index_count);
  belay_cuda_integers(b, "picked_strides", strides, t->index_count);
  belay_cuda_write(b, "#define EACH_INDEX(X)");
  for (int32_t k = 0; k < t->index_count; ++k) belay_cuda_write(b, " X(%d)", k);
  belay_cuda_write(b, "\n");
}

static void declare_data(belay_cuda_builder *b, const transfer *t, int vector) {
  const belay_formula *formula = belay_combine_formula((belay_combine)t->params->combine);
  if (formula) belay_cuda_name_formula(b, "COMBINE", formula, t->table.dtype);
  belay_cuda_operand(b, "table", &t->table);
  belay_cuda_operand(b, "plain", &t->plain);
  belay_cuda_constant(b, "VECTOR", vector);
}

// A thread takes `repeats` points of the loop, in order. They lie evenly spaced in its outermost
// dimensions, so that neighbouring threads have neighbouring points.
static void launch_points(belay_cuda_builder *b, const transfer *t, bool gathers, int64_t repeats) {
  belay_runs loop;
  arrange(t, (const int8_t[]){[LINE] = 1, [FREE] = (int8_t)(repeats == 1), [COLUMN] = 1},
          t->strides, FIRST_INDEX + t->index_count, &loop);
  const int vector = choose_vector(t, &loop);
  belay_cuda_pack_runs(&loop, vector);
  belay_cuda_begin(b, gathers ? "gather" : "scatter", "device/cuda/kernels/index/points.cuh");
  declare_loop(b, t, &loop);
  declare_data(b, t, vector);
  belay_cuda_constant(b, "GATHERS", gathers);
  belay_cuda_integer(b, "point_count", belay_cuda_runs_count(&loop));
  belay_cuda_launch_items(b, belay_cuda_runs_count(&loop) / repeats);
}

void belay_cuda_lower_gather(belay_cuda_builder *b, const belay_call *call) {
  transfer t;
  transfer_init(&t, call, &call->inputs[call->input_count - 1], &call->outputs[0]);
  check_indices(b, call, t.index_count);
  launch_points(b, &t, true, 1);
}

// The offset that the indices pick, for each line and each point of the free dimensions.
static belay_view list_offsets(belay_cuda_builder *b, const transfer *t) {
  const belay_view offsets = belay_cuda_temporary(b, ACL_INT64, t->counts, 2);
  belay_runs loop;
  arrange(t, (const int8_t[]){[LINE] = 0, [FREE] = 1, [COLUMN] = -1}, t->strides,
          FIRST_INDEX + t->index_count, &loop);
  belay_cuda_begin(b, "list_offsets", "device/cuda/kernels/index/list_offsets.cuh");
  declare_loop(b, t, &loop);
  belay_cuda_operand(b, "offsets", &offsets);
  belay_cuda_launch_items(b, offsets.numel);
  return offsets;
}

static void scatter_sorted(belay_cuda_builder *b, const transfer *t) {
  const belay_view offsets = list_offsets(b, t);
  if (!belay_cuda_check(b, BELAY_OK)) return;
  const belay_cuda_sorted sorted = belay_cuda_sort_lines(b, &offsets, t->counts[FREE], false);
  belay_runs loops[KIND_COUNT], whole;
  for (int only = 0; only < KIND_COUNT; ++only) {
    int8_t groups[KIND_COUNT] = {-1, -1, -1};
    groups[only] = 0;
    arrange(t, groups, t->strides, FIRST_INDEX, &loops[only]);
  }
  arrange(t, (const int8_t[]){[LINE] = 0, [FREE] = 1, [COLUMN] = 2}, t->strides,
          FIRST_INDEX + t->index_count, &whole);
  const int vector = choose_vector(t, &whole);
  belay_cuda_pack_runs(&loops[COLUMN], vector);
  const int64_t packs = belay_cuda_runs_count(&loops[COLUMN]);

  const char *const names[] = {"table", "plain"};
  belay_cuda_begin(b, "scatter_sorted", "device/cuda/kernels/index/scatter_sorted.cuh");
  declare_data(b, t, vector);
  belay_cuda_runs(b, "lines", &loops[LINE], names, FIRST_INDEX);
  belay_cuda_runs(b, "free", &loops[FREE], names, FIRST_INDEX);
  belay_cuda_runs(b, "columns", &loops[COLUMN], names, FIRST_INDEX);
  belay_cuda_operand(b, "offsets", &offsets);
  belay_cuda_declare_sorted(b, "sorted", &sorted);
  belay_cuda_divider(b, "places", t->counts[FREE]);
  belay_cuda_divider(b, "packs", packs);
  belay_cuda_launch_items(b, offsets.numel * packs);
}

// Whether it is all the same which of the points that meet comes last.
static bool is_fill(const transfer *t) {
  for (int32_t d = 0; d < t->plain.rank; ++d)
    if (t->kinds[d] == FREE && t->plain.dims[d] > 1 && t->plain.strides[d] != 0) return false;
  return t->params->combine == BELAY_COMBINE_REPLACE;
}

void belay_cuda_lower_scatter(belay_cuda_builder *b, const belay_call *call) {
  // Sorting costs a few launches, which a short loop or a full device does not repay.
  enum { SHORT_LOOP = 16, ENOUGH_THREADS = 1 << 18 };
  const belay_view *table = &call->outputs[0], *plain = &call->inputs[call->input_count - 1];
  transfer t;
  transfer_init(&t, call, table, plain);
  const bool computes = t.params->combine != BELAY_COMBINE_REPLACE || table->dtype != plain->dtype;
  if (computes && !belay_cuda_converts_all(b, call)) return;
  check_indices(b, call, t.index_count);
  if (is_fill(&t))
    launch_points(b, &t, false, 1);
  else if (t.counts[FREE] <= SHORT_LOOP || plain->numel / t.counts[FREE] >= ENOUGH_THREADS)
    launch_points(b, &t, false, t.counts[FREE]);
  else
    scatter_sorted(b, &t);
}
