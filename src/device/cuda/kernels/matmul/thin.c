// Products with few rows, whose time goes to reading the other operand once, in its own type.
#include "device/cuda/kernels/matmul/product.h"

enum {
  THREADS = 256,
  COLUMNS = 4,              // for each team, in dots.cuh
  LEAST_TEAM = 8,           // whose loads fill a cache line
  LANES = 16,               // across a row, in scaled_rows.cuh
  IN_FLIGHT = 4,            // loads for each thread there
  RESIDENT_THREADS = 2048,  // on a multiprocessor
};

// The kernels count the depth in 32 bits, with room to step past the end.
#define MOST_DEPTH (INT64_C(1) << 30)

// Tensor cores soon win where cuBLASLt can read B as it is. Otherwise it would need a float32 copy.
static int64_t most_rows(const belay_gemm *gemm, const belay_quantized *weights) {
  return weights ? 32 : gemm->a.dtype == gemm->b.dtype ? 4 : 16;
}

// How a kernel covers the product.
typedef struct cover {
  int64_t rows, columns;  // of a block
  int64_t steps;          // along the depth
  int64_t round;          // the steps that a block takes at once
} cover;

static int64_t blocks_of(const belay_cuda_product *p, const cover *c) {
  return belay_cuda_product_count(p) * belay_ceil_div(p->gemm.m, c->rows) *
         belay_ceil_div(p->gemm.n, c->columns);
}

// Teams grow to a warp, and then for as long as the GPU has room and each thread has work.
static int choose_team(belay_cuda_builder *b, const belay_cuda_product *p, cover *c) {
  const int64_t room = belay_cuda_target(b)->multiprocessor_count * RESIDENT_THREADS / THREADS;
  for (c->round = LEAST_TEAM;; c->round *= 2) {
    c->columns = THREADS / c->round * COLUMNS;
    const bool is_full = c->round >= 32 && blocks_of(p, c) >= room;
    if (is_full || c->round == THREADS || c->steps < 2 * c->round)
      return __builtin_ctzll((uint64_t)c->round);
  }
}

// Splitting the depth among blocks costs a second launch, so it is only for a GPU left half idle.
static int64_t steps_per_split(belay_cuda_builder *b, const belay_cuda_product *p, const cover *c) {
  const int64_t multiprocessors = belay_cuda_target(b)->multiprocessor_count;
  const int64_t blocks = blocks_of(p, c);
  if (blocks >= 2 * multiprocessors) return c->steps;
  const int64_t steps = belay_ceil_div(c->steps, 4 * multiprocessors / blocks);
  return belay_round_up(belay_max(steps, 4 * c->round), c->round);
}

static void combine(belay_cuda_builder *b, belay_cuda_product *p, void *partials, int64_t splits) {
  const int64_t dims[] = {belay_cuda_product_count(p), p->gemm.m, p->gemm.n};
  belay_cuda_product_begin(b, "combine", "device/cuda/kernels/matmul/combine.cuh", p, partials);
  belay_cuda_integer(b, "splits", splits);
  belay_cuda_shape(b, "results", dims, 3);
  belay_cuda_launch(b, belay_cuda_grid_for(belay_dims_product(dims, 3), 128));
}

bool belay_cuda_multiply_thin(belay_cuda_builder *b, belay_cuda_product p,
                              const belay_quantized *weights) {
  belay_gemm *gemm = &p.gemm;
  if (!weights && gemm->n < gemm->m) belay_gemm_transpose(gemm, &p.batch);
  if (gemm->m > most_rows(gemm, weights) || gemm->k == 0 || gemm->k > MOST_DEPTH) return false;
  const int bits = weights ? weights->bits : belay_dtype_bits(gemm->b.dtype);
  const int64_t pack = 128 / bits;
  const bool by_columns = belay_cuda_product_is_aligned(&p, BELAY_GEMM_B, true, pack);
  if (weights ? !by_columns || weights->group_size % pack != 0
              : !by_columns && !belay_cuda_product_is_aligned(&p, BELAY_GEMM_B, false, pack))
    return false;
  // The kernels need dense rows of A, and dots.cuh needs them aligned. It is small.
  if (by_columns || gemm->a.column_stride != 1)
    belay_cuda_product_align_rows(
        b, &p, belay_min(16 / belay_dtype_size(gemm->a.dtype), belay_gcd(gemm->k, 8)));

  cover c = {.rows = gemm->m == 1   ? 1
                     : gemm->m <= 4 ? 4
                                    : 8,
             .columns = LANES * pack,
             .steps = by_columns ? gemm->k / pack : gemm->k,
             .round = IN_FLIGHT * THREADS / LANES};
  const int team_shift = by_columns ? choose_team(b, &p, &c) : 0;
  const int64_t split_steps = steps_per_split(b, &p, &c);
  const int64_t splits = belay_ceil_div(c.steps, split_steps);
  const int64_t results = belay_cuda_product_count(&p) * gemm->m * gemm->n;
  void *partials =
      splits > 1 ? belay_cuda_scratch(b, splits * results * (int64_t)sizeof(float)) : NULL;

  if (by_columns) {
    belay_cuda_product_begin(b, "dots", "device/cuda/kernels/matmul/dots.cuh", &p, partials);
    belay_cuda_write(b, "#define IS_QUANTIZED %d\n", weights != NULL);
    belay_cuda_constant(b, "COLUMNS", COLUMNS);
    belay_cuda_constant(b, "LEAST_TEAM", LEAST_TEAM);
    belay_cuda_integer(b, "team_shift", team_shift);
  } else {
    belay_cuda_product_begin(b, "scaled_rows", "device/cuda/kernels/matmul/scaled_rows.cuh", &p,
                             partials);
    belay_cuda_constant(b, "LANES", LANES);
    belay_cuda_constant(b, "IN_FLIGHT", IN_FLIGHT);
  }
  if (weights) {
    belay_cuda_product_scales(b, weights);
  } else {
    belay_cuda_type(b, "w_t", gemm->b.dtype);
    belay_cuda_constant(b, "BITS", bits);
  }
  belay_cuda_type(b, "x_t", gemm->a.dtype);
  belay_cuda_constant(b, "THREADS", THREADS);
  belay_cuda_constant(b, "ROWS", (int)c.rows);
  belay_cuda_divider(b, "row_blocks", belay_ceil_div(gemm->m, c.rows));
  belay_cuda_divider(b, "column_blocks", belay_ceil_div(gemm->n, c.columns));
  belay_cuda_integer(b, "split_steps", split_steps);
  belay_cuda_launch(b, (belay_cuda_grid){{blocks_of(&p, &c), splits}, THREADS, 0});
  if (partials) combine(b, &p, partials, splits);
  return true;
}
