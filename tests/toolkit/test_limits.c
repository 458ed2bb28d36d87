// Each limit of docs/runtime.md that refuses: a request at it is taken, and one past it is named.
// The figures are written out, so that a changed constant fails here until the page follows.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "acl/acl.h"
#include "aclnnop/aclnn_affine_grid.h"
#include "aclnnop/aclnn_flash_attention_score.h"
#include "aclnnop/aclnn_grouped_matmul_v4.h"
#include "aclnnop/aclnn_index.h"
#include "aclnnop/aclnn_inverse.h"
#include "aclnnop/aclnn_lstm.h"
#include "aclnnop/aclnn_max_pool.h"
#include "aclnnop/aclnn_prompt_flash_attention_v3.h"
#include "aclnnop/aclnn_rotary_position_embedding.h"
#include "aclnnop/aclnn_stft.h"
#include "aclnnop/aclnn_trans_matmul_weight.h"
#include "belay/launcher.h"
#include "support/tensors.h"

#define POWER(exponent) (INT64_C(1) << (exponent))

enum { REFUSED = 161002, NOT_CREATED = -1, MOST_ITEMS = (1 << 20) + 1 };

static int64_t *ones;  // MOST_ITEMS of them
static aclTensor *tensors[4096];
static size_t tensor_count;

// Phase one reads no memory, so these have none.
static aclTensor *describe(aclDataType dtype, const int64_t *dims, int64_t rank,
                           const int64_t *strides, int64_t offset) {
  assert_true(tensor_count < BELAY_COUNT_OF(tensors));
  aclTensor *tensor =
      aclCreateTensor(dims, (uint64_t)rank, dtype, strides, offset, ACL_FORMAT_ND, NULL, 0, NULL);
  if (tensor) tensors[tensor_count++] = tensor;
  return tensor;
}

static aclTensor *floats(test_dims shape) {
  return describe(ACL_FLOAT, shape.dims, shape.rank, NULL, 0);
}

static aclTensorList *lists[4];
static size_t list_count;

// The list owns its members: `count` tensors of one shape.
static aclTensorList *list_of(int64_t count, aclDataType dtype, test_dims shape) {
  for (int64_t i = 0; i < count; ++i) describe(dtype, shape.dims, shape.rank, NULL, 0);
  tensor_count -= (size_t)count;
  return lists[list_count++] =
             aclCreateTensorList((const aclTensor *const *)tensors + tensor_count, (uint64_t)count);
}

static void release(void) {
  while (tensor_count > 0) assert_ok(aclDestroyTensor(tensors[--tensor_count]));
  while (list_count > 0) assert_ok(aclDestroyTensorList(lists[--list_count]));
}

static int planned(aclnnStatus status) {
  return status != 0 ? status : aclDestroyAclOpExecutor(test_executor);
}

#define PLAN(op, ...) \
  planned(op##GetWorkspaceSize(__VA_ARGS__, &test_workspace_size, &test_executor))

static int created(const void *handle) { return handle ? 0 : NOT_CREATED; }

// ---- Descriptors

static int rank(int64_t n) { return created(describe(ACL_INT8, ones, n, NULL, 0)); }
static int elements(int64_t n) { return created(describe(ACL_INT8, &n, 1, NULL, 0)); }
static int reach(int64_t n) { return created(describe(ACL_INT8, (int64_t[]){2}, 1, &n, 0)); }
static int offset(int64_t n) { return created(describe(ACL_INT8, ones, 1, NULL, n)); }

static int array_length(int64_t n) {
  aclIntArray *array = aclCreateIntArray(ones, (uint64_t)n);
  return array ? aclDestroyIntArray(array) : NOT_CREATED;
}

static int list_length(int64_t n) {
  aclTensorList *list = aclCreateTensorList(test_allocate((size_t)n, sizeof(void *)), (uint64_t)n);
  return list ? aclDestroyTensorList(list) : NOT_CREATED;
}

// ---- Operators

static int attend(int64_t queries, int64_t keys, int64_t size) {
  const test_dims query = DIMS(1, 1, queries, size), key = DIMS(1, 1, keys, size);
  const test_dims statistics = DIMS(1, 1, queries, 8);
  return PLAN(aclnnFlashAttentionScore, floats(query), floats(key), floats(key), NULL, NULL, NULL,
              NULL, NULL, 1, 1, INT32_MAX, INT32_MAX, 1, "BNSD", 0, 0, floats(statistics),
              floats(statistics), NULL, floats(query));
}

static int head_size(int64_t n) { return attend(1, 1, n); }
static int queries(int64_t n) { return attend(n, 1, 1); }
static int keys(int64_t n) { return attend(1, n, 1); }

static int sequences(int64_t n) {
  const test_dims shape = DIMS(n, 1, 1, 1);
  const aclIntArray *lengths = test_ints(DIMS(1));
  return PLAN(aclnnPromptFlashAttentionV3, floats(shape), floats(shape), floats(shape), NULL, NULL,
              lengths, lengths, NULL, NULL, NULL, NULL, NULL, 1, 1, INT32_MAX, INT32_MAX, "BNSD", 0,
              0, 0, floats(shape));
}

static int int4_offset(int64_t n) {
  return PLAN(aclnnTransMatmulWeight, describe(ACL_INT4, (int64_t[]){2, 2}, 2, NULL, n));
}

static int rotary_length(int64_t n) {
  const test_dims shape = DIMS(1, 1, 1, n + n % 2);
  return PLAN(aclnnRotaryPositionEmbedding, floats(shape), floats(shape), floats(shape), 0,
              floats(shape));
}

static int indices(int64_t n) {
  return PLAN(aclnnIndex, describe(ACL_FLOAT, ones, n, NULL, 0), list_of(n, ACL_INT64, DIMS(1)),
              floats(DIMS(1)));
}

static int groups(int64_t n) {
  return PLAN(aclnnGroupedMatmulV4, list_of(1, ACL_FLOAT, DIMS(n, 2)),
              list_of(1, ACL_FLOAT, DIMS(n, 2, 2)), NULL, NULL, NULL, NULL, NULL, NULL,
              describe(ACL_INT64, &n, 1, NULL, 0), NULL, NULL, NULL, 3, 0, 0, 0,
              list_of(1, ACL_FLOAT, DIMS(n, 2)), NULL, NULL);
}

static int layers(int64_t n) {
  return PLAN(aclnnLSTM, floats(DIMS(1, 1, 1)), list_of(2 * n, ACL_FLOAT, DIMS(4, 1)),
              list_of(2, ACL_FLOAT, DIMS(n, 1, 1)), NULL, false, n, 0, false, false, false,
              floats(DIMS(1, 1, 1)), floats(DIMS(n, 1, 1)), floats(DIMS(n, 1, 1)), NULL, NULL, NULL,
              NULL, NULL, NULL, NULL);
}

static int plane(int64_t n) {
  const aclIntArray *one = test_ints(DIMS(1, 1));
  return PLAN(aclnnMaxPool, floats(DIMS(1, 1, 1, n)), one, one, 0, test_ints(DIMS(0, 0)), one, 0,
              floats(DIMS(1, 1, 1, n)));
}

static int grid_axis(int64_t n) {
  return PLAN(aclnnAffineGrid, floats(DIMS(1, 2, 3)), test_ints(DIMS(1, 1, 1, n)), false,
              floats(DIMS(1, 1, n, 2)));
}

static int frame_length(int64_t n) {
  return PLAN(aclStft, floats(DIMS(n)), NULL, floats(DIMS(n / 2 + 1, 1, 2)), n, 1, n, false, true,
              false);
}

static int matrix_side(int64_t n) {
  return PLAN(aclnnInverse, floats(DIMS(n, n)), floats(DIMS(n, n)));
}

static belay_status do_nothing(const belay_block *block) {
  (void)block;
  return BELAY_OK;
}

static int blocks(int64_t n) {
  belay_executor *executor = NULL;
  assert_ok(belay_executor_create("blocks", &executor));
  const belay_launcher launcher = {.run = do_nothing, .kind = BELAY_TASK_AI_CORE, .name = "none"};
  const belay_status status =
      belay_executor_add_launcher(executor, &launcher, &(belay_op_args){.block_count = n});
  assert_ok(belay_executor_destroy(executor));
  return status;
}

// ---- The runtime and the tools

static int dumped_tensors(int64_t n) {
  return aclDumpOpTensors("type", "name", test_allocate((size_t)n, sizeof(void *)), (size_t)n, 0,
                          test_stream());
}

static int config_bytes(int64_t n) {
  char path[] = "/tmp/belay-config-XXXXXX";
  const int file = mkstemp(path);
  assert_true(dprintf(file, "%*s", (int)n, "{}") == n && close(file) == 0);
  const aclError error = aclInit(path);
  unlink(path);
  return error == ACL_ERROR_REPEAT_INITIALIZE ? 0 : error;
}

static void requests_are_taken_up_to_each_limit(void **state) {
  (void)state;
  static const struct {
    int (*request)(int64_t n);
    int64_t limit;
    int code;
    const char *message;
  } limits[] = {
      {rank, 25, NOT_CREATED, "viewDims has rank 26, but the limit is 25"},
      {elements, POWER(56), NOT_CREATED, "viewDims is [72057594037927937], but"},
      {reach, POWER(56), NOT_CREATED, "stride is [72057594037927937]"},
      {offset, POWER(56), NOT_CREATED, "offset is 72057594037927937, but must be from 0 to 2^56"},
      {array_length, POWER(20), NOT_CREATED, "size is 1048577, but the limit is 1048576"},
      {list_length, POWER(20), NOT_CREATED, "size is 1048577, but the limit is 1048576"},
      {head_size, 2048, REFUSED, "the head size of query is 2049, but must be from 0 to 2048"},
      {queries, INT32_MAX, REFUSED, "the number of queries is 2147483648"},
      {keys, INT32_MAX, REFUSED, "the number of keys is 2147483648"},
      {sequences, POWER(20), REFUSED, "the number of sequences is 1048577"},
      {int4_offset, 2, REFUSED, "has offset 3, but must start on a whole byte"},
      {rotary_length, 8192, REFUSED, "x has shape [1, 1, 1, 8194], but its last dimension"},
      {indices, 22, REFUSED, "indices has more than the 22 tensors"},
      {groups, 4096, REFUSED, "the number of groups is 4097, but must be from 1 to 4096"},
      {layers, 256, REFUSED, "numLayers is 257, but must be from 1 to 256"},
      {plane, INT32_MAX, REFUSED, "self has the spatial size [1, 2147483648]"},
      {grid_axis, POWER(24), REFUSED, "16777217"},
      {frame_length, POWER(20), REFUSED, "nFft is 1048577, but must be from 1 to 1048576"},
      {matrix_side, POWER(14), REFUSED, "self has shape [16385, 16385], which needs a matrix"},
      {blocks, POWER(24), REFUSED, "the block count is 16777217"},
      {dumped_tensors, 4096, REFUSED, "inputTensorNum is 4097"},
      {config_bytes, 65536, ACL_ERROR_INVALID_FILE_SIZE, "at most 65536 bytes"},
  };
  ones = test_allocate(MOST_ITEMS, sizeof *ones);
  for (size_t i = 0; i < MOST_ITEMS; ++i) ones[i] = 1;
  for (size_t i = 0; i < BELAY_COUNT_OF(limits); ++i) {
    assert_ok(limits[i].request(limits[i].limit));
    release();
    assert_fails(limits[i].request(limits[i].limit + 1), limits[i].code, limits[i].message);
    release();
  }
}

static void handles_run_out_and_come_back(void **state) {
  (void)state;
  aclopAttr **handles = test_allocate(MOST_ITEMS, sizeof(aclopAttr *));
  int64_t count = 0;
  while (count < MOST_ITEMS && (handles[count] = aclopCreateAttr())) ++count;
  assert_in_range(count, POWER(20) - 8, POWER(20));  // the context and its streams have some
  aclrtEvent event = NULL;
  assert_fails(aclrtCreateEvent(&event), 207001, "all 1048576 handles");
  while (count > 0) aclopDestroyAttr(handles[--count]);
  assert_ok(aclrtCreateEvent(&event));
  assert_ok(aclrtDestroyEvent(event));
}

int main(void) {
  const struct CMUnitTest tests[] = {TEST_CASE(requests_are_taken_up_to_each_limit),
                                     TEST_CASE(handles_run_out_and_come_back)};
  return TEST_MAIN(tests);
}
