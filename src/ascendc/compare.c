// Compare and Select.
#include "ascendc/lanes.h"
#include "ascendc/watch.h"
#include "kernels/convert.h"

enum { MAX_LANES = 128 };

static void compare_lanes(belay_core_relation relation, int64_t count, const double *a,
                          const double *b, uint8_t *out_bits) {
#define EACH(name, operator)                                                              \
  case BELAY_CORE_##name:                                                                 \
    for (int64_t i = 0; i < count; ++i) out_bits[i / 8] |= (a[i] operator b[i]) << i % 8; \
    break
  switch (relation) {
    EACH(LT, <);
    EACH(GT, >);
    EACH(EQ, ==);
    EACH(LE, <=);
    EACH(GE, >=);
    EACH(NE, !=);
  }
}

// A mark covers eight lanes' bits, so it says junk only if all eight are.
static uint8_t mark_of_eight(belay_core *core, const char *lanes, int64_t size) {
  uint8_t mark = belay_junk_read(core, lanes, size);
  for (int lane = 1; mark && lane < 8; ++lane)
    mark = belay_junk_read(core, lanes + lane * size, size);
  return mark;
}

void belay_core_compare(const belay_core_vector *vector, belay_core_relation relation) {
  belay_core *core = belay_core_begin(&vector->at, BELAY_PIPE_V);
  if (!core) return;
  const aclDataType dtype = vector->a.tensor.dtype;
  const int64_t size = belay_dtype_size(dtype);
  if (dtype == ACL_INT32 && relation != BELAY_CORE_EQ)
    belay_core_fault(core, "orders int32 values, which the chip compares only with EQ");
  belay_sweep sweep = belay_sweep_begin(core, vector, 8 * size);
  if (sweep.repeats == 0) return;
  // The mask is disregarded; only a count ends the last repeat early.
  if (!sweep.is_dense && !core->counts) {
    sweep.lane_count = sweep.repeats * sweep.lanes;
    sweep.pass_count = 1;
    sweep.passes[0].mask[0] = UINT64_MAX;
    sweep.passes[0].mask[1] = sweep.lanes > 64 ? UINT64_MAX : 0;
  }

  const belay_convert_fn widen = belay_converter(ACL_DOUBLE, dtype);
  const int sources = vector->has_scalar ? 1 : 2;
  double values[2][MAX_LANES];
  belay_layout layouts[2];
  if (vector->has_scalar) widen(sweep.lanes, values[1], 1, &vector->scalar, 0);
  char *to =
      belay_core_use(core, vector->to.tensor, "dst", belay_ceil_div(sweep.lane_count, 8), true);
  for (const belay_pass *pass = sweep.passes; pass < sweep.passes + sweep.pass_count; ++pass) {
    for (int k = 0; k < sources; ++k)
      belay_layout_open(core, &sweep, pass, k ? &vector->b : &vector->a, k ? "src1" : "src0", false,
                        &layouts[k]);
    for (int64_t repeat = pass->first; repeat < pass->first + pass->count; ++repeat) {
      const int64_t count = belay_min(sweep.lanes, sweep.lane_count - repeat * sweep.lanes);
      for (int k = 0; k < sources; ++k) {
        belay_layout_read(core, &layouts[k], repeat, core->lanes + k * CORE_REPEAT);
        widen(count, values[k], 1, core->lanes + k * CORE_REPEAT, 1);
      }
      char *bits = memset(to + repeat * sweep.lanes / 8, 0, (size_t)belay_ceil_div(count, 8));
      compare_lanes(relation, count, values[0], values[1], (uint8_t *)bits);
      for (int64_t lane = 0; core->watch && lane < count; lane += 8) {
        uint8_t mark = 0;
        for (int k = 0; k < sources && !mark; ++k)
          mark = mark_of_eight(core, core->lanes + k * CORE_REPEAT + lane * size, size);
        belay_junk_write(core, bits + lane / 8, 1, mark);
      }
    }
  }
}

typedef struct choice {
  const char *bits;
  uint64_t lane_mask;  // picks the bit for a lane
} choice;

static void select_strip(const belay_strip *strip) {
  const choice *how = strip->context;
  const int64_t size = belay_core_size(strip->vector->to.tensor);
  belay_core *core = strip->core;
  for (int64_t i = 0; i < strip->count; ++i) {
    if (strip->pass && !belay_pass_has(strip->pass, i)) continue;
    const uint64_t lane = (uint64_t)(strip->first + i) & how->lane_mask;
    const char *side = how->bits[lane / 8] >> lane % 8 & 1 ? strip->a : strip->b;
    const char *from = side ? side + i * size : (const char *)&strip->vector->scalar;
    if (core->watch) {
      uint8_t mark = belay_junk_read(core, how->bits + lane / 8, 1);
      if (!mark && side) mark = belay_junk_read(core, from, size);
      belay_junk_write(core, strip->to + i * size, size, mark);
    }
    if (size == 4)
      memmove(strip->to + 4 * i, from, 4);
    else
      memmove(strip->to + 2 * i, from, 2);
  }
}

void belay_core_select(const belay_core_vector *vector, belay_core_tensor bits, bool reuses_bits) {
  belay_core *core = belay_core_begin(&vector->at, BELAY_PIPE_V);
  if (!core) return;
  const belay_sweep sweep = belay_sweep_begin(core, vector, belay_core_bits(vector->to.tensor));
  if (sweep.pass_count == 0) return;
  int64_t lanes = sweep.lane_count >= 0 ? sweep.lane_count : sweep.repeats * sweep.lanes;
  if (reuses_bits) lanes = belay_min(lanes, sweep.lanes);
  const choice how = {belay_core_use(core, bits, "selMask", belay_ceil_div(lanes, 8), false),
                      reuses_bits ? (uint64_t)sweep.lanes - 1 : UINT64_MAX};
  belay_sweep_run(core, vector, &sweep,
                  &(belay_lanewise){select_strip, &how, .sources = vector->has_scalar ? 1 : 2});
}
