// Reductions. A sum is a tree of neighbours, rounded to the type at each level, as on a chip.
#include <math.h>

#include "ascendc/lanes.h"
#include "ascendc/watch.h"
#include "belay/half.h"
#include "kernels/convert.h"

enum { MAX_LANES = 128 };

typedef struct reduction {
  belay_core *core;
  belay_core_formula formula;
  aclDataType dtype;
  int64_t size;
  belay_sweep sweep;
  belay_layout source;
  float values[MAX_LANES];
} reduction;

typedef struct outcome {
  float value;
  int64_t index;  // -1 if no lane was enabled
  uint8_t mark;
} outcome;

static float add(const reduction *r, float a, float b) {
  return r->dtype == ACL_FLOAT ? a + b : belay_f16_to_f32(belay_f32_to_f16(a + b));
}

// Clobbers the values.
static float sum_tree(const reduction *r, float *values, int64_t count) {
  for (; count > 1; count = (count + 1) / 2) {
    for (int64_t i = 0; i < count / 2; ++i) values[i] = add(r, values[2 * i], values[2 * i + 1]);
    if (count & 1) values[count / 2] = values[count - 1];
  }
  return values[0];
}

// The first NaN wins, and otherwise the first of equals.
static bool beats(const reduction *r, float value, outcome best) {
  if (best.index < 0) return true;
  if (isnan(best.value)) return false;
  return isnan(value) || (r->formula == BELAY_CORE_MAX ? value > best.value : value < best.value);
}

static bool begin(const belay_core_vector *vector, belay_core_formula formula, reduction *r) {
  r->core = belay_core_begin(&vector->at, BELAY_PIPE_V);
  if (!r->core) return false;
  r->formula = formula;
  r->dtype = vector->a.tensor.dtype;
  r->size = belay_dtype_size(r->dtype);
  return true;
}

static void load(reduction *r, int64_t repeat) {
  belay_layout_read(r->core, &r->source, repeat, r->core->lanes);
  belay_converter(ACL_FLOAT, r->dtype)(r->sweep.lanes, r->values, 1, r->core->lanes, 1);
}

static outcome reduce_lanes(reduction *r, const belay_pass *pass, int64_t first, int64_t count) {
  outcome best = {.index = -1};
  const char *packed = r->core->lanes;
  const bool has_junk = belay_junk_read(r->core, packed + first * r->size, count * r->size);
  for (int64_t lane = first; lane < first + count; ++lane) {
    if (!belay_pass_has(pass, lane)) {
      r->values[lane] = 0;
      continue;
    }
    if (has_junk && !best.mark)
      best.mark = belay_junk_read(r->core, packed + lane * r->size, r->size);
    if (r->formula == BELAY_CORE_ADD || beats(r, r->values[lane], best))
      best = (outcome){r->values[lane], lane, best.mark};
  }
  if (r->formula == BELAY_CORE_ADD) best.value = sum_tree(r, r->values + first, count);
  return best;
}

static int64_t result_bytes(const reduction *r, belay_core_result result) {
  return result <= BELAY_RESULT_INDEX_VALUE ? 2 * r->size
         : result == BELAY_RESULT_INDEX     ? 4
                                            : r->size;
}

static void store(const reduction *r, char *to, outcome found, belay_core_result result) {
  const uint32_t bits =
      r->dtype == ACL_FLOAT ? belay_f32_bits(found.value) : belay_f32_to_f16(found.value);
  const int shift = 8 * (int)r->size;
  const uint64_t index = (uint64_t)found.index;
  const uint64_t word = result == BELAY_RESULT_INDEX         ? index
                        : result == BELAY_RESULT_INDEX_VALUE ? index | (uint64_t)bits << shift
                                                             : bits | index << shift;
  memcpy(to, &word, (size_t)result_bytes(r, result));
  belay_junk_write(r->core, to, result_bytes(r, result), found.mark);
}

void belay_core_reduce_groups(const belay_core_vector *vector, belay_core_formula formula,
                              belay_core_group group, belay_core_result result) {
  reduction r;
  if (!begin(vector, formula, &r)) return;
  r.sweep = belay_sweep_begin(r.core, vector, 8 * r.size);
  const int64_t width = group == BELAY_GROUP_PAIR    ? 2
                        : group == BELAY_GROUP_BLOCK ? CORE_BLOCK / r.size
                                                     : r.sweep.lanes;
  const int64_t each = result_bytes(&r, result);
  const int64_t groups = r.sweep.lanes / width;
  const int64_t pitch = (int64_t)vector->to.repeat_stride * groups * each;
  const belay_core_tensor to = vector->to.tensor;
  for (const belay_pass *pass = r.sweep.passes; pass < r.sweep.passes + r.sweep.pass_count;
       ++pass) {
    belay_core_expect(r.core, to, "dst", BELAY_CORE_UB, belay_min(groups * r.size, CORE_BLOCK));
    belay_layout_open(r.core, &r.sweep, pass, &vector->a, "src", false, &r.source);
    int64_t used = r.sweep.lanes;
    while (!belay_pass_has(pass, used - 1)) --used;
    belay_core_touch(r.core, belay_core_offset(to, pass->first * pitch), "dst",
                     (belay_rows){pass->count, pitch, belay_ceil_div(used, width) * each}, true);
    for (int64_t repeat = pass->first; repeat < pass->first + pass->count; ++repeat) {
      load(&r, repeat);
      for (int64_t g = 0; g * width < used; ++g) {
        const outcome found = reduce_lanes(&r, pass, g * width, width);
        if (found.index >= 0) store(&r, to.address + repeat * pitch + g * each, found, result);
      }
    }
  }
}

// Leaves the sum of each repeat in `sums`, unless that is null.
static outcome reduce_repeats(reduction *r, const belay_core_operand *source, float *sums) {
  outcome total = {.index = -1};
  for (const belay_pass *pass = r->sweep.passes; pass < r->sweep.passes + r->sweep.pass_count;
       ++pass) {
    belay_layout_open(r->core, &r->sweep, pass, source, "src", false, &r->source);
    for (int64_t repeat = pass->first; repeat < pass->first + pass->count; ++repeat) {
      load(r, repeat);
      outcome found = reduce_lanes(r, pass, 0, r->sweep.lanes);
      found.index += repeat * r->sweep.lanes;
      if (total.mark) found.mark = total.mark;
      total.mark = found.mark;
      if (sums) sums[repeat] = found.value;
      if (r->formula == BELAY_CORE_ADD) found.value = add(r, total.value, found.value);
      if (r->formula == BELAY_CORE_ADD || beats(r, found.value, total)) total = found;
    }
  }
  return total;
}

void belay_core_reduce(const belay_core_vector *vector, belay_core_formula formula,
                       bool wants_index) {
  enum { MAX_REPEATS = 4096 };
  reduction r;
  if (!begin(vector, formula, &r)) return;
  // The library loops over more repeats than one instruction has.
  belay_core_vector once = *vector;
  once.repeats = 1;
  r.sweep = belay_sweep_begin(r.core, &once, 8 * r.size);
  const bool is_tree = !r.sweep.is_dense && !r.core->counts;
  if (is_tree) r.sweep.repeats = r.sweep.passes[0].count = vector->repeats;
  if (r.sweep.pass_count == 0 || r.sweep.repeats <= 0) return;
  if (is_tree && r.sweep.repeats > MAX_REPEATS)
    belay_core_fault(r.core, "has %" PRId64 " repeats, but at most %d", r.sweep.repeats,
                     MAX_REPEATS);

  float sums[MAX_REPEATS];
  outcome total = reduce_repeats(&r, &vector->a, is_tree ? sums : NULL);
  if (is_tree && formula == BELAY_CORE_ADD) total.value = sum_tree(&r, sums, r.sweep.repeats);
  const belay_core_tensor work = vector->b.tensor;
  if (r.sweep.repeats > 1) {
    const int64_t clobbered = belay_min(r.sweep.repeats * r.size, work.size_bytes);
    char *scratch = belay_core_use(r.core, work, "work", clobbered, true);
    memset(scratch, CORE_JUNK, (size_t)clobbered);
    belay_junk_write(r.core, scratch, clobbered, BELAY_JUNK_UNWRITTEN);
  }
  const belay_core_result result =
      wants_index && formula != BELAY_CORE_ADD ? BELAY_RESULT_VALUE_INDEX : BELAY_RESULT_VALUE;
  belay_core_expect(r.core, vector->to.tensor, "dst", BELAY_CORE_UB, r.size);
  belay_core_touch(r.core, vector->to.tensor, "dst", belay_one_row(result_bytes(&r, result)), true);
  store(&r, vector->to.tensor.address, total, result);
}

void belay_core_sum_rows(const belay_core_line *at, belay_core_tensor to, belay_core_tensor from,
                         uint32_t rows, uint32_t pitch, uint32_t columns) {
  belay_core_vector row = {*at, BELAY_FORM_COUNT, {columns}, .a = {.tensor = from}};
  reduction r;
  if (!begin(&row, BELAY_CORE_ADD, &r)) return;
  r.sweep = belay_sweep_begin(r.core, &row, 8 * r.size);
  belay_core_expect(r.core, to, "dst", BELAY_CORE_UB, r.size);
  belay_core_touch(r.core, to, "dst", belay_one_row(rows * r.size), true);
  for (int64_t i = 0; i < rows; ++i) {
    row.a.tensor = belay_core_offset(from, i * pitch * r.size);
    store(&r, to.address + i * r.size, reduce_repeats(&r, &row.a, NULL), BELAY_RESULT_VALUE);
  }
}
