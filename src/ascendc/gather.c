// The instructions that move values between lanes.
#include "ascendc/lanes.h"
#include "ascendc/watch.h"

// Moves one element with its marks.
static inline void move(belay_core *core, char *to, const char *from, int64_t size) {
  if (size == 4)
    belay_junk_move(core, to, from, 4);
  else
    belay_junk_move(core, to, from, size);
}

// ---- GatherMask

static bool is_chosen(const char *bits, uint64_t pattern, int64_t lane) {
  if (bits) return bits[lane / 8] >> lane % 8 & 1;
  return pattern == 7 ||
         (pattern < 3 ? lane % 2 == (int64_t)pattern - 1 : lane % 4 == (int64_t)pattern - 3);
}

uint64_t belay_core_gather_mask(const belay_core_vector *vector, bool counts) {
  belay_core *core = belay_core_begin(&vector->at, BELAY_PIPE_V);
  if (!core) return 0;
  if (vector->has_scalar && (vector->scalar < 1 || vector->scalar > 7))
    belay_core_fault(core, "has the pattern %" PRIu64 ", but patterns are 1 to 7", vector->scalar);
  const belay_core_operand *source = &vector->a;
  const int64_t size = belay_core_size(source->tensor);
  const int64_t lanes = counts ? (int64_t)vector->mask[0] : CORE_REPEAT / size;
  const int64_t block_lanes = CORE_BLOCK / size;
  const int64_t block_pitch = CORE_BLOCK * (int64_t)source->block_stride;
  core->counts = false;
  if (lanes == 0 || vector->repeats == 0) return 0;
  belay_core_expect(core, source->tensor, "src", BELAY_CORE_UB, CORE_BLOCK);
  belay_core_expect(core, vector->to.tensor, "dst", BELAY_CORE_UB, CORE_BLOCK);

  int64_t kept = 0;
  for (int64_t repeat = 0; repeat < vector->repeats; ++repeat) {
    const belay_core_tensor row =
        belay_core_offset(source->tensor, repeat * CORE_BLOCK * source->repeat_stride);
    belay_core_touch(core, row, "src",
                     block_pitch == CORE_BLOCK ? belay_one_row(lanes * size)
                                               : (belay_rows){belay_ceil_div(lanes, block_lanes),
                                                              block_pitch, CORE_BLOCK},
                     false);
    const char *bits = NULL;
    if (!vector->has_scalar)
      bits = belay_core_use(
          core, belay_core_offset(vector->b.tensor, repeat * CORE_BLOCK * vector->b.repeat_stride),
          "the pattern", belay_ceil_div(lanes, 8), false);
    // The chosen lanes of 256 bytes are read before any is written.
    for (int64_t first = 0; first < lanes; first += 8 * block_lanes) {
      int64_t chosen = 0;
      for (int64_t lane = first; lane < belay_min(lanes, first + 8 * block_lanes); ++lane)
        if (is_chosen(bits, vector->scalar, lane))
          move(core, core->lanes + chosen++ * size,
               row.address + lane * size / CORE_BLOCK * block_pitch + lane * size % CORE_BLOCK,
               size);
      const belay_core_tensor to = belay_core_offset(vector->to.tensor, kept * size);
      belay_core_touch(core, to, "dst", belay_one_row(chosen * size), true);
      belay_junk_move(core, to.address, core->lanes, chosen * size);
      kept += chosen;
    }
  }
  return (uint64_t)kept;
}

// ---- Gather

void belay_core_gather(const belay_core_vector *vector, belay_core_tensor from,
                       uint32_t base_bytes) {
  belay_core *core = belay_core_begin(&vector->at, BELAY_PIPE_V);
  if (!core) return;
  const int64_t size = belay_core_size(from);
  const belay_sweep sweep = belay_sweep_begin(core, vector, 8 * size);
  char *packed = core->lanes;
  char *offsets = core->lanes + CORE_REPEAT;
  belay_layout to;
  belay_layout index;
  for (const belay_pass *pass = sweep.passes; pass < sweep.passes + sweep.pass_count; ++pass) {
    belay_core_expect(core, from, "src", BELAY_CORE_UB, size);
    belay_layout_open(core, &sweep, pass, &vector->a, "srcOffset", false, &index);
    belay_layout_open(core, &sweep, pass, &vector->to, "dst", true, &to);
    for (int64_t repeat = pass->first; repeat < pass->first + pass->count; ++repeat) {
      belay_layout_read(core, &index, repeat, offsets);
      for (int64_t lane = 0; lane < sweep.lanes; ++lane) {
        if (!belay_pass_has(pass, lane)) continue;
        uint32_t offset;
        memcpy(&offset, offsets + 4 * lane, sizeof offset);
        const belay_core_tensor element = belay_core_offset(from, (int32_t)(base_bytes + offset));
        belay_core_expect(core, element, "an element of src", BELAY_CORE_UB, size);
        belay_core_touch(core, element, "an element of src", belay_one_row(size), false);
        move(core, packed + lane * size, element.address, size);
      }
      belay_layout_write(core, &to, repeat, packed);
    }
  }
}

// ---- Broadcasts

static void spread(belay_core *core, char *to, int64_t count, const char *from, int64_t size) {
  uint64_t bits = 0;
  memcpy(&bits, from, (size_t)size);
  const uint8_t mark = belay_junk_read(core, from, size);
  belay_fill_elements(to, count, size, bits);
  belay_junk_write(core, to, count * size, mark);
}

void belay_core_spread_blocks(const belay_core_vector *vector) {
  belay_core *core = belay_core_begin(&vector->at, BELAY_PIPE_V);
  if (!core) return;
  const int64_t size = belay_core_size(vector->a.tensor);
  const int64_t repeats = belay_repeats_of(core, vector->repeats);
  const char *from = belay_core_use(core, vector->a.tensor, "src", 8 * size * repeats, false);
  const belay_rows blocks = {8, CORE_BLOCK * (int64_t)vector->to.block_stride, CORE_BLOCK};
  for (int64_t repeat = 0; repeat < repeats; ++repeat) {
    const belay_core_tensor to =
        belay_core_offset(vector->to.tensor, repeat * CORE_BLOCK * vector->to.repeat_stride);
    belay_core_expect(core, to, "dst", BELAY_CORE_UB, CORE_BLOCK);
    belay_core_touch(core, to, "dst", blocks, true);
    belay_junk_move(core, core->lanes, from + 8 * size * repeat, 8 * size);
    for (int block = 0; block < 8; ++block)
      spread(core, to.address + block * blocks.pitch_bytes, CORE_BLOCK / size,
             core->lanes + block * size, size);
  }
}

// A library call reads all of its source before it writes, so a source that the destination
// overlaps is first moved to L1, which a vector core has no other use for.
static const char *keep_apart(belay_core *core, const char *from, int64_t from_bytes,
                              const char *to, int64_t to_bytes) {
  if (from >= to + to_bytes || to >= from + from_bytes) return from;
  char *spare = core->memories[BELAY_CORE_L0A] - from_bytes;
  belay_junk_move(core, spare, from, from_bytes);
  return spare;
}

void belay_core_rearrange(const belay_core_line *at, belay_core_tensor to, belay_core_tensor from,
                          uint32_t rows, uint32_t columns, uint32_t row_stride,
                          uint32_t column_stride) {
  belay_core *core = belay_core_begin(at, BELAY_PIPE_V);
  if (!core || rows == 0 || columns == 0) return;
  const int64_t size = belay_core_size(to);
  const int64_t row_bytes = columns * size;
  const int64_t to_bytes = belay_min(row_bytes, INT32_MAX) * rows;
  const int64_t from_bytes =
      (belay_min((rows - 1) * (int64_t)belay_min(row_stride, INT32_MAX), INT32_MAX) +
       (columns - 1) * (int64_t)column_stride + 1) *
      size;
  belay_core_use(core, from, "src", from_bytes, false);
  belay_core_use(core, to, "dst", to_bytes, true);
  const char *source = keep_apart(core, from.address, from_bytes, to.address, to_bytes);
  for (int64_t row = 0; row < rows; ++row) {
    char *out = to.address + row * row_bytes;
    const char *in = source + row * row_stride * size;
    if (column_stride == 0)
      spread(core, out, columns, in, size);
    else if (column_stride == 1)
      belay_junk_move(core, out, in, row_bytes);
    else
      for (int64_t i = 0; i < columns; ++i)
        move(core, out + i * size, in + i * column_stride * size, size);
  }
}

static char *use_block(belay_core *core, uint64_t address, int64_t offset_bytes, const char *name,
                       bool is_write) {
  const belay_core_tensor block = {(char *)(uintptr_t)address, .memory = BELAY_CORE_UB};
  return belay_core_use(core, belay_core_offset(block, offset_bytes), name, CORE_BLOCK, is_write);
}

// Each source block is a row. Each column goes to one block, to two, or to half of one.
void belay_core_transpose_blocks(const belay_core_line *at,
                                 const belay_core_transposition *transposition) {
  enum { ROWS = BELAY_CORE_TRANSPOSED_BLOCKS, HALF = CORE_BLOCK / 2 };
  const belay_core_transposition *t = transposition;
  belay_core *core = belay_core_begin(at, BELAY_PIPE_V);
  if (!core) return;
  const int64_t size = t->element_bytes;
  const int64_t width = size == 1 ? HALF : CORE_BLOCK;
  // A single repeat takes the strides for offsets.
  const int64_t first = t->repeats == 1;
  for (int64_t repeat = first; repeat < first + t->repeats; ++repeat) {
    for (int64_t row = 0; row < ROWS; ++row) {
      const char *from =
          use_block(core, t->from[row], repeat * t->from_stride * CORE_BLOCK, "src", false) +
          (size == 1 && t->from_high_half ? HALF : 0);
      for (int64_t byte = 0; byte < width; byte += size)
        move(core, core->lanes + byte * ROWS + row * size, from + byte, size);
    }
    for (int64_t row = 0; row < ROWS; ++row) {
      char *to = use_block(core, t->to[row], repeat * t->to_stride * CORE_BLOCK, "dst", true);
      belay_junk_move(core, to + (size == 1 && t->to_high_half ? HALF : 0),
                      core->lanes + row * width, width);
    }
  }
}

void belay_core_pad_rows(const belay_core_line *at, belay_core_tensor to, belay_core_tensor from,
                         uint32_t rows, uint32_t pitch, uint32_t columns, uint32_t left,
                         uint32_t right, uint64_t bits) {
  belay_core *core = belay_core_begin(at, BELAY_PIPE_V);
  if (!core || rows == 0) return;
  const int64_t size = belay_core_size(to);
  const int64_t width = (int64_t)left + columns + right;
  const int64_t to_bytes = belay_min(width * size, INT32_MAX) * rows;
  const int64_t from_bytes = belay_min(pitch * size, INT32_MAX) * (rows - 1) + columns * size;
  belay_core_use(core, from, "src", from_bytes, false);
  belay_core_use(core, to, "dst", to_bytes, true);
  const char *source = keep_apart(core, from.address, from_bytes, to.address, to_bytes);
  belay_fill_elements(to.address, rows * width, size, bits);
  belay_junk_write(core, to.address, to_bytes, 0);
  for (int64_t row = 0; row < rows; ++row)
    belay_junk_move(core, to.address + (row * width + left) * size, source + row * pitch * size,
                    columns * size);
}
