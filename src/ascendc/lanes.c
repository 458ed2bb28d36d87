#include "ascendc/lanes.h"

#include "ascendc/watch.h"

static uint64_t low_bits(int64_t count) {
  return count >= 64 ? UINT64_MAX : count <= 0 ? 0 : (UINT64_C(1) << count) - 1;
}

static belay_pass first_lanes(int64_t first, int64_t repeats, int64_t lanes) {
  return (belay_pass){first, repeats, {low_bits(lanes), low_bits(lanes - 64)}};
}

static void set_mask(belay_core *core, belay_core_form form, uint64_t low, uint64_t high) {
  const bool is_length = form == BELAY_FORM_FIRST && !core->counts;
  const int64_t length = low < 128 ? (int64_t)low : 128;
  core->mask[0] = is_length ? low_bits(length) : low;
  core->mask[1] = is_length ? low_bits(length - 64) : high;
}

void belay_core_set_mask(belay_core_form form, uint64_t low, uint64_t high) {
  set_mask(belay_core_current(), form, low, high);
}

void belay_core_set_counter_mode(const belay_core_line *at, bool is_on) {
  belay_core *core = belay_core_at(at);
  core->counts = is_on && !core->self.is_cube;
  core->counts_since = *at;
}

int64_t belay_repeats_of(belay_core *core, int64_t repeats) {
  if (repeats != (uint8_t)repeats)
    belay_watch_report(
        core,
        (belay_mistake){BELAY_RULE_KERNEL_STATE, .fix = "Split it, or use the form with a count."},
        "has %" PRId64 " repeats, which a chip takes for %d", repeats, (uint8_t)repeats);
  return (uint8_t)repeats;
}

belay_sweep belay_sweep_begin(belay_core *core, const belay_core_vector *vector, int64_t bits) {
  const int64_t lanes = 8 * CORE_REPEAT / belay_max(bits, 16);
  belay_sweep sweep = {lanes, .is_dense = vector->form == BELAY_FORM_COUNT};
  if (sweep.is_dense) {
    core->counts = false;
    core->mask[0] = core->mask[1] = UINT64_MAX;
  } else if (vector->form != BELAY_FORM_KEPT) {
    set_mask(core, vector->form, vector->mask[0], vector->mask[1]);
  }

  if (sweep.is_dense || core->counts) {
    const int64_t count = (uint32_t)(sweep.is_dense ? vector->mask[0] : core->mask[0]);
    const int shift = __builtin_ctzll((uint64_t)lanes);
    const int64_t whole = count >> shift;
    const int64_t rest = count & (lanes - 1);
    sweep.lane_count = count;
    sweep.repeats = whole + (rest > 0);
    if (whole > 0) sweep.passes[sweep.pass_count++] = first_lanes(0, whole, lanes);
    if (rest > 0) sweep.passes[sweep.pass_count++] = first_lanes(whole, 1, rest);
    return sweep;
  }

  belay_pass *pass = &sweep.passes[0];
  *pass = first_lanes(0, belay_repeats_of(core, vector->repeats), lanes);
  pass->mask[0] &= core->mask[0];
  pass->mask[1] &= core->mask[1];
  const int64_t enabled = __builtin_popcountll(pass->mask[0]) + __builtin_popcountll(pass->mask[1]);
  const bool is_prefix =
      pass->mask[0] == low_bits(enabled) && pass->mask[1] == low_bits(enabled - 64);
  sweep.repeats = pass->count;
  sweep.pass_count = enabled > 0 && pass->count > 0;
  sweep.lane_count =
      is_prefix && (enabled == lanes || pass->count == 1) ? enabled * pass->count : -1;
  return sweep;
}

// The lanes from `lane` on that are all enabled, or all disabled, up to the end of their word.
static int64_t run_length(const belay_pass *pass, int64_t lane) {
  const uint64_t word = pass->mask[lane >> 6] >> (lane & 63);
  const uint64_t changes = word & 1 ? ~word : word;
  return belay_min(changes ? __builtin_ctzll(changes) : 64, 64 - (lane & 63));
}

void belay_layout_open(belay_core *core, const belay_sweep *sweep, const belay_pass *pass,
                       const belay_core_operand *operand, const char *name, bool is_write,
                       belay_layout *out_layout) {
  belay_core_expect(core, operand->tensor, name, BELAY_CORE_UB, CORE_BLOCK);
  const int64_t bits = belay_core_bits(operand->tensor);
  const int64_t block_lanes = 8 * CORE_BLOCK / bits;
  const int64_t block_stride = sweep->is_dense ? 1 : operand->block_stride;
  belay_layout *layout = out_layout;
  layout->first = operand->tensor.address;
  layout->pitch_bytes =
      sweep->is_dense ? sweep->lanes * bits / 8 : CORE_BLOCK * (int64_t)operand->repeat_stride;
  int count = 0;
  for (int64_t lane = 0, length = 0; lane < sweep->lanes; lane += length) {
    length = run_length(pass, lane);
    if (!belay_pass_has(pass, lane)) continue;
    if (block_stride != 1) length = belay_min(length, block_lanes - (lane & (block_lanes - 1)));
    const int32_t packed = (int32_t)(lane * bits / 8);
    const int32_t offset = (int32_t)((packed & -CORE_BLOCK) * block_stride + packed % CORE_BLOCK);
    layout->pieces[count].offset = offset;
    layout->pieces[count].packed_offset = packed;
    layout->pieces[count++].size = (int32_t)belay_ceil_div(length * bits, 8);
  }
  layout->piece_count = count;
  for (int i = 0; i < count; ++i)
    belay_core_touch(core,
                     belay_core_offset(operand->tensor, pass->first * layout->pitch_bytes +
                                                            layout->pieces[i].offset),
                     name, (belay_rows){pass->count, layout->pitch_bytes, layout->pieces[i].size},
                     is_write);
}

void belay_layout_read(belay_core *core, const belay_layout *layout, int64_t repeat, char *packed) {
  const char *row = layout->first + repeat * layout->pitch_bytes;
  for (int i = 0; i < layout->piece_count; ++i)
    belay_junk_move(core, packed + layout->pieces[i].packed_offset, row + layout->pieces[i].offset,
                    layout->pieces[i].size);
}

void belay_layout_write(belay_core *core, const belay_layout *layout, int64_t repeat,
                        const char *packed) {
  char *row = layout->first + repeat * layout->pitch_bytes;
  for (int i = 0; i < layout->piece_count; ++i)
    belay_junk_move(core, row + layout->pieces[i].offset, packed + layout->pieces[i].packed_offset,
                    layout->pieces[i].size);
}

// ---- Lane by lane

static int64_t dense_bytes(const belay_sweep *sweep, const belay_core_operand *operand) {
  return belay_ceil_div(sweep->lane_count * belay_core_bits(operand->tensor), 8);
}

static bool is_dense(const belay_sweep *sweep, const belay_core_operand *operand) {
  if (sweep->is_dense) return true;
  return operand->block_stride == 1 &&
         (sweep->repeats == 1 || 8 * CORE_BLOCK * (int64_t)operand->repeat_stride ==
                                     sweep->lanes * belay_core_bits(operand->tensor));
}

// Whether a dense source can be read while the dense destination is written, in any order.
static bool is_independent(belay_core *core, const belay_sweep *sweep, const belay_core_operand *to,
                           const belay_core_operand *from, const char *name) {
  const int64_t lead = (int64_t)((uintptr_t)to->tensor.address - (uintptr_t)from->tensor.address);
  const bool is_alike = belay_core_bits(to->tensor) == belay_core_bits(from->tensor);
  if ((lead == 0 && is_alike) || lead >= dense_bytes(sweep, from) ||
      -lead >= dense_bytes(sweep, to))
    return true;
  if (is_alike && lead > -CORE_REPEAT)
    belay_watch_report(core,
                       (belay_mistake){BELAY_RULE_OVERLAP,
                                       .fix = "Let them coincide exactly, or use another tensor."},
                       "writes dst %" PRId64 " bytes from %s, which it is still reading", lead,
                       name);
  return false;
}

void belay_sweep_run(belay_core *core, const belay_core_vector *vector, const belay_sweep *sweep,
                     const belay_lanewise *work) {
  static const char *const names[][2] = {{"src"}, {"src0", "src1"}};
  if (sweep->pass_count == 0) return;
  const belay_core_operand *sources[] = {&vector->a, &vector->b};
  const int count = work->sources;
  belay_strip strip = {core, vector, .context = work->context};
  const char **slots[] = {&strip.a, &strip.b};

  bool is_one_strip = sweep->lane_count >= 0 && is_dense(sweep, &vector->to);
  for (int k = 0; k < count && is_one_strip; ++k)
    is_one_strip = is_dense(sweep, sources[k]) &&
                   is_independent(core, sweep, &vector->to, sources[k], names[count - 1][k]);
  if (is_one_strip) {
    for (int k = 0; k < count; ++k)
      *slots[k] = belay_core_use(core, sources[k]->tensor, names[count - 1][k],
                                 dense_bytes(sweep, sources[k]), false);
    strip.to =
        belay_core_use(core, vector->to.tensor, "dst", dense_bytes(sweep, &vector->to), true);
    strip.count = sweep->lane_count;
    work->run(&strip);
    return;
  }

  belay_layout to;
  belay_layout from[2];
  strip.to = core->lanes;
  for (const belay_pass *pass = sweep->passes; pass < sweep->passes + sweep->pass_count; ++pass) {
    for (int k = 0; k < count; ++k) {
      belay_layout_open(core, sweep, pass, sources[k], names[count - 1][k], false, &from[k]);
      *slots[k] = core->lanes + (k + 1) * CORE_REPEAT;
    }
    belay_layout_open(core, sweep, pass, &vector->to, "dst", true, &to);
    belay_junk_write(core, core->lanes, 3 * CORE_REPEAT, 0);
    strip.pass = pass;
    strip.count =
        pass->mask[1] ? 128 - __builtin_clzll(pass->mask[1]) : 64 - __builtin_clzll(pass->mask[0]);
    for (int64_t repeat = pass->first; repeat < pass->first + pass->count; ++repeat) {
      for (int k = 0; k < count; ++k) belay_layout_read(core, &from[k], repeat, (char *)*slots[k]);
      if (work->reads_destination) belay_layout_read(core, &to, repeat, strip.to);
      strip.first = repeat * sweep->lanes;
      work->run(&strip);
      belay_layout_write(core, &to, repeat, strip.to);
    }
  }
}
