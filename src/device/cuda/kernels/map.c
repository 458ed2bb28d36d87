// A chain becomes one kernel: map.cuh, or map_tiled.cuh if an input runs across the output's rows.
#include "device/cuda/kernels/map.h"

#include <stdio.h>
#include <string.h>

enum {
  THREADS = 256,
  // Each thread of a large launch has this many accesses per operand in flight.
  UNROLL = 2,
  LEAST_TILED_SIDE = 16,
  WIDE_TILE_BYTES = 8,  // per element, of all tiled inputs, for tiles of 64 by 64
  MAX_TILE_BYTES = 32,  // and of 32 by 32
};

// How an operand moves along the last dimension. map_access.cuh has the same names.
typedef enum access { UNIFORM, REPEATED, PACKED, STRIDED, TILED } access;
static const char *const access_names[] = {"UNIFORM", "REPEATED", "PACKED", "STRIDED", "TILED"};

typedef struct mapping {
  const belay_chain *chain;
  int count;  // of operands; the last is the output
  belay_view views[BELAY_MAP_MAX_OPERANDS];
  access accesses[BELAY_MAP_MAX_OPERANDS];
} mapping;

// ---- The chain as source

static bool only_moves(const mapping *m) {
  const aclDataType dtype = m->views[0].dtype;
  for (int i = 0; i < m->chain->link_count; ++i)
    if (m->chain->links[i].formula || m->chain->links[i].dtype != dtype) return false;
  return m->count == 2;
}

static bool has_arithmetic(const mapping *m) {
  const belay_dtype_set known = BELAY_CONVERTIBLE & ~BELAY_COMPLEXES;
  for (int k = 0; k < m->count; ++k)
    if (!belay_dtype_in(m->views[k].dtype, known)) return false;
  for (int i = 0; i < m->chain->link_count; ++i)
    if (!belay_dtype_in(m->chain->links[i].dtype, known)) return false;
  return true;
}

static void write_link(belay_cuda_builder *b, const belay_link *link, int number) {
  belay_cuda_write(b, "  const auto v%d = convert<%s>(", number, belay_cuda_type_name(link->dtype));
  if (!link->formula) {
    belay_cuda_write(b, "v%d);\n", link->arguments[0]);
    return;
  }
  const char *lane = belay_cuda_lane_name(belay_lane_of(link->dtype));
  belay_cuda_write(b, "%s::formula_%s(", lane, link->formula->name);
  for (int k = 0; k < link->formula->arity; ++k)
    belay_cuda_write(b, "%sconvert<%s::T>(v%d)", k ? ", " : "", lane, link->arguments[k]);
  belay_cuda_write(b, "));\n");
}

// Gives `out_t compute(x0_t, ...)`, and a macro that repeats another for each input.
static void write_chain(belay_cuda_builder *b, const mapping *m) {
  const belay_chain *chain = m->chain;
  const int link_count = only_moves(m) ? 0 : chain->link_count;
  for (int i = 0; i < link_count; ++i)
    if (chain->links[i].formula)
      belay_cuda_formula(b, chain->links[i].formula, belay_lane_of(chain->links[i].dtype));
  belay_cuda_write(b, "#define EACH_INPUT(X)");
  for (int k = 0; k < chain->input_count; ++k) belay_cuda_write(b, " X(x%d)", k);
  belay_cuda_write(b, "\n__forceinline__ out_t compute(");
  for (int k = 0; k < chain->input_count; ++k) belay_cuda_write(b, "x%d_t v%d, ", k, k);
  belay_cuda_write(b, "int) {\n");
  for (int i = link_count - 1; i >= 0; --i) write_link(b, &chain->links[i], BELAY_CHAIN_LINK(i));
  belay_cuda_write(b, "  return v%d;\n}\n", link_count > 0 ? BELAY_CHAIN_LINK(0) : 0);
}

static void begin(belay_cuda_builder *b, const mapping *m, const char *name, const char *file) {
  belay_cuda_begin(b, name, file);
  belay_cuda_write(b, "#include \"device/cuda/kernels/map_access.cuh\"\n");
  for (int k = 0; k < m->count; ++k) {
    char operand[16] = "out";
    char strides[32];
    if (k < m->count - 1) (void)snprintf(operand, sizeof operand, "x%d", k);
    (void)snprintf(strides, sizeof strides, "%s_strides", operand);
    belay_cuda_operand(b, operand, &m->views[k]);
    belay_cuda_integers(b, strides, m->views[k].strides, m->views[k].rank);
    belay_cuda_write(b, "constexpr access %s_access = %s;\n", operand,
                     access_names[m->accesses[k]]);
  }
  belay_cuda_constant(b, "RANK", m->views[0].rank);
  belay_cuda_constant(b, "THREADS", THREADS);
  write_chain(b, m);
}

// ---- Layouts

static access access_of(const belay_view *view, int width) {
  bool is_uniform = true;
  for (int32_t d = 0; d < view->rank; ++d) is_uniform = is_uniform && view->strides[d] == 0;
  if (is_uniform) return UNIFORM;
  if (view->strides[view->rank - 1] == 0) return REPEATED;
  return belay_cuda_rows_are_aligned(view, width) ? PACKED : STRIDED;
}

// The grid's items are `steps` elements of the last two dimensions, and one of each other.
static int64_t add_items(belay_cuda_builder *b, const belay_view *view, int rows, int columns) {
  const int32_t rank = view->rank;
  int64_t dims[BELAY_MAX_RANK];
  memcpy(dims, view->dims, (size_t)rank * sizeof *dims);
  dims[rank - 1] = belay_ceil_div(dims[rank - 1], columns);
  if (rank > 1) dims[rank - 2] = belay_ceil_div(dims[rank - 2], rows);
  const int64_t count = belay_dims_product(dims, rank);
  belay_cuda_shape(b, "items", dims, rank);
  belay_cuda_integer(b, "item_count", count);
  belay_cuda_integer(b, "columns", view->dims[rank - 1]);
  return count;
}

static bool try_tiles(belay_cuda_builder *b, mapping *m) {
  const belay_view *out = &m->views[m->count - 1];
  const int32_t last = out->rank - 1;
  if (last < 1 || belay_min(out->dims[last], out->dims[last - 1]) < LEAST_TILED_SIDE) return false;
  int64_t tile_bytes = 0;
  for (int k = 0; k < m->count; ++k) {
    const belay_view *view = &m->views[k];
    const int64_t size_bytes = belay_dtype_size(view->dtype);
    const bool is_tiled = view != out && view->strides[last - 1] == 1 &&
                          belay_abs(view->strides[last]) > 1 &&
                          tile_bytes + size_bytes <= MAX_TILE_BYTES;
    m->accesses[k] = is_tiled ? TILED : access_of(view, 1) == UNIFORM ? UNIFORM : STRIDED;
    if (is_tiled) tile_bytes += size_bytes;
  }
  if (tile_bytes == 0) return false;
  const int side = tile_bytes <= WIDE_TILE_BYTES ? 64 : 32;
  begin(b, m, "map_tiled", "device/cuda/kernels/map_tiled.cuh");
  belay_cuda_constant(b, "SIDE", side);
  belay_cuda_integer(b, "rows", out->dims[last - 1]);
  const int64_t count = add_items(b, out, side, side);
  belay_cuda_launch(b, (belay_cuda_grid){{belay_min(count, INT32_MAX)}, THREADS, 0});
  return true;
}

// The widest operand gets 16-byte accesses. With a strided output, a warp's single elements
// coalesce better than its packs would.
static void launch_rows(belay_cuda_builder *b, mapping *m) {
  const belay_view *out = &m->views[m->count - 1];
  int64_t widest_bytes = 1;
  for (int k = 0; k < m->count; ++k)
    if (access_of(&m->views[k], 1) == PACKED)
      widest_bytes = belay_max(widest_bytes, belay_dtype_size(m->views[k].dtype));
  int width = (int)(16 / widest_bytes);
  if (access_of(out, width) != PACKED) width = 1;
  for (int k = 0; k < m->count; ++k) {
    m->accesses[k] = access_of(&m->views[k], width);
    if (width == 1 && m->accesses[k] != UNIFORM) m->accesses[k] = STRIDED;
  }
  begin(b, m, "map", "device/cuda/kernels/map.cuh");
  belay_cuda_constant(b, "WIDTH", width);
  const int unroll = width == 1 ? 2 * UNROLL : width <= 4 ? UNROLL : 1;
  belay_cuda_constant(b, "UNROLL", unroll);
  const int64_t count = add_items(b, out, 1, width);
  belay_cuda_launch(b, belay_cuda_grid_for(belay_ceil_div(count, unroll), THREADS));
}

// The views have been through belay_map_arrange, which pads them to two dimensions.
static void launch(belay_cuda_builder *b, mapping *m) {
  if (!only_moves(m) && !has_arithmetic(m)) belay_cuda_decline(b);
  for (belay_view *view = m->views; view < m->views + m->count; ++view) {
    if (view->dims[0] > 1) break;
    ++view->dims;
    ++view->strides;
    --view->rank;
  }
  if (belay_cuda_check(b, BELAY_OK) && !try_tiles(b, m)) launch_rows(b, m);
}

void belay_cuda_lower_map(belay_cuda_builder *b, const belay_call *call) {
  mapping m = {call->params, .count = call->input_count + 1};
  memcpy(m.views, call->inputs, (size_t)call->input_count * sizeof *m.views);
  m.views[call->input_count] = call->outputs[0];
  launch(b, &m);
}

void belay_cuda_map(belay_cuda_builder *b, const belay_chain *chain, const belay_view *views) {
  mapping m = {chain, .count = chain->input_count + 1};
  memcpy(m.views, views, (size_t)m.count * sizeof *views);
  if (views[0].numel == 0 || !belay_cuda_check(b, BELAY_OK)) return;
  belay_arena arena = {0};
  if (belay_cuda_check(b, belay_map_arrange(m.views, m.count, &arena))) launch(b, &m);
  belay_arena_deinit(&arena);
}

void belay_cuda_assign(belay_cuda_builder *b, const belay_view *to, const belay_view *from) {
  const belay_link link = {.dtype = to->dtype};
  belay_cuda_map(b, &(belay_chain){&link, 1, 1}, (belay_view[]){*from, *to});
}
