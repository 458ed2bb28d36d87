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

enum { TILE = 64 };

// Three perfect shuffles swap the bits of the row with those of the column.
static void transpose(const uint16_t *tile, uint16_t *out_tile) {
  uint16_t stages[4][TILE];
  memcpy(stages[0], tile, sizeof *stages);
  for (int stage = 0; stage < 3; ++stage)
    for (int i = 0; i < TILE / 2; ++i) {
      stages[stage + 1][2 * i] = stages[stage][i];
      stages[stage + 1][2 * i + 1] = stages[stage][TILE / 2 + i];
    }
  memcpy(out_tile, stages[3], sizeof *stages);
}

// Lanes 8 i to 8 i + 7 give the rows of tile i.
static void load_matrices(sim_warp *warp, const sim_op *op, uint32_t mask) {
  require_whole_warp(warp, op, mask);
  char *rows[SIM_LANES];
  sim_resolve(warp, op, SIM_ALL_LANES >> (SIM_LANES - 8 * op->count), op->space, op->src[0],
              op->immediate, 16, SIM_READ, rows);
  for (int i = 0; i < op->count; ++i) {
    uint16_t *tile = sim_row(warp, op->dst[i]);
    for (int row = 0; row < 8; ++row) memcpy(tile + 8 * row, rows[8 * i + row], 16);
    if (op->mode) transpose(tile, tile);
  }
}

static void transpose_matrix(sim_warp *warp, const sim_op *op, uint32_t mask) {
  require_whole_warp(warp, op, mask);
  transpose(sim_row(warp, op->src[0]), sim_row(warp, op->dst[0]));
}

typedef float tile_row __attribute__((vector_size(8 * sizeof(float))));

// src: four tiles of A, two of B, four rows of C. `count` is k / 8, and `mode` the kind of type.
static void multiply(sim_warp *warp, const sim_op *op, uint32_t mask) {
  require_whole_warp(warp, op, mask);
  tile_row b[16], a[2][2][8], sums[2][8];
  for (int step = 0; step < op->count; ++step) {
    uint16_t tile[TILE];
    transpose(sim_row(warp, op->src[4 + step]), tile);
    sim_widen_halves(tile, op->mode, TILE, (float *)(b + 8 * step));
  }
  for (int half = 0; half < 2; ++half) {
    const float *even = sim_row(warp, op->src[6 + 2 * half]);
    const float *odd = sim_row(warp, op->src[7 + 2 * half]);
    float *pairs = (float *)sums[half];
    SIM_INDEPENDENT SIM_EACH_LANE(lane) pairs[2 * lane] = even[lane],
                                                  pairs[2 * lane + 1] = odd[lane];
    for (int step = 0; step < op->count; ++step) {
      float *values = (float *)a[half][step];
      sim_widen_halves(sim_row(warp, op->src[2 * step + half]), op->mode, TILE, values);
      for (int row = 0; row < 8; ++row) {
        tile_row sum = sums[half][row];
        for (int k = 0; k < 8; ++k) sum += values[8 * row + k] * b[8 * step + k];
        sums[half][row] = sum;
      }
    }
  }
  for (int half = 0; half < 2; ++half) {
    float *even = sim_row(warp, op->dst[2 * half]), *odd = sim_row(warp, op->dst[2 * half + 1]);
    const float *pairs = (float *)sums[half];
    SIM_INDEPENDENT SIM_EACH_LANE(lane) even[lane] = pairs[2 * lane],
                                        odd[lane] = pairs[2 * lane + 1];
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
