// Turns a chain into the steps that compute one block of it, and gives their results registers.
#include <string.h>

#include "base/arith.h"
#include "kernels/formulas/complex_parts.h"
#include "kernels/map/schedule.h"

enum {
  REGISTER_ELEMENTS = 1024,  // at most
  SINGLE_BYTES = 16,         // of the register for a result that is one value
  MAX_VALUES = BELAY_CHAIN_LINK(BELAY_CHAIN_MAX_LINKS),
  // Each value is gathered, rounded, and converted for each lane, at most once.
  AS_IT_IS = BELAY_LANE_COUNT,  // in place of a lane, for a loop that reads halves
  MAX_STEPS = MAX_VALUES * (AS_IT_IS + 3),
};

// Until registers are given out, places are numbered: the operands, then the result of each step.
typedef struct value {
  int place;
  aclDataType dtype;
  bool single;
  belay_map_strides strides;
} value;

typedef struct compiler {
  const belay_map_schedule *schedule;
  const belay_view *views;
  belay_map_step *steps;
  int step_count;
  value values[MAX_VALUES];  // by their numbers in the chain
  // The same as a lane's loops take them. One whose size is 0 has not been needed yet.
  value in_lane[MAX_VALUES][AS_IT_IS + 1];
} compiler;

// ---- Steps

static value operand_value(const compiler *c, int index) {
  const belay_view *view = &c->views[index];
  const int64_t columns = c->schedule->columns;
  const int64_t row = belay_map_row_stride(view);
  const int64_t column = columns > 1 ? belay_map_column_stride(view) : 1;
  const belay_map_tiling tiling = c->schedule->tiling;
  // Only a transposed block can have several rows and be narrower than its operand.
  const bool rows_abut =
      tiling == BELAY_MAP_ONE_ROW || (tiling == BELAY_MAP_SHORT_ROWS && row == columns);
  return (value){
      .place = index,
      .dtype = view->dtype,
      .single = column == 0 && (tiling == BELAY_MAP_ONE_ROW || row == 0),
      .strides = {row, column, (int32_t)belay_dtype_size(view->dtype), column == 1 && rows_abut}};
}

static value add_step(compiler *c, belay_map_step step, aclDataType dtype) {
  const value result = {c->schedule->operand_count + c->step_count,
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
  return c->schedule->tiling == BELAY_MAP_TRANSPOSED && x.strides.row == 1 &&
         belay_abs(x.strides.column) > 1;
}

static value add_conversion(compiler *c, value x, aclDataType dtype) {
  const belay_map_step step = {.convert = belay_converter(dtype, x.dtype),
                               .single = x.single,
                               .arity = 1,
                               .from = {{.base = x.place}},
                               .from_strides = x.strides,
                               .transposes = dtype == x.dtype && runs_along_rows(c, x),
                               .keeps_type = dtype == x.dtype};
  return add_step(c, step, dtype);
}

// Transposing keeps the type, so it is a step of its own.
static value converted(compiler *c, value x, aclDataType dtype) {
  if (x.dtype == dtype) return x;
  return add_conversion(c, runs_along_rows(c, x) ? add_conversion(c, x, x.dtype) : x, dtype);
}

// A chain's value as a loop of `lane` reads it: in the lane's type, and dense or else single.
static value argument_in_lane(compiler *c, int number, int lane) {
  value *x = &c->in_lane[number][lane];
  if (x->strides.size_bytes == 0) {
    *x = c->values[number];
    if (lane != AS_IT_IS) *x = converted(c, *x, belay_lane_dtype((belay_lane)lane));
    if (!x->single && !x->strides.dense) *x = add_conversion(c, *x, x->dtype);
  }
  return *x;
}

// Whether each argument has one of the `dtypes`, or where that is allowed is a single value.
static bool arguments_in(const compiler *c, const belay_link *link, uint64_t dtypes,
                         bool allows_single) {
  for (int k = 0; k < link->formula->arity; ++k) {
    const value *x = &c->values[link->arguments[k]];
    if (!belay_dtype_in(x->dtype, dtypes) && !(allows_single && x->single)) return false;
  }
  return true;
}

// A shortcut, where the formula has one that gives the same result.
static belay_lane choose_lane(const compiler *c, const belay_link *link) {
  const belay_formula *formula = link->formula;
  const uint64_t truths = BELAY_DTYPE(ACL_BOOL);
  const uint64_t narrow = BELAY_INTEGERS & ~BELAY_DTYPE(ACL_INT64);
  // Narrowing an operand to int32 keeps its low bits, but narrowing it to bool changes its value.
  if (link->dtype == ACL_BOOL && arguments_in(c, link, truths, false) &&
      belay_formula_loop_for(formula, BELAY_LANE_BOOL))
    return BELAY_LANE_BOOL;
  if (belay_dtype_in(link->dtype, narrow) && belay_formula_loop_for(formula, BELAY_LANE_I32) &&
      (formula->wraps || arguments_in(c, link, narrow | truths, false)))
    return BELAY_LANE_I32;
  return belay_lane_of(link->dtype);
}

static value add_formula(compiler *c, const belay_link *link) {
  // Two floats need only be put side by side.
  const bool pairs = link->formula == &belay_formula_from_parts && link->dtype == ACL_COMPLEX64 &&
                     arguments_in(c, link, BELAY_DTYPE(ACL_FLOAT), false);
  const belay_lane lane = pairs ? BELAY_LANE_F32 : choose_lane(c, link);
  const bool keeps_halves = belay_dtype_in(link->dtype, BELAY_HALVES) &&
                            belay_isa_current() != BELAY_ISA_SCALAR &&
                            arguments_in(c, link, BELAY_DTYPE(link->dtype), true);
  belay_map_step step = {
      .loop = pairs ? belay_pair_floats : belay_formula_loop_for(link->formula, lane),
      .single = true,
      .arity = link->formula->arity};
  for (int k = 0; k < step.arity; ++k) {
    const bool stays = keeps_halves && !c->values[link->arguments[k]].single;
    const value x = argument_in_lane(c, link->arguments[k], stays ? AS_IT_IS : (int)lane);
    step.from[k].base = x.place;
    step.uniform |= (uint32_t)x.single << k;
    step.single = step.single && x.single;
  }
  if (!keeps_halves || step.single)
    return add_step(c, step, pairs ? ACL_COMPLEX64 : belay_lane_dtype(lane));
  step.uniform |= link->dtype == ACL_BF16 ? BELAY_LOOP_BF16 : BELAY_LOOP_FLOAT16;
  return add_step(c, step, link->dtype);
}

// The step that made `result` writes the output itself if it can. Otherwise a copy follows it.
static void write_output(compiler *c, value result) {
  const value out = operand_value(c, c->schedule->operand_count - 1);
  const bool is_last = c->step_count > 0 && result.place == out.place + c->step_count;
  if (!is_last || result.single || (c->steps[c->step_count - 1].loop && !out.strides.dense))
    add_conversion(c, result, result.dtype);
  belay_map_step *last = &c->steps[c->step_count - 1];
  last->single = false;
  last->to.base = out.place;
  last->to_strides = out.strides;
  last->transposes = last->transposes && out.strides.column == 1;
}

static void add_steps(compiler *c, const belay_chain *chain) {
  memset(c->in_lane, 0, (size_t)BELAY_CHAIN_LINK(chain->link_count) * sizeof c->in_lane[0]);
  for (int k = 0; k < chain->input_count; ++k) c->values[k] = operand_value(c, k);
  for (int i = chain->link_count - 1; i >= 0; --i) {
    const belay_link *link = &chain->links[i];
    const value result = link->formula ? add_formula(c, link) : c->values[link->arguments[0]];
    c->values[BELAY_CHAIN_LINK(i)] = converted(c, result, link->dtype);
  }
  write_output(c, c->values[BELAY_CHAIN_LINK(0)]);
}

// ---- Registers, for the result of each step but the last

typedef struct registers {
  int numbers[MAX_STEPS];  // of each step's register, among those of its kind
  int block_count;         // of the kind that holds a block
  int single_count;
  int64_t element_bytes;  // the most in any block
} registers;

// A block's register is used again once its last reader has run.
static void number_registers(const compiler *c, registers *r) {
  const int first_result = c->schedule->operand_count;
  int last_reader[MAX_STEPS] = {0};
  for (int i = 0; i < c->step_count; ++i)
    for (int k = 0; k < c->steps[i].arity; ++k)
      if (c->steps[i].from[k].base >= first_result)
        last_reader[c->steps[i].from[k].base - first_result] = i;

  int busy_until[MAX_STEPS];
  r->block_count = r->single_count = 0;
  r->element_bytes = 1;
  for (int i = 0; i < c->step_count - 1; ++i) {
    if (c->steps[i].single) {
      r->numbers[i] = r->single_count++;
      continue;
    }
    int number = 0;
    while (number < r->block_count && busy_until[number] >= i) ++number;
    if (number == r->block_count) ++r->block_count;
    busy_until[number] = last_reader[i];
    r->numbers[i] = number;
    r->element_bytes = belay_max(r->element_bytes, c->steps[i].to_strides.size_bytes);
  }
}

// Lays the blocks' registers end to end, and then the single ones. Gives the most elements that a
// block may have.
static int64_t place_registers(compiler *c, const registers *r) {
  const int64_t room_bytes = BELAY_MAP_REGISTER_BYTES - (int64_t)r->single_count * SINGLE_BYTES;
  int64_t elements = r->block_count ? REGISTER_ELEMENTS : BELAY_MAP_BLOCK_ELEMENTS;
  while (r->block_count * elements * r->element_bytes > room_bytes) elements /= 2;

  const int32_t block_bytes = (int32_t)(elements * r->element_bytes);
  const int first_result = c->schedule->operand_count;
  for (int i = 0; i < c->step_count; ++i) {
    belay_map_step *step = &c->steps[i];
    for (int k = 0; k < step->arity; ++k)
      if (step->from[k].base >= first_result)
        step->from[k] = c->steps[step->from[k].base - first_result].to;
    if (i == c->step_count - 1) break;
    step->to.base = first_result;
    step->to.offset_bytes = step->single
                                ? r->block_count * block_bytes + r->numbers[i] * SINGLE_BYTES
                                : r->numbers[i] * block_bytes;
  }
  return elements;
}

belay_status belay_map_choose_steps(belay_map_schedule *schedule, const belay_view *views,
                                    belay_arena *arena, int64_t *out_block_elements) {
  compiler c;
  c.schedule = schedule;
  c.views = views;
  c.step_count = 0;
  c.steps = belay_scratch_push(MAX_STEPS * sizeof *c.steps);
  if (!c.steps) return BELAY_OUT_OF_MEMORY;
  add_steps(&c, &schedule->chain);
  registers r;
  number_registers(&c, &r);
  *out_block_elements = place_registers(&c, &r);
  schedule->step_count = c.step_count;
  schedule->steps = belay_arena_copy(arena, c.steps, (size_t)c.step_count, sizeof *c.steps);
  belay_scratch_pop(c.steps);
  return schedule->steps ? BELAY_OK : BELAY_OUT_OF_MEMORY;
}
