// The legacy single-operator interface.
#include "acl/acl_op_compiler.h"
#include "runtime/fixture.h"

static const int64_t dims[] = {1, 2, 3, 1};

// Pinned, so that both the host and any device can reach them.
enum { INPUT_BYTES = 6 * sizeof(float), OUTPUT_BYTES = 48 * sizeof(float) };
static float *input;
static float *output;

static int start_with_buffers(void **state) {
  if (start_runtime(state) || aclrtMallocHost((void **)&input, INPUT_BYTES) ||
      aclrtMallocHost((void **)&output, OUTPUT_BYTES))
    return 1;
  memset(output, 0, OUTPUT_BYTES);
  return 0;
}

static int stop_with_buffers(void **state) {
  return aclrtFreeHost(input) || aclrtFreeHost(output) || stop_runtime(state);
}

#define legacy_test(test) \
  cmocka_unit_test_setup_teardown(test, start_with_buffers, stop_with_buffers)

static aclTensorDesc *describe(aclDataType dtype, int rank, aclFormat format) {
  aclTensorDesc *desc = aclCreateTensorDesc(dtype, rank, dims, format);
  assert_non_null(desc);
  return desc;
}

// Destroys everything straight after the call, as clients do.
static aclError run(const char *type, aclTensorDesc *output_desc, size_t output_bytes) {
  const aclTensorDesc *from = describe(ACL_FLOAT, 4, ACL_FORMAT_NCHW);
  const aclTensorDesc *to = output_desc;
  const aclDataBuffer *source = aclCreateDataBuffer(input, INPUT_BYTES);
  aclDataBuffer *target = aclCreateDataBuffer(output, output_bytes);
  aclopAttr *attr = aclopCreateAttr();
  assert_ok(aclopSetAttrListInt(attr, "unused", 4, dims));
  const aclError error = aclopCompileAndExecute(type, 1, &from, &source, 1, &to, &target, attr,
                                                ACL_ENGINE_SYS, ACL_COMPILE_SYS, NULL, stream);
  aclopDestroyAttr(attr);
  aclDestroyTensorDesc(from);
  aclDestroyTensorDesc(to);
  assert_ok(aclDestroyDataBuffer(source) | aclDestroyDataBuffer(target));
  return error;
}

static void test_identity_copies_in_stream_order(void **state) {
  (void)state;
  gate blocker;
  close_gate(&blocker, stream);
  assert_ok(run("Identity", describe(ACL_FLOAT, 4, ACL_FORMAT_ND), INPUT_BYTES));
  for (int i = 0; i < 6; ++i) input[i] = (float)i + 1;
  assert_true(output[5] == 0);
  open_gate_and_wait(&blocker, stream);
  assert_memory_equal(output, input, INPUT_BYTES);
}

// As a storage format of the same origin, and as a description of the stored bytes alone.
static void test_conversions_rearrange(void **state) {
  (void)state;
  for (int i = 0; i < 6; ++i) input[i] = (float)i + 1;
  for (int round = 0; round < 4; ++round) {
    const bool tiles = round >= 2;
    const aclFormat format = tiles ? ACL_FORMAT_NC1HWC0 : ACL_FORMAT_NHWC;
    const int64_t *stored = tiles ? (int64_t[]){1, 1, 3, 1, 16} : (int64_t[]){1, 3, 1, 2};
    aclTensorDesc *desc = round % 2 ? aclCreateTensorDesc(ACL_FLOAT, 4 + tiles, stored, format)
                                    : describe(ACL_FLOAT, 4, ACL_FORMAT_NCHW);
    assert_ok(aclSetTensorFormat(desc, format) | aclSetTensorShape(desc, 4 + tiles, stored));
    for (int i = 0; i < 48; ++i) output[i] = -1;
    assert_ok(run(round % 2 ? "TransData" : "Identity", desc, OUTPUT_BYTES));
    assert_ok(aclrtSynchronizeStream(stream));
    const int width = tiles ? 16 : 2;
    for (int i = 0; i < 3 * width; ++i)
      assert_true(output[i] == (i % width < 2 ? input[i % width * 3 + i / width] : 0));
  }
}

static void test_everything_else_is_refused(void **state) {
  (void)state;
  assert_fails(run("Nope", describe(ACL_FLOAT, 4, ACL_FORMAT_ND), 24), 100024, "\"Nope\"");
  assert_fails(run("Conv2D", describe(ACL_FLOAT, 4, ACL_FORMAT_ND), 24), 107000,
               "Conv2D has 1 inputs");
  assert_fails(run("Identity", describe(ACL_FLOAT, 4, ACL_FORMAT_FRACTAL_NZ), 24), 107000,
               "output[0]: the buffer has 24 bytes, but shape [1, 2, 1, 1, 16, 16] needs 2048");
  assert_fails(run("Identity", describe(ACL_INT32, 4, ACL_FORMAT_ND), 24), 107000, "int32");
  assert_fails(run("Identity", describe(ACL_FLOAT, 2, ACL_FORMAT_ND), 24), 107000,
               "output[0] has shape [1, 2]");
  assert_fails(run("Identity", describe(ACL_FLOAT, 4, ACL_FORMAT_ND), 20), 107000, "needs 24");
  assert_fails(run("Identity", NULL, 24), 107000, "desc is null");
}

// Runs `type` on the input, as [2, 3], and on `second`. Destroys that and the attributes.
static aclError run_with(const char *type, aclTensorDesc *second, void *second_data,
                         aclopAttr *attr, aclTensorDesc *result) {
  aclTensorDesc *descs[] = {aclCreateTensorDesc(ACL_FLOAT, 2, dims + 1, ACL_FORMAT_ND), second};
  aclDataBuffer *buffers[] = {aclCreateDataBuffer(input, INPUT_BYTES),
                              aclCreateDataBuffer(second_data, second_data ? 8 : 0),
                              aclCreateDataBuffer(output, OUTPUT_BYTES)};
  for (int i = 0; i < 6; ++i) input[i] = (float)i;
  const aclError error =
      aclopCompileAndExecuteV2(type, second ? 2 : 1, descs, buffers, 1, &result, &buffers[2], attr,
                               ACL_ENGINE_SYS, ACL_COMPILE_SYS, NULL, stream);
  for (int i = 0; i < 3; ++i) assert_ok(aclDestroyDataBuffer(buffers[i]));
  aclDestroyTensorDesc(descs[0]);
  aclDestroyTensorDesc(second);
  aclopDestroyAttr(attr);
  return error;
}

static void test_constants_are_copied_or_fetched(void **state) {
  (void)state;
  aclTensorDesc *sums = aclCreateTensorDesc(ACL_FLOAT, 1, dims + 1, ACL_FORMAT_ND);
  aclTensorDesc *axes = describe(ACL_INT32, 1, ACL_FORMAT_ND);
  int32_t axis = 1;
  assert_ok(aclSetTensorConst(axes, &axis, sizeof axis));
  axis = 7;
  assert_ok(run_with("ReduceSum", axes, NULL, NULL, sums));
  assert_true(output[0] == 3 && output[1] == 12);

  void *on_device = NULL;
  assert_ok(aclrtMalloc(&on_device, 8, ACL_MEM_MALLOC_HUGE_FIRST));
  assert_ok(aclrtMemsetAsync(on_device, 8, 0xff, 8, stream));
  assert_ok(run_with("ReduceMax", describe(ACL_INT64, 1, ACL_FORMAT_ND), on_device, NULL, sums));
  assert_true(output[0] == 2 && output[1] == 5);
  assert_ok(aclrtFree(on_device));

  axes = describe(ACL_INT64, 1, ACL_FORMAT_ND);
  assert_fails(aclSetTensorConst(axes, NULL, 4), 107000, "dataBuffer is null");
  assert_ok(aclSetTensorConst(axes, &axis, sizeof axis));
  assert_fails(run_with("ReduceSum", axes, NULL, NULL, sums), 107000, "input[1]: the buffer has 4");
  aclDestroyTensorDesc(sums);
}

static void test_attributes_pick_a_row_or_are_refused(void **state) {
  (void)state;
  aclTensorDesc *y = aclCreateTensorDesc(ACL_FLOAT, 2, dims + 1, ACL_FORMAT_ND);
  aclopAttr *attr = aclopCreateAttr();
  assert_ok(aclopSetAttrString(attr, "base", "replaced by a shorter value"));
  assert_ok(aclopSetAttrListString(attr, "unread", 1, (const char *[]){"a"}));
  assert_ok(aclopSetAttrListDataType(attr, "types", 1, (aclDataType[]){ACL_INT8}));
  assert_ok(aclopSetAttrFloat(attr, "base", 2));
  assert_ok(run_with("Log", NULL, NULL, attr, y));
  assert_true(output[1] == 0 && output[2] == 1 && output[4] == 2);

  assert_ok(aclopSetAttrFloat(attr = aclopCreateAttr(), "base", 3));
  assert_fails(run_with("Log", NULL, NULL, attr, y), 107000, "the attribute base is 3, but");
  assert_fails(run_with("ThresholdV2D", NULL, NULL, NULL, y), 107000, "threshold is not set");
  assert_ok(aclopSetAttrString(attr = aclopCreateAttr(), "diagonal", "one"));
  assert_fails(run_with("Tril", NULL, NULL, attr, y), 107000, "must be one integer");
  aclDestroyTensorDesc(y);
}

static void test_a_shape_may_follow_from_the_data(void **state) {
  (void)state;
  aclTensorDesc *places = aclCreateTensorDesc(ACL_INT64, 2, (int64_t[]){6, 2}, ACL_FORMAT_ND);
  assert_ok(run_with("NonZero", NULL, NULL, NULL, places));
  assert_true(aclGetTensorDescDim(places, 0) == 5 && aclGetTensorDescDim(places, 2) == -1);
  assert_memory_equal(output, ((int64_t[]){0, 1, 0, 2, 1, 0, 1, 1, 1, 2}), 80);
  aclDestroyTensorDesc(places);
}

static void test_descriptors_read_back_until_destroyed(void **state) {
  (void)state;
  int64_t dim = 0;
  aclTensorDesc *desc = describe(ACL_FLOAT16, 3, ACL_FORMAT_NCL);
  aclSetTensorDescName(desc, "x");
  assert_ok(aclGetTensorDescDimV2(desc, 2, &dim));
  assert_true(dim == 3 && aclGetTensorDescNumDims(desc) == 3 && aclGetTensorDescSize(desc) == 12);
  assert_true(aclGetTensorDescElementCount(desc) == 6 &&
              aclGetTensorDescFormat(desc) == ACL_FORMAT_NCL);
  assert_string_equal(aclGetTensorDescName(desc), "x");
  assert_fails(aclGetTensorDescDimV2(desc, 3, &dim), 107000, "index is 3");
  assert_ok(aclSetTensorOriginShape(desc, 2, dims) | aclSetTensorOriginFormat(desc, ACL_FORMAT_NC));
  assert_ok(aclSetTensorStorageShape(desc, 1, dims + 1) |
            aclSetTensorStorageFormat(desc, ACL_FORMAT_ND));
  assert_true(aclGetTensorDescNumDims(desc) == 2 && aclGetTensorDescSize(desc) == 4 &&
              aclGetTensorDescFormat(desc) == ACL_FORMAT_NC);
  assert_fails(aclopSetAttrInt((aclopAttr *)desc, "a", 1), 107017, "must be a set of attributes");
  aclDestroyTensorDesc(desc);
  assert_int_equal(aclGetTensorDescType(desc), ACL_DT_UNDEFINED);
  assert_fails(aclSetTensorFormat(desc, ACL_FORMAT_ND), 107017, "destroyed");
  assert_null(aclCreateTensorDesc(ACL_FLOAT, 26, dims, ACL_FORMAT_ND));

  aclDataBuffer *buffer = aclCreateDataBuffer(NULL, 0);
  assert_ok(aclUpdateDataBuffer(buffer, input, 8));
  assert_true(aclGetDataBufferAddr(buffer) == input && aclGetDataBufferSizeV2(buffer) == 8);
  assert_int_equal(aclGetDataBufferSize(buffer), 8);
  assert_ok(aclDestroyDataBuffer(buffer));
  assert_fails(aclDestroyDataBuffer(buffer), 107017, "destroyed");
}

static void test_compile_options_read_back(void **state) {
  (void)state;
  char text[8] = "";
  assert_int_equal(aclGetCompileoptSize(ACL_OP_JIT_COMPILE), 8);
  assert_fails(aclGetCompileopt(ACL_OP_JIT_COMPILE, text, 7), 107000, "needs 8");
  assert_ok(aclGetCompileopt(ACL_OP_JIT_COMPILE, text, 8));
  assert_string_equal(text, "disable");
  assert_int_equal(aclGetCompileoptSize(ACL_ALLOW_HF32), 0);
  assert_ok(aclSetCompileopt(ACL_ALLOW_HF32, "10"));
  assert_ok(aclGetCompileopt(ACL_ALLOW_HF32, text, 8));
  assert_string_equal(text, "10");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      legacy_test(test_identity_copies_in_stream_order),
      legacy_test(test_conversions_rearrange),
      legacy_test(test_everything_else_is_refused),
      legacy_test(test_constants_are_copied_or_fetched),
      legacy_test(test_attributes_pick_a_row_or_are_refused),
      legacy_test(test_a_shape_may_follow_from_the_data),
      legacy_test(test_descriptors_read_back_until_destroyed),
      legacy_test(test_compile_options_read_back),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
