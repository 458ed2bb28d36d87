// The descriptor calls of aclnn/acl_meta.h, and their codes.
#include "support/tensors.h"

static const int64_t dims[] = {1, 2, 3};

static aclTensor *create(const int64_t *strides, int64_t offset, void *address) {
  return aclCreateTensor(dims, 3, ACL_FLOAT16, strides, offset, ACL_FORMAT_NCL, (int64_t[]){99}, 1,
                         address);
}

static void assert_dims(aclnnStatus (*get)(const aclTensor *, int64_t **, uint64_t *),
                        const aclTensor *tensor, test_dims expected) {
  int64_t *values = NULL;
  uint64_t count = 0;
  assert_fails(get(NULL, &values, &count), 161001, "tensor is null");
  assert_fails(get(tensor, NULL, &count), 161001, "is null");
  assert_fails(get(tensor, &values, NULL), 161001, "Num is null");
  assert_ok(get(tensor, &values, &count));
  assert_int_equal(count, expected.rank);
  assert_memory_equal(values, expected.dims, count * sizeof *values);
  belay_dims_free(values);
}

static void a_tensor_gives_back_what_it_was_told(void **state) {
  (void)state;
  aclTensor *tensor = create(NULL, 7, NULL);
  assert_dims(aclGetViewShape, tensor, DIMS(1, 2, 3));
  assert_dims(aclGetViewStrides, tensor, DIMS(6, 3, 1));
  assert_dims(aclGetStorageShape, tensor, DIMS(99));
  int64_t offset = 0;
  aclFormat format = ACL_FORMAT_ND;
  aclDataType dtype = ACL_FLOAT;
  assert_ok(aclGetViewOffset(tensor, &offset) | aclGetFormat(tensor, &format) |
            aclGetDataType(tensor, &dtype));
  assert_true(offset == 7 && format == ACL_FORMAT_NCL && dtype == ACL_FLOAT16);
  assert_fails(aclGetViewOffset(tensor, NULL), 161001, "offset is null");
  assert_fails(aclGetFormat(NULL, &format), 161001, "tensor is null");
  assert_fails(aclGetDataType(tensor, NULL), 161001, "dataType is null");

  assert_fails(
      aclInitTensor(tensor, (int64_t[]){-1}, 1, ACL_INT8, NULL, 0, ACL_FORMAT_ND, NULL, 0, NULL),
      161002, "viewDims is [-1]");
  assert_dims(aclGetViewShape, tensor, DIMS(1, 2, 3));
  assert_ok(aclInitTensor(tensor, dims + 1, 2, ACL_INT8, dims, 0, ACL_FORMAT_ND, NULL, 0, NULL));
  assert_dims(aclGetViewStrides, tensor, DIMS(1, 2));
  assert_ok(aclDestroyTensor(tensor));
}

static void the_raw_address_is_the_storage_base(void **state) {
  (void)state;
  void *first = test_allocate_device(64);
  void *second = test_allocate_device(64);
  aclTensor *input = create(NULL, 0, first);
  aclTensor *output = create(NULL, 4, second);
  void *address = NULL;
  assert_ok(aclGetRawTensorAddr(input, &address));
  assert_ptr_equal(address, first);
  assert_ok(aclGetRawTensorAddr(output, &address));
  assert_ptr_equal(address, second);
  assert_ok(aclSetRawTensorAddr(output, first) | aclGetRawTensorAddr(output, &address));
  assert_ptr_equal(address, first);
  assert_ok(aclSetRawTensorAddr(output, NULL) | aclGetRawTensorAddr(output, &address));
  assert_null(address);
  assert_fails(aclGetRawTensorAddr(NULL, &address), 161001, "aclGetRawTensorAddr: tensor is null");
  assert_fails(aclGetRawTensorAddr(input, NULL), 161001, "addr is null");
  assert_fails(aclSetRawTensorAddr(NULL, first), 161001, "tensor is null");
  assert_ok(aclDestroyTensor(input) | aclDestroyTensor(output));
}

#define assert_not_created(call, fragment) assert_fails((call) == NULL, true, (fragment))

static void creators_refuse_bad_input(void **state) {
  (void)state;
  const int64_t huge[] = {INT64_C(1) << 40, INT64_C(1) << 40, 0};
  assert_not_created(aclCreateTensor(NULL, 1, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, NULL, 0, NULL),
                     "viewDims is null");
  assert_not_created(aclCreateTensor(dims, 26, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, NULL, 0, NULL),
                     "rank 26");
  assert_not_created(aclCreateTensor(huge, 3, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, NULL, 0, NULL),
                     "2^56");
  assert_not_created(create((int64_t[]){1, -3, 1}, 0, NULL), "stride is [1, -3, 1]");
  assert_not_created(create((int64_t[]){1, 1, INT64_MAX}, 0, NULL), "stride is");
  assert_not_created(create(NULL, -1, NULL), "offset is -1");
  assert_not_created(aclCreateScalar(NULL, ACL_FLOAT), "value is null");
  assert_not_created(aclCreateScalar((char[]){"text"}, ACL_STRING), "dataType is string");
  assert_not_created(aclCreateIntArray(NULL, 2), "value is null");
  assert_not_created(aclCreateFloatArray((float[]){0}, UINT64_MAX), "the limit is 1048576");
  assert_not_created(aclCreateTensorList(NULL, 1), "value is null");

  // The stride of a dimension of size 1 may be anything.
  aclTensor *tensor = create((int64_t[]){INT64_MIN, 3, 1}, 0, NULL);
  assert_non_null(tensor);
  assert_ok(aclDestroyTensor(tensor));
}

static void arrays_know_their_size(void **state) {
  (void)state;
  aclIntArray *ints = aclCreateIntArray(NULL, 0);
  aclFloatArray *floats = aclCreateFloatArray((float[100]){0}, 100);
  aclBoolArray *bools = aclCreateBoolArray((bool[]){true, false}, 2);
  uint64_t sizes[3];
  assert_ok(aclGetIntArraySize(ints, sizes) | aclGetFloatArraySize(floats, sizes + 1) |
            aclGetBoolArraySize(bools, sizes + 2));
  assert_true(sizes[0] == 0 && sizes[1] == 100 && sizes[2] == 2);
  assert_fails(aclGetIntArraySize(NULL, sizes), 161001, "array is null");
  assert_fails(aclGetBoolArraySize(bools, NULL), 161001, "size is null");
  assert_ok(aclDestroyIntArray(ints) | aclDestroyFloatArray(floats) | aclDestroyBoolArray(bools));
}

static void lists_own_their_members(void **state) {
  (void)state;
  aclTensor *tensor = create(NULL, 0, NULL);
  aclScalar *scalar = aclCreateScalar((float[]){1}, ACL_FLOAT);
  aclTensorList *tensors = aclCreateTensorList((const aclTensor *[]){tensor, NULL, tensor}, 3);
  aclScalarList *scalars = aclCreateScalarList((const aclScalar *[]){scalar}, 1);
  uint64_t sizes[2];
  assert_ok(aclGetTensorListSize(tensors, sizes) | aclGetScalarListSize(scalars, sizes + 1));
  assert_true(sizes[0] == 3 && sizes[1] == 1);
  assert_fails(aclGetScalarListSize((aclScalarList *)tensors, sizes), 161002, "is a tensor list");
  assert_ok(aclDestroyTensorList(tensors) | aclDestroyScalarList(scalars));
  assert_fails(aclDestroyTensor(tensor), 161002, "destroyed");
  assert_fails(aclDestroyScalar(scalar), 161002, "destroyed");
  assert_fails(aclGetTensorListSize(tensors, sizes), 161002, "destroyed");
  assert_ok(aclDestroyTensor(NULL) | aclDestroyTensorList(NULL));
}

static void init_and_finalize_may_repeat(void **state) {
  (void)state;
  assert_ok(aclnnInit(NULL) | aclnnInit("") | aclnnFinalize() | aclnnFinalize());
  assert_fails(aclnnInit("no such file.json"), 161002,
               "\"no such file.json\", which cannot be read");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST_CASE(a_tensor_gives_back_what_it_was_told),
      TEST_CASE(the_raw_address_is_the_storage_base),
      TEST_CASE(creators_refuse_bad_input),
      TEST_CASE(arrays_know_their_size),
      TEST_CASE(lists_own_their_members),
      TEST_CASE(init_and_finalize_may_repeat),
  };
  return TEST_MAIN(tests);
}
