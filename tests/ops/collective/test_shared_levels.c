// Products of quantized factors with an all-to-all or an all-gather before or after them.
#include <math.h>

#include "aclnnop/aclnn_all_gather_matmul_v2.h"
#include "aclnnop/aclnn_allto_all_quant_matmul.h"
#include "aclnnop/aclnn_allto_allv_quant_grouped_mat_mul.h"
#include "aclnnop/aclnn_quant_grouped_mat_mul_allto_allv.h"
#include "aclnnop/aclnn_quant_matmul_allto_all.h"
#include "belay/tensor.h"
#include "ops/collective/group.h"

enum { M = 6, K = 64, N = 6, BLOCK = 32, BY_TENSOR = 1, BY_COLUMN = 2, BY_ROW = 3, MX = 6 };

// Random float8_e4m3fn from 1/2 to 4, or float8_e8m0 from 1/2 to 2.
static test_tensor *narrow(aclDataType dtype, test_dims shape) {
  const bool is_scale = dtype == ACL_FLOAT8_E8M0;
  test_tensor *x =
      test_input(ACL_UINT8, shape, TEST_DENSE, is_scale ? 126 : 0x30, is_scale ? 128 : 0x47);
  for (int64_t i = 0; i < x->numel; ++i) {
    const int code = (int)x->values[i];
    x->values[i] = is_scale ? ldexp(1, code - 127) : ldexp(8 + code % 8, code / 8 - 10);
  }
  ((belay_tensor *)x->handle)->dtype = dtype;
  return x;
}

typedef struct factors {
  test_tensor *x, *x_scale, *weight, *weight_scale, *y;
} factors;

static factors all[MAX_RANKS];

// Of row `i` of `left` and column `j` of matrix `expert` of `right`. A scale that is not MX is one
// value, and is the multiplying rank's.
static double element(const factors *left, int64_t i, const factors *right, int64_t expert,
                      int64_t j) {
  double sum = 0;
  for (int64_t p = 0; p < K; ++p) {
    const double scale = right->x_scale->numel == 1
                             ? right->x_scale->values[0] * right->weight_scale->values[0]
                             : left->x_scale->values[2 * i + p / BLOCK] *
                                   right->weight_scale->values[2 * (expert * N + j) + p / BLOCK];
    sum += left->x->values[i * K + p] * right->weight->values[(expert * K + p) * N + j] * scale;
  }
  return sum;
}

static factors *draw(int64_t rank, int64_t rows, int64_t experts, bool is_mx, test_dims out) {
  const aclDataType levels = ACL_FLOAT8_E4M3FN;
  all[rank] = (factors){
      narrow(levels, DIMS(rows, K)),
      is_mx ? narrow(ACL_FLOAT8_E8M0, DIMS(rows, 1, 2)) : any_input(ACL_FLOAT, DIMS(1), 0.5, 1),
      narrow(levels, experts ? DIMS(experts, K, N) : DIMS(K, N)),
      is_mx ? narrow(ACL_FLOAT8_E8M0, experts ? DIMS(experts, 1, N, 2) : DIMS(1, N, 2))
            : any_input(ACL_FLOAT, DIMS(1), 0.5, 1),
      .y = any_output(ACL_FLOAT16, out)};
  return &all[rank];
}

#define FACTORS(f) (f)->x->handle, (f)->weight->handle
#define SCALES(f) (f)->x_scale->handle, (f)->weight_scale->handle

static void test_product_and_all_to_all(void **state) {
  (void)state;
  const int64_t width = N / rank_count;
  for (int is_mx = 0; is_mx < 2; ++is_mx) {
    FOR_EACH_RANK(rank) {
      const factors *f = draw(rank, M, 0, is_mx, DIMS(M * rank_count, width));
      if (is_mx)
        LAUNCH(aclnnQuantMatmulAlltoAllV2, FACTORS(f), NULL, SCALES(f), NULL, NULL, NULL, NULL,
               group, "ccu", MX, MX, 0, -1, 0, false, false, f->y->handle);
      else
        LAUNCH(aclnnQuantMatmulAlltoAll, FACTORS(f), NULL, SCALES(f), NULL, NULL, NULL, NULL, group,
               BY_TENSOR, BY_TENSOR, 0, -1, 0, false, false, f->y->handle);
    }
    wait_for_ranks();
    for (int64_t rank = 0; rank < rank_count; ++rank) {
      test_tensor *y = all[rank].y;
      for (int64_t at = 0; at < y->numel; ++at) {
        const factors *from = &all[at / width / M];
        y->values[at] = element(from, at / width % M, from, 0, rank * width + at % width);
      }
      test_check(y, 1e-5);
    }
  }
  assert_fails(PHASE_ONE(aclnnQuantMatmulAlltoAll, FACTORS(all), NULL, SCALES(all), NULL, NULL,
                         NULL, NULL, group, BY_ROW, MX, 0, -1, 0, false, false, all->y->handle),
               161002, "x1QuantMode is 3");
}

static void test_all_gather(void **state) {
  (void)state;
  for (int is_mx = 0; is_mx < 2; ++is_mx) {
    FOR_EACH_RANK(rank) {
      const factors *f = draw(rank, M, 0, is_mx, DIMS(M * rank_count, N));
      LAUNCH(aclnnAllGatherMatmulV2, FACTORS(f), NULL, SCALES(f), NULL, 0, group, 0, 0, 1, 0, "ccu",
             f->y->handle, NULL, NULL);
    }
    wait_for_ranks();
    for (const factors *f = all; f < all + rank_count; ++f) {
      for (int64_t at = 0; at < f->y->numel; ++at)
        f->y->values[at] = element(&all[at / N / M], at / N % M, f, 0, at % N);
      test_check(f->y, 1e-5);
    }
  }
}

// Every row has 127 for its largest magnitude, so quantizing it changes nothing.
static void test_all_to_all_and_quantizing(void **state) {
  (void)state;
  const int64_t rows = M / rank_count, depth = K * rank_count;
  for (int version = 1; version <= 2; ++version) {
    FOR_EACH_RANK(rank) {
      factors *f = &all[rank];
      *f = (factors){any_input(ACL_FLOAT16, DIMS(M, K), -99, 99), NULL,
                     any_input(ACL_INT8, DIMS(depth, N), -9, 9),
                     any_input(ACL_FLOAT, DIMS(N), 0, 0.01),
                     .y = any_output(ACL_FLOAT, DIMS(rows, N))};
      for (int64_t at = 0; at < f->x->numel; ++at)
        f->x->values[at] = at % K ? rint(f->x->values[at]) : 127;
      test_upload(f->x);
      aclTensor *scale = f->weight_scale->handle;
      if (version == 1)
        LAUNCH(aclnnAlltoAllQuantMatmul, FACTORS(f), NULL, NULL, scale, NULL, NULL, NULL, group,
               NULL, 7, BY_COLUMN, 0, -1, ACL_INT8, 0, false, false, f->y->handle, NULL);
      else
        LAUNCH(aclnnAlltoAllQuantMatmulV2, FACTORS(f), NULL, NULL, scale, NULL, NULL, NULL, group,
               "ccu", NULL, 7, BY_COLUMN, 0, -1, ACL_INT8, 0, false, false, f->y->handle, NULL);
    }
    wait_for_ranks();
    for (int64_t rank = 0; rank < rank_count; ++rank) {
      const factors *f = &all[rank];
      for (int64_t at = 0; at < f->y->numel; ++at) {
        for (int64_t from = 0; from < rank_count; ++from)
          f->y->values[at] += f->weight_scale->values[at % N] *
                              dot(all[from].x->values + (rank * rows + at / N) * K,
                                  f->weight->values + from * K * N + at % N, N, K);
      }
      test_check(f->y, 1e-5);
    }
  }
}

// Each rank has a row for each of the two experts of each rank.
static void launch_experts(const factors *f, bool is_mx, bool sends_first) {
  test_dims ones = {2 * rank_count, {1, 1, 1, 1, 1, 1}};
  aclIntArray *counts = test_ints(ones);
  aclTensor *y = f->y->handle;
#define OPERANDS FACTORS(f), SCALES(f), NULL, NULL, NULL, NULL, NULL, NULL
  if (sends_first && is_mx)
    LAUNCH(aclnnAlltoAllvQuantGroupedMatMulV2, OPERANDS, MX, MX, 0, 0, group, "ccu", rank_count,
           counts, counts, false, false, 0, false, y, NULL, NULL);
  else if (sends_first)
    LAUNCH(aclnnAlltoAllvQuantGroupedMatMul, OPERANDS, BY_TENSOR, BY_TENSOR, 0, 0, group,
           rank_count, counts, counts, false, false, 0, false, y, NULL, NULL);
  else if (is_mx)
    LAUNCH(aclnnQuantGroupedMatMulAlltoAllvV2, OPERANDS, NULL, MX, MX, 0, 0, 0, -1, 0, group, "ccu",
           rank_count, counts, counts, false, false, y, NULL);
  else
    LAUNCH(aclnnQuantGroupedMatMulAlltoAllv, OPERANDS, NULL, BY_TENSOR, BY_TENSOR, 0, 0, 0, -1, 0,
           group, rank_count, counts, counts, false, false, y, NULL);
#undef OPERANDS
}

static void test_experts(void **state) {
  (void)state;
  const int64_t rows = 2 * rank_count;
  for (int form = 0; form < 4; ++form) {
    const bool is_mx = form & 1, sends_first = form & 2;
    FOR_EACH_RANK(rank)
    launch_experts(draw(rank, rows, 2, is_mx, DIMS(rows, N)), is_mx, sends_first);
    wait_for_ranks();
    for (int64_t rank = 0; rank < rank_count; ++rank) {
      test_tensor *y = all[rank].y;
      // Rows are by expert and then by rank where they are multiplied, and otherwise the other way.
      for (int64_t at = 0; at < y->numel; ++at) {
        const int64_t row = at / N;
        const int64_t expert = sends_first ? row / rank_count : row % 2;
        const factors *other = &all[sends_first ? row % rank_count : row / 2];
        y->values[at] = sends_first
                            ? element(other, 2 * rank + expert, &all[rank], expert, at % N)
                            : element(other, expert * rank_count + rank, other, expert, at % N);
      }
      test_check(y, 1e-5);
    }
  }
}

int main(void) {
  const struct CMUnitTest cases[] = {
      TEST_CASE(test_product_and_all_to_all), TEST_CASE(test_all_gather),
      TEST_CASE(test_all_to_all_and_quantizing), TEST_CASE(test_experts)};
  return RANKS_MAIN(cases);
}
