// Matrix products with a collective before or after them.
#include "aclnnop/aclnn_all_gather_matmul.h"
#include "aclnnop/aclnn_all_gather_matmul_v2.h"
#include "aclnnop/aclnn_allto_all_matmul.h"
#include "aclnnop/aclnn_distribute_barrier.h"
#include "aclnnop/aclnn_matmul_all_reduce.h"
#include "aclnnop/aclnn_matmul_allto_all.h"
#include "aclnnop/aclnn_matmul_reduce_scatter.h"
#include "aclnnop/aclnn_matmul_reduce_scatter_v2.h"
#include "aclnnop/aclnn_quant_matmul_all_reduce.h"
#include "aclnnop/aclnn_quant_matmul_all_reduce_v4.h"
#include "aclnnop/aclnn_weight_quant_matmul_all_reduce.h"
#include "ops/collective/group.h"

// Large enough that the exchanges take more than their greetings.
enum { M = 96, K = 18, N = 132 };

// Each rank's share is rounded to float16 before the sum.
static const double tolerance = 4e-3;

typedef struct operands {
  test_tensor *x1, *x2, *bias, *x3, *row_scale, *column_scale, *offset, *out, *kept;
} operands;

static operands all[MAX_RANKS];

typedef enum form { PLAIN, INTEGER, WEIGHT } form;

static operands *draw(int64_t rank, form kind, int64_t rows, int64_t depth, test_dims out) {
  operands *o = &all[rank];
  const aclDataType half = ACL_FLOAT16;
  *o = (operands){
      kind == INTEGER ? any_input(ACL_INT8, DIMS(rows, K), -9, 9)
                      : any_input(half, DIMS(rows, K), -1, 1),
      kind == PLAIN ? any_input(half, DIMS(depth, N), -0.5, 0.5)
                    : any_input(ACL_INT8, DIMS(depth, N), -9, 9),
      kind == INTEGER ? any_input(ACL_INT32, DIMS(N), -9, 9) : any_input(half, DIMS(N), -1, 1),
      .out = any_output(half, out)};
  if (kind == INTEGER) o->column_scale = any_input(ACL_FLOAT, DIMS(N), 0, 0.01);
  if (kind == WEIGHT) o->column_scale = any_input(half, DIMS(N), 0, 0.05);
  if (kind == WEIGHT) o->offset = any_input(half, DIMS(N), -2, 2);
  return o;
}

// Element (i, j) of the product of one rank's rows and another's columns.
static double element(const operands *left, const operands *right, int64_t i, int64_t j) {
  const double *row = left->x1->values + i * K;
  double sum = dot(row, right->x2->values + j, N, K);
  if (right->offset)
    sum = (sum + dot(row, right->offset->values + j, 0, K)) * right->column_scale->values[j];
  sum += right->bias->values[j];
  if (right->column_scale && !right->offset) sum *= right->column_scale->values[j];
  if (left->row_scale) sum *= left->row_scale->values[i];
  return sum + (left->x3 ? left->x3->values[i * N + j] : 0);
}

// Each rank gets all rows of the sum, or its own part of them.
static void check_sums(void) {
  wait_for_ranks();
  for (int64_t rank = 0; rank < rank_count; ++rank) {
    test_tensor *out = all[rank].out;
    const int64_t first = out->numel == (int64_t)M * N ? 0 : rank * out->numel;
    for (int64_t at = 0; at < out->numel; ++at)
      for (const operands *o = all; o < all + rank_count; ++o)
        out->values[at] += element(o, o, (first + at) / N, (first + at) % N);
    test_check(out, tolerance);
  }
}

#define H(tensor) ((tensor) ? (tensor)->handle : NULL)

static void test_all_reduce(void **state) {
  (void)state;
  for (int version = 1; version <= 3; ++version) {
    FOR_EACH_RANK(rank) {
      operands *o = draw(rank, PLAIN, M, K, version == 1 ? DIMS(2, M / 2, N) : DIMS(M, N));
      if (version == 1) o->x1 = any_input(ACL_FLOAT16, DIMS(2, M / 2, K), -1, 1);
      if (version > 1) o->x3 = any_input(ACL_FLOAT16, DIMS(M, N), -1, 1);
      aclTensor *x1 = o->x1->handle, *x2 = o->x2->handle, *bias = o->bias->handle;
      if (version == 1)
        LAUNCH(aclnnMatmulAllReduce, x1, x2, bias, group, "sum", 0, 1, o->out->handle);
      if (version == 2)
        LAUNCH(aclnnMatmulAllReduceV2, x1, x2, bias, H(o->x3), group, "sum", 0, 1, o->out->handle);
      if (version == 3)
        LAUNCH(aclnnMatmulAllReduceV3, x1, x2, bias, H(o->x3), group, "sum", "ai_cpu", 0, 1,
               o->out->handle);
    }
    check_sums();
  }
}

static void test_all_reduce_of_integers(void **state) {
  (void)state;
  for (int version = 1; version <= 5; ++version) {
    FOR_EACH_RANK(rank) {
      operands *o = draw(rank, INTEGER, M, K, DIMS(M, N));
      o->x3 = any_input(ACL_FLOAT16, DIMS(M, N), -1, 1);
      if (version > 1) o->row_scale = any_input(ACL_FLOAT, DIMS(M), 0, 1);
      if (version == 1)
        LAUNCH(aclnnQuantMatmulAllReduce, H(o->x1), H(o->x2), H(o->bias), H(o->x3),
               H(o->column_scale), group, "sum", 0, 1, H(o->out));
      if (version == 3)
        LAUNCH(aclnnQuantMatmulAllReduceV3, H(o->x1), H(o->x2), H(o->bias), H(o->x3),
               H(o->column_scale), H(o->row_scale), NULL, NULL, group, "sum", 0, 1, H(o->out));
      if (version == 4)
        LAUNCH(aclnnQuantMatmulAllReduceV4, H(o->x1), H(o->x2), H(o->bias), H(o->x3),
               H(o->row_scale), H(o->column_scale), NULL, NULL, group, "sum", 0, 1, 0, 0,
               H(o->out));
      if (version == 5)
        LAUNCH(aclnnQuantMatmulAllReduceV5, H(o->x1), H(o->x2), H(o->bias), H(o->x3),
               H(o->row_scale), H(o->column_scale), NULL, NULL, group, "sum", "ai_cpu", 0, 1, 0, 0,
               H(o->out));
      if (version == 2)
        LAUNCH(aclnnQuantMatmulAllReduceV2, H(o->x1), H(o->x2), H(o->bias), H(o->x3),
               H(o->column_scale), H(o->row_scale), group, "sum", 0, 1, H(o->out));
    }
    check_sums();
  }
}

static void test_all_reduce_with_integer_weights(void **state) {
  (void)state;
  for (int version = 1; version <= 2; ++version) {
    FOR_EACH_RANK(rank) {
      operands *o = draw(rank, WEIGHT, M, K, DIMS(M, N));
      if (version == 2) o->x3 = any_input(ACL_FLOAT16, DIMS(M, N), -1, 1);
      if (version == 1)
        LAUNCH(aclnnWeightQuantMatmulAllReduce, H(o->x1), H(o->x2), H(o->bias), H(o->column_scale),
               H(o->offset), NULL, group, "sum", 0, 1, 0, H(o->out));
      else
        LAUNCH(aclnnWeightQuantMatmulAllReduceV2, H(o->x1), H(o->x2), H(o->bias),
               H(o->column_scale), H(o->offset), H(o->x3), group, "sum", "aiv", 0, 1, 0, H(o->out));
    }
    check_sums();
  }
}

static void test_reduce_scatter(void **state) {
  (void)state;
  for (form kind = PLAIN; kind <= INTEGER; ++kind) {
    FOR_EACH_RANK(rank) {
      operands *o = draw(rank, kind, M, K, DIMS(M / rank_count, N));
      if (kind == INTEGER) o->row_scale = any_input(ACL_FLOAT, DIMS(M, 1), 0, 1);
      if (kind == PLAIN)
        LAUNCH(aclnnMatmulReduceScatter, H(o->x1), H(o->x2), H(o->bias), group, "sum", 0, 1,
               H(o->out));
      else
        LAUNCH(aclnnMatmulReduceScatterV2, H(o->x1), H(o->x2), H(o->bias), H(o->row_scale),
               H(o->column_scale), NULL, 0, group, "sum", 0, 1, 0, "aiv", H(o->out), NULL);
    }
    check_sums();
  }
}

static void test_all_gather(void **state) {
  (void)state;
  for (form kind = PLAIN; kind <= INTEGER; ++kind) {
    FOR_EACH_RANK(rank) {
      operands *o = draw(rank, kind, M, K, DIMS(M * rank_count, N));
      o->kept = any_output(o->x1->dtype, rank == 1 ? DIMS(0) : DIMS(M * rank_count, K));
      if (kind == INTEGER) o->row_scale = any_input(ACL_FLOAT, DIMS(M, 1), 0, 1);
      if (kind == PLAIN)
        LAUNCH(aclnnAllGatherMatmul, H(o->x1), H(o->x2), H(o->bias), group, 0, 0, 1, H(o->out),
               H(o->kept));
      else
        LAUNCH(aclnnAllGatherMatmulV2, H(o->x1), H(o->x2), H(o->bias), H(o->row_scale),
               H(o->column_scale), NULL, 0, group, 0, 0, 1, 0, "aiv", H(o->out), H(o->kept), NULL);
    }
    wait_for_ranks();
    for (const operands *o = all; o < all + rank_count; ++o) {
      for (int64_t at = 0; at < o->out->numel; ++at)
        o->out->values[at] = element(&all[at / N / M], o, at / N % M, at % N);
      for (int64_t at = 0; at < o->kept->numel; ++at)
        o->kept->values[at] = all[at / K / M].x1->values[at % ((int64_t)M * K)];
      test_check(o->out, 1e-5);
      test_check(o->kept, 0);
    }
  }
}

static void test_product_and_all_to_all(void **state) {
  (void)state;
  const int64_t width = N / rank_count;
  for (int version = 1; version <= 2; ++version) {
    FOR_EACH_RANK(rank) {
      const operands *o = draw(rank, PLAIN, M, K, DIMS(M * rank_count, width));
      test_tensor *transposed = any_input(ACL_FLOAT16, DIMS(N, K), 0, 0);
      for (int64_t at = 0; at < transposed->numel; ++at)
        transposed->values[at] = o->x2->values[at % K * N + at / K];
      test_upload(transposed);
      if (version == 1)
        LAUNCH(aclnnMatmulAlltoAll, H(o->x1), H(o->x2), H(o->bias), NULL, group, false, false,
               H(o->out));
      else
        LAUNCH(aclnnMatmulAlltoAllV2, H(o->x1), transposed->handle, H(o->bias),
               test_ints(DIMS(-1, -2)), group, "ccu", false, true, H(o->out));
    }
    wait_for_ranks();
    for (int64_t rank = 0; rank < rank_count; ++rank) {
      test_tensor *out = all[rank].out;
      for (int64_t at = 0; at < out->numel; ++at) {
        const operands *from = &all[at / width / M];
        out->values[at] = element(from, from, at / width % M, rank * width + at % width);
      }
      test_check(out, 1e-5);
    }
  }
}

static void test_all_to_all_and_product(void **state) {
  (void)state;
  const int64_t rows = M / rank_count;
  const int64_t depth = K * rank_count;
  for (int version = 1; version <= 2; ++version) {
    FOR_EACH_RANK(rank) {
      operands *o = draw(rank, PLAIN, M, depth, DIMS(rows, N));
      o->kept = any_output(ACL_FLOAT16, DIMS(rows, depth));
      if (version == 1)
        LAUNCH(aclnnAlltoAllMatmul, H(o->x1), H(o->x2), H(o->bias), test_ints(DIMS(-2, -1)), group,
               false, false, H(o->out), H(o->kept));
      else
        LAUNCH(aclnnAlltoAllMatmulV2, H(o->x1), H(o->x2), H(o->bias), NULL, group, "ccu", false,
               false, H(o->out), NULL);
    }
    wait_for_ranks();
    for (int64_t rank = 0; rank < rank_count; ++rank) {
      const operands *o = &all[rank];
      for (int64_t at = 0; at < o->kept->numel; ++at)
        o->kept->values[at] =
            all[at % depth / K].x1->values[(rank * rows + at / depth) * K + at % K];
      for (int64_t at = 0; at < o->out->numel; ++at)
        o->out->values[at] = o->bias->values[at % N] + dot(o->kept->values + at / N * depth,
                                                           o->x2->values + at % N, N, depth);
      test_check(o->out, 1e-5);
      if (version == 1) test_check(o->kept, 0);
    }
  }
}

static void test_a_barrier_holds_its_stream_until_all_have_come(void **state) {
  (void)state;
  for (int version = 1; version <= 2; ++version) {
    FOR_EACH_RANK(rank) {
      aclTensor *x = any_output(ACL_FLOAT, DIMS(1))->handle;
      if (version == 1)
        LAUNCH(aclnnDistributeBarrier, x, group, rank_count);
      else
        LAUNCH(aclnnDistributeBarrierV2, x, NULL, NULL, group, rank_count);
      if (rank < rank_count - 1)
        assert_fails(aclrtSynchronizeStreamWithTimeout(NULL, 10), ACL_ERROR_RT_STREAM_SYNC_TIMEOUT,
                     "");
    }
    wait_for_ranks();
  }
}

static void test_a_captured_operator_follows_its_operands(void **state) {
  (void)state;
  aclrtStream streams[MAX_RANKS] = {0};
  aclmdlRI graphs[MAX_RANKS] = {0};
  FOR_EACH_RANK(rank) {
    const operands *o = draw(rank, PLAIN, M, K, DIMS(M, N));
    assert_ok(PHASE_ONE(aclnnMatmulAllReduce, H(o->x1), H(o->x2), H(o->bias), group, "sum", 0, 1,
                        H(o->out)));
    void *workspace = test_allocate_device(test_workspace_size);
    assert_ok(aclrtCreateStream(&streams[rank]));
    assert_ok(aclmdlRICaptureBegin(streams[rank], ACL_MODEL_RI_CAPTURE_MODE_RELAXED));
    assert_ok(aclnnMatmulAllReduce(workspace, test_workspace_size, test_executor, streams[rank]));
    assert_ok(aclmdlRICaptureEnd(streams[rank], &graphs[rank]));
  }
  for (int replay = 0; replay < 2; ++replay) {
    FOR_EACH_RANK(rank) {
      all[rank].x1->values[0] = replay;
      test_upload(all[rank].x1);
      memset(all[rank].out->values, 0, sizeof(double) * M * N);
      assert_ok(aclmdlRIExecuteAsync(graphs[rank], NULL));
    }
    check_sums();
  }
  for (int64_t rank = 0; rank < rank_count; ++rank)
    assert_ok(aclmdlRIDestroy(graphs[rank]) | aclrtDestroyStream(streams[rank]));
}

static void test_refusals(void **state) {
  (void)state;
  const operands *o = draw(0, PLAIN, 4, K, DIMS(4, N));
  aclTensor *x1 = H(o->x1), *x2 = H(o->x2), *out = H(o->out);
  assert_fails(PHASE_ONE(aclnnMatmulAllReduce, x1, x2, NULL, "other", "sum", 0, 1, out), 161002,
               "group is \"other\"");
  assert_fails(PHASE_ONE(aclnnMatmulAllReduce, x1, x2, NULL, group, "max", 0, 1, out), 161002,
               "reduceOp is \"max\"");
  assert_fails(PHASE_ONE(aclnnMatmulAllReduce, x1, x2, x1, group, "sum", 0, 1, out), 161002,
               "bias");
  assert_fails(PHASE_ONE(aclnnDistributeBarrier, x1, group, 4), 161002, "worldSize is 4");
  assert_fails(
      PHASE_ONE(aclnnMatmulAlltoAll, x1, x2, NULL, test_ints(DIMS(0, 1)), group, false, false, out),
      161002, "[-1, -2]");
  if (rank_count > 1)
    assert_fails(PHASE_ONE(aclnnMatmulReduceScatter, x1, x2, NULL, group, "sum", 0, 1, out), 161002,
                 "multiple of the 3 ranks");
}

int main(void) {
  const struct CMUnitTest cases[] = {
      TEST_CASE(test_all_reduce),
      TEST_CASE(test_all_reduce_of_integers),
      TEST_CASE(test_all_reduce_with_integer_weights),
      TEST_CASE(test_reduce_scatter),
      TEST_CASE(test_all_gather),
      TEST_CASE(test_product_and_all_to_all),
      TEST_CASE(test_all_to_all_and_product),
      TEST_CASE(test_a_barrier_holds_its_stream_until_all_have_come),
      TEST_CASE(test_a_captured_operator_follows_its_operands),
      TEST_CASE(test_refusals),
  };
  return RANKS_MAIN(cases);
}
