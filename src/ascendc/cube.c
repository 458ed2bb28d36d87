// The cube's instructions.
#include "ascendc/lanes.h"
#include "ascendc/matrices.h"
#include "ascendc/watch.h"
#include "kernels/convert.h"

void belay_core_copy_fractals(const belay_core_line *at, belay_core_tensor to,
                              belay_core_tensor from, const belay_core_fractals *shape) {
  belay_core *core = belay_core_at(at);
  if (to.memory == BELAY_CORE_GM) belay_core_expect(core, to, "dst", BELAY_CORE_L1, 1);
  if (core->self.is_cube == (to.memory == BELAY_CORE_UB)) return;
  belay_core_issue(core, BELAY_PIPE_MTE2);
  belay_core_expect(core, to, "dst", to.memory, CORE_BLOCK);
  const int64_t size = belay_core_size(to);
  const belay_rows rows = {shape->rows, shape->source_row_stride * size, shape->columns * size};
  const belay_rows blocks = {shape->rows, CORE_BLOCK * (int64_t)shape->row_stride, CORE_BLOCK};
  for (int64_t matrix = 0; matrix < shape->matrices; ++matrix) {
    const belay_core_tensor in =
        belay_core_offset(from, matrix * shape->source_matrix_stride * size);
    belay_core_touch(core, in, "src", rows, false);
    for (int64_t byte = 0; byte < rows.size_bytes; byte += CORE_BLOCK) {
      const belay_core_tensor out = belay_core_offset(
          to, matrix * shape->matrix_stride * size + byte * shape->column_block_stride);
      belay_core_touch(core, out, "dst", blocks, true);
      for (int64_t row = 0; row < rows.count; ++row) {
        char *block = memset(out.address + row * blocks.pitch_bytes, 0, CORE_BLOCK);
        memcpy(block, in.address + row * rows.pitch_bytes + byte,
               (size_t)belay_min(CORE_BLOCK, rows.size_bytes - byte));
        belay_junk_write(core, block, CORE_BLOCK, 0);
      }
    }
  }
}

void belay_core_load_fractals(const belay_core_line *at, belay_core_tensor to,
                              belay_core_tensor from, uint32_t first, uint32_t count,
                              uint32_t source_stride, uint32_t destination_gap, bool transposes) {
  belay_core *core = belay_core_at(at);
  if (!core->self.is_cube) return;
  belay_core_issue(core, from.memory == BELAY_CORE_GM ? BELAY_PIPE_MTE2 : BELAY_PIPE_MTE1);
  if (from.memory != BELAY_CORE_GM) belay_core_expect(core, from, "src", BELAY_CORE_L1, CORE_BLOCK);
  if (to.memory != BELAY_CORE_L1 || from.memory != BELAY_CORE_GM)
    belay_core_expect(core, to, "dst", to.memory == BELAY_CORE_L0B ? to.memory : BELAY_CORE_L0A,
                      CORE_FRACTAL_BYTES);
  if (transposes && belay_core_size(to) != 2)
    belay_core_fault(core, "transposes %s, but only types of 16 bits can be",
                     belay_dtype_name(to.dtype));
  from = belay_core_offset(from, CORE_FRACTAL_BYTES * (int64_t)first);
  const belay_rows in = {count, CORE_FRACTAL_BYTES * (int64_t)source_stride, CORE_FRACTAL_BYTES};
  const belay_rows out = {count, CORE_FRACTAL_BYTES * (destination_gap + INT64_C(1)),
                          CORE_FRACTAL_BYTES};
  belay_core_touch(core, from, "src", in, false);
  belay_core_touch(core, to, "dst", out, true);
  for (int64_t i = 0; i < count; ++i) {
    char *fractal = to.address + i * out.pitch_bytes;
    if (transposes)
      belay_transpose_block(16, 16, 2, fractal, 16, from.address + i * in.pitch_bytes, 16);
    else
      memcpy(fractal, from.address + i * in.pitch_bytes, CORE_FRACTAL_BYTES);
    belay_junk_write(core, fractal, CORE_FRACTAL_BYTES, 0);
  }
}

// Both operands are fractals whose rows run along K. `across` and `along` are the fractals between
// two that are neighbours in the other direction, and along K.
static belay_matrix unpack(belay_core_tensor from, int64_t rows, int64_t depth_blocks,
                           int64_t across, int64_t along, char *dense) {
  for (int64_t row = 0; row < rows; ++row)
    for (int64_t block = 0; block < depth_blocks; ++block)
      memcpy(dense + (row * depth_blocks + block) * CORE_BLOCK,
             from.address +
                 (row / CORE_FRACTAL_ROWS * across + block * along) * CORE_FRACTAL_BYTES +
                 row % CORE_FRACTAL_ROWS * CORE_BLOCK,
             CORE_BLOCK);
  return (belay_matrix){dense, from.dtype, depth_blocks * CORE_BLOCK / belay_core_size(from),
                        .column_stride = 1};
}

void belay_core_mmad(const belay_core_line *at, belay_core_tensor c, belay_core_tensor a,
                     belay_core_tensor b, belay_core_tensor start, uint32_t m, uint32_t n,
                     uint32_t k) {
  belay_core *core = belay_core_begin(at, BELAY_PIPE_M);
  if (!core || m == 0 || n == 0 || k == 0) return;
  belay_core_expect(core, a, "A", BELAY_CORE_L0A, CORE_FRACTAL_BYTES);
  belay_core_expect(core, b, "B", BELAY_CORE_L0B, CORE_FRACTAL_BYTES);
  belay_core_expect(core, c, "C", BELAY_CORE_L0C, 2 * CORE_BLOCK);
  const int64_t depth = belay_ceil_div(k * belay_core_size(a), CORE_BLOCK);
  const int64_t rows = belay_round_up(m, CORE_FRACTAL_ROWS);
  const int64_t columns = belay_round_up(n, CORE_FRACTAL_ROWS);
  const belay_core_matrix result = {c, .pitch = rows, .is_fractal = true};
  const belay_core_matrix earlier = {start, .pitch = rows, .is_fractal = true};
  // A single row is a plain vector.
  belay_core_touch(core, a, "A", belay_one_row((m == 1 ? 1 : rows) * depth * CORE_BLOCK), false);
  belay_core_touch(core, b, "B", belay_one_row(columns * depth * CORE_BLOCK), false);
  if (start.memory == BELAY_CORE_L0C)
    belay_core_matrix_touch(core, &earlier, "C", m, n, false);
  else if (start.address)
    belay_core_touch(core, start, "the bias", belay_one_row(4 * (int64_t)n), false);
  belay_core_matrix_touch(core, &result, "C", m, n, true);

  const int64_t sums_bytes = 4 * (int64_t)m * n;
  char *sums = belay_core_scratch(core, sums_bytes + (m + (int64_t)n) * depth * CORE_BLOCK);
  char *left = sums + sums_bytes;
  belay_gemm gemm = {
      .m = m,
      .n = n,
      .k = k,
      .alpha = 1,
      .beta = 1,
      .a = m == 1 ? (belay_matrix){a.address, a.dtype, k, .column_stride = 1}
                  : unpack(a, m, depth, depth, 1, left),
      .b = belay_matrix_transposed(
          unpack(b, n, depth, 1, columns / CORE_FRACTAL_ROWS, left + m * depth * CORE_BLOCK)),
      .c = {sums, c.dtype, .row_stride = n, .column_stride = 1},
      .addend = {start.address, c.dtype, .column_stride = 1}};
  if (start.memory == BELAY_CORE_L0C) {
    belay_core_matrix_read(&earlier, m, n, sums);
    gemm.addend = gemm.c;
  }
  belay_core_gemm(core, &gemm);
  belay_core_matrix_write(core, &result, m, n, sums, BELAY_ATOMIC_NONE);
  belay_scratch_pop(sums);
}

void belay_core_fixpipe(const belay_core_line *at, const belay_core_matrix *to,
                        const belay_core_matrix *from, uint32_t m, uint32_t n, bool relu) {
  belay_core *core = belay_core_begin(at, BELAY_PIPE_FIX);
  if (!core) return;
  const belay_core_atomic atomic = to->tensor.memory == BELAY_CORE_GM ? core->atomic : 0;
  if (atomic != BELAY_ATOMIC_NONE) belay_core_take_turn();
  belay_core_expect(core, from->tensor, "src", BELAY_CORE_L0C, 2 * CORE_BLOCK);
  belay_core_matrix_touch(core, from, "src", m, n, false);
  belay_core_matrix_touch(core, to, "dst", m, n, true);
  char *sums = belay_core_scratch(core, 4 * (int64_t)m * n);
  belay_core_matrix_read(from, m, n, sums);
  if (relu)
    belay_formula_apply(BELAY_CORE_RELU, from->tensor.dtype, (int64_t)m * n, sums, sums, NULL, 0);
  belay_core_matrix_write(core, to, m, n, sums, atomic);
  belay_scratch_pop(sums);
}
