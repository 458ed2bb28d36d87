// ldmatrix, movmatrix and mma.
//
// Each register of a fragment is an 8x8 tile of 16-bit elements, in which lane L has row L / 4 and
// columns 2 (L % 4) and 2 (L % 4) + 1. The tiles of A (16 x k) go down, then across; those of B
// (k x 8) are transposed, and go along k. An f32 accumulator has two registers for each tile.
#include "ptx/decoder.h"

static void require_whole_warp(sim_warp *warp, const sim_op *op, uint32_t mask) {
  if (mask != SIM_ALL_LANES)
    sim_fault(warp, op, 0, CUDA_ERROR_ILLEGAL_INSTRUCTION, "the warp has only the lanes %#x", mask);
}

static void write_tile(sim_warp *warp, sim_operand operand, uint16_t tile[8][8], bool transpose) {
  uint16_t(*out)[8] = sim_row(warp, operand);
  if (!transpose) {
    memcpy(out, tile, sizeof(uint16_t[8][8]));
    return;
  }
  for (int row = 0; row < 8; ++row)
    for (int column = 0; column < 8; ++column) out[row][column] = tile[column][row];
}

// Lanes 8 i to 8 i + 7 give the rows of tile i.
static void load_matrices(sim_warp *warp, const sim_op *op, uint32_t mask) {
  require_whole_warp(warp, op, mask);
  char *rows[SIM_LANES];
  sim_resolve(warp, op, SIM_ALL_LANES >> (SIM_LANES - 8 * op->count), op->space, op->src[0],
              op->immediate, 16, SIM_READ, rows);
  for (int i = 0; i < op->count; ++i) {
    uint16_t tile[8][8];
    for (int row = 0; row < 8; ++row) memcpy(tile[row], rows[8 * i + row], sizeof *tile);
    write_tile(warp, op->dst[i], tile, op->mode);
  }
}

static void transpose_matrix(sim_warp *warp, const sim_op *op, uint32_t mask) {
  require_whole_warp(warp, op, mask);
  uint16_t tile[8][8];
  memcpy(tile, sim_row(warp, op->src[0]), sizeof tile);
  write_tile(warp, op->dst[0], tile, true);
}

// src: four tiles of A, two of B, four rows of C. `count` is k / 8, and `mode` the kind of type.
static void multiply(sim_warp *warp, const sim_op *op, uint32_t mask) {
  require_whole_warp(warp, op, mask);
  float sums[2][8][8];
  for (int i = 0; i < 4; ++i) {
    const float *c = sim_row(warp, op->src[6 + i]);
    SIM_EACH_LANE(lane) sums[i / 2][lane / 4][lane % 4 * 2 + i % 2] = c[lane];
  }
  for (int step = 0; step < op->count; ++step) {
    float even[SIM_LANES], odd[SIM_LANES], b[8][8];
    sim_unpack_halves(sim_row(warp, op->src[4 + step]), op->mode, even, odd);
    SIM_EACH_LANE(lane) {
      b[lane % 4 * 2][lane / 4] = even[lane];
      b[lane % 4 * 2 + 1][lane / 4] = odd[lane];
    }
    for (int tile = 0; tile < 2; ++tile) {
      sim_unpack_halves(sim_row(warp, op->src[2 * step + tile]), op->mode, even, odd);
      for (int row = 0; row < 8; ++row)
        for (int pair = 0; pair < 4; ++pair)
          for (int column = 0; column < 8; ++column)
            sums[tile][row][column] += even[4 * row + pair] * b[2 * pair][column] +
                                       odd[4 * row + pair] * b[2 * pair + 1][column];
    }
  }
  for (int i = 0; i < 4; ++i) {
    float *result = sim_row(warp, op->dst[i]);
    SIM_EACH_LANE(lane) result[lane] = sums[i / 2][lane / 4][lane % 4 * 2 + i % 2];
  }
}

// Makes the last op wait for the whole warp, and hands out its `count` results.
static void finish(sim_decoder *d, int count) {
  sim_require_one(d, "sync");
  sim_require_one(d, "aligned");
  sim_op *op = sim_last_op(d);
  op->control = SIM_COLLECTIVE;
  sim_operand results[4];
  for (int i = 0; i < count; ++i) results[i] = op->dst[i] = sim_new_register(d, 4, true);
  for (int i = 0; i < count; ++i) sim_assign_to(d, sim_item(d, 0, i, count), SIM_B32, results[i]);
}

static void decode_ldmatrix(sim_decoder *d) {
  sim_require_one(d, "m8n8");
  if (d->types[0].bytes != 2) sim_unknown(d);
  sim_op *op = sim_emit_access(d, load_matrices, sim_address_at(d, 1, sim_take_space(d)));
  op->count = 1 << sim_require_one(d, "x1 x2 x4");
  op->mode = sim_take(d, "trans");
  finish(d, op->count);
}

static void decode_movmatrix(sim_decoder *d) {
  sim_require_one(d, "m8n8");
  sim_require_one(d, "trans");
  sim_unary(d, transpose_matrix, 4, sim_source(d, 1, SIM_B32));
  finish(d, 1);
}

static void decode_mma(sim_decoder *d) {
  const int steps = 1 + sim_require_one(d, "m16n8k8 m16n8k16");
  if (sim_require_one(d, "row col") != 0) sim_unknown(d);
  sim_require_one(d, "col");
  const sim_type *types = d->types;
  if (types[0].kind != 'f' || types[3].kind != 'f' || !sim_is_half(types[1]) ||
      types[1].kind != types[2].kind)
    sim_unknown(d);
  sim_operand in[10] = {0};
  for (int i = 0; i < 2 * steps; ++i) in[i] = sim_value(d, sim_item(d, 1, i, 2 * steps), SIM_B32);
  for (int i = 0; i < steps; ++i) in[4 + i] = sim_value(d, sim_item(d, 2, i, steps), SIM_B32);
  for (int i = 0; i < 4; ++i) in[6 + i] = sim_value(d, sim_item(d, 3, i, 4), SIM_F32);
  sim_op *op = sim_emit(d, multiply);
  memcpy(op->src, in, sizeof in);
  op->count = steps;
  op->mode = (unsigned char)types[1].kind;
  finish(d, 4);
}

bool sim_decode_matrix(sim_decoder *d) {
  static const sim_instruction table[] = {
      {"ldmatrix", decode_ldmatrix}, {"movmatrix", decode_movmatrix}, {"mma", decode_mma}};
  return sim_decode_from(d, table, SIM_COUNT(table));
}
