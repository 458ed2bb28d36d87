// Turns a chain and its operands' strides into a schedule.
#include "kernels/map/schedule.h"

#include <string.h>

#include "base/arith.h"
#include "kernels/map/narrow.h"

enum { LANE_WRAPPING = BELAY_LANE_COUNT, LANE_TRUTH, LANE_COUNT };

enum {
  SHORT_ROW = 64,         // below this, a call per row costs more than gathering the rows
  BLOCK_ELEMENTS = 1024,  // with registers
  DIRECT_BLOCK_ELEMENTS = 16384,
  TILE_SIDE = 64,  // of a transposition: whole cache lines on both sides
  STAGED_ROWS = 128,
  STAGED_ROW_BYTES = 1024,
  SINGLE_BYTES = 16,
  // Each value is gathered, rounded, and converted for each lane, at most once.
  MAX_STEPS = (BELAY_CHAIN_MAX_INPUTS + BELAY_CHAIN_MAX_LINKS) * (LANE_COUNT + 2),
};

belay_lane belay_lane_of(aclDataType dtype) {
  switch (belay_dtype_compute(dtype)) {
    case ACL_FLOAT: return BELAY_LANE_F32;
    case ACL_DOUBLE: return BELAY_LANE_F64;
    case ACL_INT64: return BELAY_LANE_I64;
    default: return BELAY_LANE_C128;
  }
}

static belay_formula_loop *fastest_loop(const belay_formula *formula, belay_lane lane) {
  belay_formula_loop *vector = NULL;
  if (lane == BELAY_LANE_F32) vector = formula->f32[belay_isa_current()];
  if (lane == BELAY_LANE_F64) vector = BELAY_ISA_SELECT(belay_lane_wrapping_f64)->find(formula);
  if (lane == BELAY_LANE_I64) vector = BELAY_ISA_SELECT(belay_lane_wrapping_i64)->find(formula);
  return vector ? vector : formula->loops[lane];
}

// ---- The iteration space

typedef struct axis {
  int64_t size;
  int64_t strides[BELAY_MAP_MAX_OPERANDS];
} axis;

// Innermost axis first, and at least two of them.
typedef struct space {
  axis axes[BELAY_MAX_RANK];
  int rank;
  int operand_count;
  bool tiled;       // a block has several rows
  bool transposed;  // because an input runs along the rows
} space;

// Orders the axes by the output's strides, so that it is written in sequence, and merges them.
static void order_axes(const belay_view *views, space *s) {
  const int output = s->operand_count - 1;
  for (int32_t d = views[output].rank - 1; d >= 0; --d) {
    if (views[output].dims[d] == 1) continue;
    axis added = {.size = views[output].dims[d]};
    for (int k = 0; k < s->operand_count; ++k) added.strides[k] = views[k].strides[d];
    int at = s->rank++;
    for (; at > 0 && belay_abs(s->axes[at - 1].strides[output]) > belay_abs(added.strides[output]);
         --at)
      s->axes[at] = s->axes[at - 1];
    s->axes[at] = added;
  }
  int kept = 0;
  for (int d = 0; d < s->rank; ++d) {
    bool merges = kept > 0;
    for (int k = 0; merges && k < s->operand_count; ++k)
      merges = s->axes[d].strides[k] == s->axes[kept - 1].strides[k] * s->axes[kept - 1].size;
    if (merges)
      s->axes[kept - 1].size *= s->axes[d].size;
    else
      s->axes[kept++] = s->axes[d];
  }
  for (s->rank = kept; s->rank < 2; ++s->rank) s->axes[s->rank] = (axis){.size = 1};
}

static void choose_rows(space *s) {
  enum { WORTH_TRANSPOSING = 4 };
  for (int k = 0; k < s->operand_count - 1 && !s->transposed; ++k) {
    for (int d = 1; d < s->rank && belay_abs(s->axes[0].strides[k]) > 1; ++d) {
      if (s->axes[d].strides[k] != 1 || s->axes[d].size < WORTH_TRANSPOSING) continue;
      const axis rows = s->axes[d];
      memmove(&s->axes[2], &s->axes[1], (size_t)(d - 1) * sizeof(axis));
      s->axes[1] = rows;
      s->transposed = true;
      break;
    }
  }
  s->tiled = s->transposed || (s->axes[0].size < SHORT_ROW && s->axes[1].size > 1);
}

// ---- Steps

// Places are numbered: the operands, and then the result of each step.
typedef struct value {
  int place;
  aclDataType dtype;
  bool single;
  belay_map_strides strides;
} value;

typedef struct compiler {
  const space *space;
  belay_map_step *steps;
  int step_count;
} compiler;

static value operand_value(const space *s, int index, aclDataType dtype) {
  const int64_t column = s->axes[0].size > 1 ? s->axes[0].strides[index] : 1;
  const int64_t row = s->axes[1].strides[index];
  // Only a transposed block can have several rows and be narrower than its operand.
  const bool dense = column == 1 && (!s->tiled || (!s->transposed && row == s->axes[0].size));
  return (value){index,
                 dtype,
                 column == 0 && (!s->tiled || row == 0),
                 {row, column, (int32_t)belay_dtype_size(dtype), dense}};
}

static value add_step(compiler *c, belay_map_step step, aclDataType dtype) {
  const value result = {c->space->operand_count + c->step_count,
                        dtype,
                        step.single,
                        {.column = !step.single,
                         .size_bytes = (int32_t)belay_dtype_size(dtype),
                         .dense = !step.single}};
  step.to.base = result.place;
  step.to_strides = result.strides;
  c->steps[c->step_count++] = step;
  return result;
}

static bool runs_along_rows(const compiler *c, value x) {
  return c->space->transposed && x.strides.row == 1 && belay_abs(x.strides.column) > 1;
}

static value add_conversion(compiler *c, value x, aclDataType dtype) {
  const belay_map_step step = {.convert = belay_converter(dtype, x.dtype),
                               .single = x.single,
                               .arity = 1,
                               .from = {{.base = x.place}},
                               .from_strides = x.strides,
                               .transposes = dtype == x.dtype && runs_along_rows(c, x)};
  return add_step(c, step, dtype);
}

static value converted(compiler *c, value x, aclDataType dtype) {
  if (x.dtype == dtype) return x;
  return add_conversion(c, runs_along_rows(c, x) ? add_conversion(c, x, x.dtype) : x, dtype);
}

static int choose_lane(const belay_link *link, const value *values, belay_formula_loop **out_loop) {
  const belay_formula *formula = link->formula;
  bool all_bool = link->dtype == ACL_BOOL;
  for (int k = 0; k < formula->arity; ++k) all_bool &= values[link->arguments[k]].dtype == ACL_BOOL;
  if (all_bool || link->dtype == ACL_INT32) {
    *out_loop =
        (all_bool ? BELAY_ISA_SELECT(belay_lane_truth) : BELAY_ISA_SELECT(belay_lane_wrapping_i32))
            ->find(formula);
    if (*out_loop) return all_bool ? LANE_TRUTH : LANE_WRAPPING;
  }
  const belay_lane lane = belay_lane_of(link->dtype);
  *out_loop = fastest_loop(formula, lane);
  return (int)lane;
}

static value add_formula(compiler *c, const belay_link *link, const value *values,
                         value (*in_lane)[LANE_COUNT]) {
  static const aclDataType lane_dtypes[] = {ACL_FLOAT,      ACL_DOUBLE, ACL_INT64,
                                            ACL_COMPLEX128, ACL_INT32,  ACL_BOOL};
  const belay_formula *formula = link->formula;
  belay_map_step step = {.single = true, .arity = formula->arity};
  const int lane = choose_lane(link, values, &step.loop);
  for (int k = 0; k < formula->arity; ++k) {
    value *x = &in_lane[link->arguments[k]][lane];
    if (x->strides.size_bytes == 0) {
      *x = converted(c, values[link->arguments[k]], lane_dtypes[lane]);
      if (!x->single && !x->strides.dense) *x = add_conversion(c, *x, x->dtype);
    }
    step.from[k].base = x->place;
    step.uniform |= (uint32_t)x->single << k;
    step.single = step.single && x->single;
  }
  return add_step(c, step, lane_dtypes[lane]);
}

static void add_steps(compiler *c, const belay_chain *chain, const belay_view *views) {
  value values[BELAY_CHAIN_LINK(BELAY_CHAIN_MAX_LINKS)];
  value in_lane[BELAY_CHAIN_LINK(BELAY_CHAIN_MAX_LINKS)][LANE_COUNT];
  memset(in_lane, 0, (size_t)BELAY_CHAIN_LINK(chain->link_count) * sizeof in_lane[0]);
  for (int k = 0; k < chain->input_count; ++k)
    values[k] = operand_value(c->space, k, views[k].dtype);
  value result = {0};
  for (int i = chain->link_count - 1; i >= 0; --i) {
    const belay_link *link = &chain->links[i];
    result = link->formula ? add_formula(c, link, values, in_lane) : values[link->arguments[0]];
    values[BELAY_CHAIN_LINK(i)] = result = converted(c, result, link->dtype);
  }

  // The last step writes the output itself if it can.
  const value out = operand_value(c->space, chain->input_count, result.dtype);
  const bool is_last = c->step_count > 0 && result.place == out.place + c->step_count;
  if (!is_last || result.single || (c->steps[c->step_count - 1].loop && !out.strides.dense))
    add_conversion(c, result, result.dtype);
  belay_map_step *last = &c->steps[c->step_count - 1];
  last->single = false;
  last->to.base = out.place;
  last->to_strides = out.strides;
  last->transposes = last->transposes && out.strides.column == 1;
}

// Gives each step's result a register, reusing those whose last reader has run. Returns how many
// elements a block may have.
static int64_t allocate_registers(compiler *c) {
  const int first = c->space->operand_count;
  const int results = c->step_count - 1;
  int last_reader[MAX_STEPS] = {0};
  int64_t element_bytes = 1;
  for (int i = 0; i < c->step_count; ++i) {
    const belay_map_step *step = &c->steps[i];
    for (int k = 0; k < step->arity; ++k)
      if (step->from[k].base >= first) last_reader[step->from[k].base - first] = i;
    if (i < results && !step->single)
      element_bytes = belay_max(element_bytes, step->to_strides.size_bytes);
  }

  int numbers[MAX_STEPS];
  int busy_until[MAX_STEPS];
  int register_count = 0;
  int single_count = 0;
  for (int i = 0; i < results; ++i) {
    if (c->steps[i].single) {
      numbers[i] = single_count++;
      continue;
    }
    int number = 0;
    while (number < register_count && busy_until[number] >= i) ++number;
    if (number == register_count) ++register_count;
    busy_until[number] = last_reader[i];
    numbers[i] = number;
  }

  int64_t elements = register_count ? BLOCK_ELEMENTS : DIRECT_BLOCK_ELEMENTS;
  while (register_count * elements * element_bytes + (int64_t)single_count * SINGLE_BYTES >
         BELAY_MAP_REGISTER_BYTES)
    elements /= 2;
  const int32_t register_bytes = (int32_t)(elements * element_bytes);
  for (int i = 0; i < c->step_count; ++i) {
    belay_map_step *step = &c->steps[i];
    if (i < results)
      step->to = (belay_map_place){
          first, step->single ? register_count * register_bytes + numbers[i] * SINGLE_BYTES
                              : numbers[i] * register_bytes};
    for (int k = 0; k < step->arity; ++k)
      if (step->from[k].base >= first) step->from[k] = c->steps[step->from[k].base - first].to;
  }
  return elements;
}

// ---- Blocks

static void choose_route(const space *s, const belay_view *views, belay_map_schedule *schedule) {
  const int output = s->operand_count - 1;
  const belay_map_step *last = &schedule->steps[schedule->step_count - 1];
  const int64_t size = last->to_strides.size_bytes;
  const int64_t size_bytes = belay_dims_product(views[output].dims, views[output].rank) * size;
  const bool is_copy = schedule->step_count == 1 && !last->loop &&
                       views[last->from[0].base].dtype == views[output].dtype;
  schedule->route = BELAY_MAP_DIRECT;
  if (size_bytes < BELAY_UNCACHED_BYTES) return;
  if (is_copy && last->transposes) {
    if (belay_min(s->axes[0].size, s->axes[1].size) >= TILE_SIDE)
      schedule->route = BELAY_MAP_STAGED;
  } else if (!s->tiled && s->axes[0].strides[output] == 1 &&
             s->axes[0].size * size >= BELAY_MAP_STRIP_BYTES) {
    schedule->route =
        is_copy && last->from_strides.dense ? BELAY_MAP_STREAMED_COPY : BELAY_MAP_STREAMED_CHAIN;
  }
}

static void choose_block(const space *s, int64_t elements, belay_map_schedule *schedule) {
  schedule->columns = s->axes[0].size;
  schedule->rows = s->axes[1].size;
  int64_t widest = elements;
  if (schedule->route == BELAY_MAP_STAGED) {
    widest = STAGED_ROW_BYTES / schedule->steps->to_strides.size_bytes;
    elements = STAGED_ROWS * belay_min(widest, schedule->columns);
  } else if (s->transposed) {
    widest = TILE_SIDE;
    while (widest * widest > elements) widest /= 2;
    elements = belay_min(elements, (int64_t)TILE_SIDE * TILE_SIDE);
    // Few rows leave room for more columns.
    if (schedule->rows < widest) widest *= widest / schedule->rows;
  }
  schedule->block_columns = belay_min(schedule->columns, widest);
  schedule->block_rows =
      s->tiled ? belay_min(schedule->rows, elements / schedule->block_columns) : 1;
}

static belay_status lay_out_grid(const space *s, belay_view *views, belay_arena *arena,
                                 belay_map_schedule *schedule) {
  const size_t count = (size_t)s->rank * (size_t)(s->operand_count + 1);
  int64_t *dims = belay_arena_allocate(arena, 2 * count, sizeof(int64_t));
  if (!dims) return BELAY_OUT_OF_MEMORY;
  int64_t *strides = dims + s->rank;
  int64_t *grid_dims = dims + count;
  int64_t *grid_strides = grid_dims + s->rank;
  for (int d = 0; d < s->rank; ++d) {
    const int from_end = s->rank - 1 - d;
    const axis *a = &s->axes[from_end];
    const int64_t step = from_end > 1 ? 1
                         : from_end   ? schedule->block_rows
                                      : schedule->block_columns;
    dims[d] = a->size;
    grid_dims[d] = belay_ceil_div(a->size, step);
    for (int k = 0; k < s->operand_count; ++k) {
      strides[k * s->rank + d] = a->strides[k];
      grid_strides[k * s->rank + d] = a->strides[k] * step * belay_dtype_size(views[k].dtype);
    }
  }
  for (int k = 0; k < s->operand_count; ++k) {
    views[k].rank = s->rank;
    views[k].dims = dims;
    views[k].strides = strides + (ptrdiff_t)k * s->rank;
  }
  schedule->grid_rank = s->rank;
  schedule->grid_dims = grid_dims;
  schedule->grid_strides = grid_strides;
  schedule->block_count = belay_dims_product(grid_dims, s->rank);
  schedule->grain = belay_grain(schedule->block_rows * schedule->block_columns);
  return BELAY_OK;
}

belay_status belay_map_compile(const belay_chain *chain, belay_view *views, belay_arena *arena,
                               const void **out_params) {
  space s;
  s.rank = 0;
  s.operand_count = chain->input_count + 1;
  s.transposed = false;
  order_axes(views, &s);
  choose_rows(&s);

  compiler c = {.space = &s, .steps = belay_scratch_push(MAX_STEPS * sizeof(belay_map_step))};
  if (!c.steps) return BELAY_OUT_OF_MEMORY;
  add_steps(&c, chain, views);
  int64_t block_elements = allocate_registers(&c);
  const belay_map_step *steps =
      belay_arena_copy(arena, c.steps, (size_t)c.step_count, sizeof *steps);
  belay_scratch_pop(c.steps);

  const belay_link *links =
      belay_arena_copy(arena, chain->links, (size_t)chain->link_count, sizeof *links);
  belay_map_schedule *schedule = belay_arena_allocate(arena, 1, sizeof *schedule);
  if (!steps || !links || !schedule) return BELAY_OUT_OF_MEMORY;
  schedule->chain = (belay_chain){links, chain->link_count, chain->input_count};
  schedule->steps = steps;
  schedule->step_count = c.step_count;
  schedule->operand_count = s.operand_count;
  choose_route(&s, views, schedule);
  // Strips keep a streamed chain within its registers.
  if (schedule->route == BELAY_MAP_STREAMED_CHAIN) {
    schedule->strip_columns = belay_min(
        block_elements, BELAY_MAP_STRIP_BYTES / steps[c.step_count - 1].to_strides.size_bytes);
    block_elements = DIRECT_BLOCK_ELEMENTS;
  }
  choose_block(&s, block_elements, schedule);
  BELAY_TRY(lay_out_grid(&s, views, arena, schedule));
  *out_params = schedule;
  return BELAY_OK;
}
