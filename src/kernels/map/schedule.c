// Cuts a chain's elements into blocks for the CPU, and chooses how each reaches the output.
#include "kernels/map/schedule.h"

#include "kernels/prefetch.h"

enum {
  SHORT_ROW = 64,  // below this, a call per row costs more than gathering the rows
  TILE_SIDE = 64,  // of a transposition: whole cache lines on both sides
  // A block of BELAY_MAP_STREAMED_TRANSPOSE.
  STREAMED_ROWS = 128,
  STREAMED_ROW_BYTES = 1024,
};

static belay_map_tiling choose_tiling(const belay_map_schedule *schedule, const belay_view *views) {
  for (const belay_view *x = views; x < views + schedule->chain.input_count; ++x)
    if (belay_map_transposes(schedule->rows, belay_map_row_stride(x), belay_map_column_stride(x)))
      return BELAY_MAP_TRANSPOSED;
  // A copy gathers nothing, and moves all its rows in one call.
  const bool is_copy = schedule->chain.link_count == 1 && !schedule->chain.links->formula;
  const int64_t row_bytes =
      schedule->columns * belay_dtype_size(views[schedule->chain.input_count].dtype);
  const bool is_short =
      schedule->columns < SHORT_ROW || (is_copy && row_bytes < BELAY_MAP_STRIP_BYTES);
  return is_short && schedule->rows > 1 ? BELAY_MAP_SHORT_ROWS : BELAY_MAP_ONE_ROW;
}

static belay_map_route choose_route(const belay_map_schedule *schedule, const belay_view *views) {
  const belay_view *out = &views[schedule->operand_count - 1];
  const int64_t size = belay_dtype_size(out->dtype);
  if (belay_dims_product(out->dims, out->rank) * size < BELAY_UNCACHED_BYTES)
    return BELAY_MAP_DIRECT;

  const belay_map_step *first = schedule->steps;
  const bool is_copy =
      schedule->step_count == 1 && !first->loop && views[first->from[0].base].dtype == out->dtype;
  if (is_copy && first->transposes)
    return belay_min(schedule->rows, schedule->columns) >= TILE_SIDE ? BELAY_MAP_STREAMED_TRANSPOSE
                                                                     : BELAY_MAP_DIRECT;
  const bool has_long_rows = schedule->tiling == BELAY_MAP_ONE_ROW &&
                             belay_map_column_stride(out) == 1 &&
                             schedule->columns * size >= BELAY_MAP_STRIP_BYTES;
  if (!has_long_rows) return BELAY_MAP_DIRECT;
  return is_copy && first->from_strides.dense ? BELAY_MAP_STREAMED_COPY : BELAY_MAP_STREAMED_CHAIN;
}

// The registers hold `elements` each.
static void choose_block(belay_map_schedule *schedule, int64_t elements) {
  const int64_t size = belay_map_output_size_bytes(schedule);
  int64_t widest = elements;
  if (schedule->route == BELAY_MAP_STREAMED_CHAIN) {
    // Only a strip is in the registers at a time.
    schedule->strip_columns = belay_min(elements, BELAY_MAP_STRIP_BYTES / size);
    widest = BELAY_MAP_BLOCK_ELEMENTS;
  } else if (schedule->route == BELAY_MAP_STREAMED_TRANSPOSE) {
    widest = STREAMED_ROW_BYTES / size;
    elements = STREAMED_ROWS * belay_min(widest, schedule->columns);
  } else if (schedule->tiling == BELAY_MAP_TRANSPOSED) {
    widest = TILE_SIDE;
    while (widest * widest > elements) widest /= 2;
    elements = belay_min(elements, (int64_t)TILE_SIDE * TILE_SIDE);
    // Few rows leave room for more columns.
    if (schedule->rows < widest) widest *= widest / schedule->rows;
  }
  schedule->block_columns = belay_min(schedule->columns, widest);
  schedule->block_rows = schedule->tiling == BELAY_MAP_ONE_ROW
                             ? 1
                             : belay_min(schedule->rows, elements / schedule->block_columns);
}

static bool skips_a_line(const belay_view *x, int64_t stride) {
  return belay_abs(stride) >= BELAY_LINE_BYTES / belay_max(belay_dtype_size(x->dtype), 1);
}

// Of an element, where that of a dense one is 1. Memory moves in lines, of which a column of a
// matrix, or a narrow band of them, uses little.
static int64_t element_cost(const belay_map_schedule *schedule, const belay_view *views) {
  enum { LINE_COST = 16 };
  int64_t cost = 1;
  if (schedule->tiling == BELAY_MAP_TRANSPOSED) return cost;
  for (const belay_view *x = views; x < views + schedule->operand_count; ++x) {
    if (skips_a_line(x, belay_map_column_stride(x))) return LINE_COST;
    if (schedule->tiling == BELAY_MAP_SHORT_ROWS && skips_a_line(x, belay_map_row_stride(x)))
      cost = belay_ceil_div(LINE_COST, schedule->columns);
  }
  return cost;
}

static belay_status lay_out_grid(belay_map_schedule *schedule, const belay_view *views,
                                 belay_arena *arena) {
  const int rank = views->rank;
  int64_t *dims = belay_arena_allocate(arena, (size_t)rank * (size_t)(schedule->operand_count + 1),
                                       sizeof *dims);
  if (!dims) return BELAY_OUT_OF_MEMORY;
  int64_t *strides = dims + rank;
  for (int d = 0; d < rank; ++d) {
    const int64_t side = d == rank - 1   ? schedule->block_columns
                         : d == rank - 2 ? schedule->block_rows
                                         : 1;
    dims[d] = belay_ceil_div(views->dims[d], side);
    for (int k = 0; k < schedule->operand_count; ++k)
      strides[k * rank + d] = views[k].strides[d] * side * belay_dtype_size(views[k].dtype);
  }
  schedule->grid_rank = rank;
  schedule->grid_dims = dims;
  schedule->grid_strides = strides;
  schedule->block_count = belay_dims_product(dims, rank);
  return BELAY_OK;
}

belay_status belay_map_complete(belay_map_schedule *schedule, const belay_view *views,
                                belay_arena *arena) {
  schedule->operand_count = schedule->chain.input_count + 1;
  schedule->rows = views->dims[views->rank - 2];
  schedule->columns = views->dims[views->rank - 1];
  schedule->tiling = choose_tiling(schedule, views);
  int64_t block_elements;
  BELAY_TRY(belay_map_choose_steps(schedule, views, arena, &block_elements));
  schedule->route = choose_route(schedule, views);
  const int64_t cost = element_cost(schedule, views);
  choose_block(schedule, belay_min(block_elements, BELAY_MAP_BLOCK_ELEMENTS / cost));
  schedule->grain = belay_grain(schedule->block_rows * schedule->block_columns * cost);
  return lay_out_grid(schedule, views, arena);
}

// A schedule with no steps yet.
static belay_map_schedule *begin_schedule(const belay_chain *chain, belay_view *views,
                                          belay_arena *arena) {
  belay_map_schedule *schedule = belay_arena_allocate(arena, 1, sizeof *schedule);
  const belay_link *links =
      belay_arena_copy(arena, chain->links, (size_t)chain->link_count, sizeof *links);
  if (!schedule || !links || belay_map_arrange(views, chain->input_count + 1, arena) != BELAY_OK)
    return NULL;
  schedule->chain = (belay_chain){links, chain->link_count, chain->input_count};
  return schedule;
}

belay_status belay_map_describe(const belay_chain *chain, belay_view *views, belay_arena *arena,
                                const void **out_params) {
  *out_params = begin_schedule(chain, views, arena);
  return *out_params ? BELAY_OK : BELAY_OUT_OF_MEMORY;
}

belay_status belay_map_compile(const belay_chain *chain, belay_view *views, belay_arena *arena,
                               const void **out_params) {
  belay_map_schedule *schedule = begin_schedule(chain, views, arena);
  *out_params = schedule;
  return schedule ? belay_map_complete(schedule, views, arena) : BELAY_OUT_OF_MEMORY;
}
