// Copies between global and local memory, and within a core.
#include "ascendc/lanes.h"
#include "ascendc/watch.h"

enum { MAX_BURSTS = 4095, MAX_BURST_BYTES = (1 << 21) - 1 };

void belay_core_set_atomic(const belay_core_line *at, belay_core_atomic atomic, aclDataType dtype) {
  belay_core *core = belay_core_at(at);
  core->atomic = atomic;
  core->atomic_since = *at;
  if (dtype != ACL_DT_UNDEFINED) core->atomic_dtype = dtype;
}

void belay_core_store(belay_core_atomic atomic, aclDataType dtype, char *to, const char *from,
                      int64_t size_bytes) {
  static const belay_core_formula formulas[] = {[BELAY_ATOMIC_ADD] = BELAY_CORE_ADD,
                                                [BELAY_ATOMIC_MAX] = BELAY_CORE_MAX,
                                                [BELAY_ATOMIC_MIN] = BELAY_CORE_MIN};
  if (atomic == BELAY_ATOMIC_NONE)
    memcpy(to, from, (size_t)size_bytes);
  else
    belay_formula_apply(formulas[atomic], dtype, size_bytes / belay_dtype_size(dtype), to, to, from,
                        0);
}

// Null if the copy is for the other kind of core.
static belay_core *begin_copy(const belay_core_line *at, belay_core_tensor to,
                              belay_core_tensor from) {
  belay_core *core = belay_core_at(at);
  const bool loads = from.memory == BELAY_CORE_GM;
  const belay_core_tensor local = loads ? to : from;
  if (local.memory == BELAY_CORE_GM)
    belay_core_expect(core, local, "LocalTensor", BELAY_CORE_UB, 1);
  if (core->self.is_cube == (local.memory == BELAY_CORE_UB)) return NULL;
  if (to.memory == BELAY_CORE_GM && core->atomic != BELAY_ATOMIC_NONE) belay_core_take_turn();
  if (from.memory != BELAY_CORE_GM) belay_core_expect(core, from, "src", from.memory, CORE_BLOCK);
  if (to.memory != BELAY_CORE_GM) belay_core_expect(core, to, "dst", to.memory, CORE_BLOCK);
  belay_core_pipe pipe = loads ? BELAY_PIPE_MTE2 : BELAY_PIPE_MTE3;
  if (from.memory == BELAY_CORE_UB && to.memory == BELAY_CORE_UB) pipe = BELAY_PIPE_V;
  if (from.memory == BELAY_CORE_L1 && to.memory != BELAY_CORE_GM) pipe = BELAY_PIPE_MTE1;
  belay_core_issue(core, pipe);
  return core;
}

static void move_rows(belay_core *core, belay_core_tensor to, int64_t to_pitch,
                      belay_core_tensor from, belay_rows rows) {
  for (int64_t row = 0; row < rows.count && rows.size_bytes > 0; ++row) {
    char *destination = to.address + row * to_pitch;
    const char *source = from.address + row * rows.pitch_bytes;
    if (to.memory == BELAY_CORE_GM) {
      belay_junk_check_store(core, destination, source, rows.size_bytes);
      belay_core_store(core->atomic, core->atomic_dtype, destination, source, rows.size_bytes);
    } else if (from.memory == BELAY_CORE_GM) {
      memcpy(destination, source, (size_t)rows.size_bytes);
      belay_junk_write(core, destination, rows.size_bytes, 0);
    } else {
      belay_junk_move(core, destination, source, rows.size_bytes);
    }
  }
}

static void copy_rows(belay_core *core, belay_core_tensor to, int64_t to_pitch,
                      belay_core_tensor from, belay_rows rows) {
  belay_core_touch(core, from, "src", rows, false);
  belay_core_touch(core, to, "dst", (belay_rows){rows.count, to_pitch, rows.size_bytes}, true);
  move_rows(core, to, to_pitch, from, rows);
}

void belay_core_copy_count(const belay_core_line *at, belay_core_tensor to, belay_core_tensor from,
                           uint32_t count) {
  belay_core *core = count > 0 ? begin_copy(at, to, from) : NULL;
  if (!core) return;
  int64_t wanted = count * belay_core_bits(from) / 8;
  // Half bytes are counted as whole ones when a chip rounds.
  if (from.dtype == ACL_INT4) wanted = belay_round_up(wanted, CORE_BLOCK);
  const int64_t size_bytes = wanted & -CORE_BLOCK;
  if (size_bytes != wanted)
    belay_watch_report(core,
                       (belay_mistake){BELAY_RULE_KERNEL_COPY,
                                       .fix = "DataCopy moves whole blocks of 32 bytes: use "
                                              "DataCopyPad for any other size."},
                       "moves only %" PRId64 " of the %" PRId64 " bytes in its count of %u",
                       size_bytes, wanted, count);
  copy_rows(core, to, size_bytes, from, belay_one_row(size_bytes));
}

// A chip keeps only the low bits of each field.
static uint32_t field(belay_core *core, const char *name, uint32_t value, uint32_t most) {
  if (value > most)
    belay_watch_report(core, (belay_mistake){BELAY_RULE_KERNEL_COPY, .fix = "Split the copy."},
                       "has a %s of %u, which a chip takes for %u", name, value, value & most);
  return value & most;
}

// Here a burst counts 64 bytes of the source, and halves widen.
static void load_bias(belay_core *core, belay_core_tensor to, belay_core_tensor from,
                      belay_core_bursts bursts) {
  const int64_t size_bytes = 2 * CORE_BLOCK * (int64_t)bursts.length;
  const int64_t count = size_bytes / belay_core_size(from);
  const belay_rows source = {bursts.count, size_bytes + CORE_BLOCK * bursts.source_gap, size_bytes};
  const belay_rows target = {bursts.count, 4 * count + 2 * CORE_BLOCK * bursts.destination_gap,
                             4 * count};
  belay_core_touch(core, from, "src", source, false);
  belay_core_touch(core, to, "dst", target, true);
  for (int64_t row = 0; row < bursts.count; ++row)
    (void)belay_convert(from.address + row * source.pitch_bytes, from.dtype, count, to.dtype,
                        to.address + row * target.pitch_bytes);
}

void belay_core_copy(const belay_core_line *at, belay_core_tensor to, belay_core_tensor from,
                     belay_core_bursts bursts) {
  belay_core *core = bursts.count > 0 && bursts.length > 0 ? begin_copy(at, to, from) : NULL;
  if (!core) return;
  if (to.memory == BELAY_CORE_BIAS) {
    load_bias(core, to, from, bursts);
    return;
  }
  if (to.dtype != from.dtype) belay_core_fault(core, "can convert only a bias on its way to C2");
  const int64_t size_bytes = CORE_BLOCK * (int64_t)bursts.length;
  copy_rows(core, to, size_bytes + CORE_BLOCK * bursts.destination_gap, from,
            (belay_rows){field(core, "blockCount", bursts.count, MAX_BURSTS),
                         size_bytes + CORE_BLOCK * bursts.source_gap, size_bytes});
}

static void fill_padding(belay_core *core, char *to, int64_t size_bytes, int64_t element_bytes,
                         belay_core_padding padding) {
  if (!padding.is_set) {
    belay_junk_pad(core, to, size_bytes);
    if (padding.left + padding.right > 0) return;
  } else {
    belay_junk_write(core, to, size_bytes, 0);
  }
  belay_fill_elements(to, size_bytes / element_bytes, element_bytes, padding.bits);
}

static void load_padded(belay_core *core, belay_core_tensor to, uint32_t gap,
                        belay_core_tensor from, belay_rows rows, belay_core_padding padding) {
  const int64_t size = belay_core_size(to);
  const int64_t left = padding.left * size;
  if (left > CORE_BLOCK || padding.right * size > CORE_BLOCK)
    belay_core_fault(core, "pads by %d and %d elements, but each side takes at most 32 bytes",
                     padding.left, padding.right);
  const int64_t end = left + rows.size_bytes;
  const int64_t whole = belay_round_up(end + padding.right * size, CORE_BLOCK);
  const int64_t pitch = whole + CORE_BLOCK * (int64_t)gap;
  belay_core_touch(core, from, "src", rows, false);
  belay_core_touch(core, to, "dst", (belay_rows){rows.count, pitch, whole}, true);
  move_rows(core, belay_core_offset(to, left), pitch, from, rows);
  for (int64_t row = 0; row < rows.count && whole > rows.size_bytes; ++row) {
    // Such a block repeats its first element: clients take its maximum, or its distinct values.
    if (padding.left + padding.right == 0)
      memcpy(&padding.bits, to.address + row * pitch, (size_t)size);
    fill_padding(core, to.address + row * pitch, left, size, padding);
    fill_padding(core, to.address + row * pitch + end, whole - end, size, padding);
  }
}

void belay_core_copy_pad(const belay_core_line *at, belay_core_tensor to, belay_core_tensor from,
                         belay_core_bursts bursts, belay_core_padding padding) {
  belay_core *core = bursts.count > 0 && bursts.length > 0 ? begin_copy(at, to, from) : NULL;
  if (!core) return;
  const int64_t count = field(core, "blockCount", bursts.count, MAX_BURSTS);
  const int64_t length = field(core, "blockLen", bursts.length, MAX_BURST_BYTES);
  if (length == 0) return;
  if (from.memory == BELAY_CORE_GM) {
    load_padded(core, to, bursts.destination_gap, from,
                (belay_rows){count, length + bursts.source_gap, length}, padding);
    return;
  }
  const int64_t pitch =
      belay_round_up(length, CORE_BLOCK) + CORE_BLOCK * (int64_t)bursts.source_gap;
  copy_rows(core, to, length + bursts.destination_gap, from, (belay_rows){count, pitch, length});
}

// On a chip this goes through UB, and waits for each step.
void belay_core_fill_global(const belay_core_line *at, belay_core_tensor to, uint64_t count,
                            uint64_t bits) {
  belay_core *core = belay_core_at(at);
  if (core->self.is_cube) return;
  const int64_t size = belay_core_size(to);
  const int64_t elements = (int64_t)(count < UINT64_C(1) << 56 ? count : UINT64_C(1) << 56);
  belay_core_barrier(BELAY_PIPE_ALL);
  belay_core_issue(core, BELAY_PIPE_MTE3);
  belay_core_touch(core, to, "dst", belay_one_row(elements * size), true);
  belay_fill_elements(to.address, elements, size, bits);
  belay_core_barrier(BELAY_PIPE_ALL);
}
