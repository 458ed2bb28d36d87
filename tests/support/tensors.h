// Running operators in tests, through the public interface alone.
//
//   test_tensor *x = test_input(ACL_FLOAT16, DIMS(3, 5), TEST_PERMUTED, -2, 2);
//   test_tensor *y = test_output(ACL_FLOAT16, DIMS(3, 5), TEST_GAPPED);
//   assert_ok(TEST_RUN(aclnnNeg, x->handle, y->handle));
//   for (int64_t i = 0; i < y->numel; ++i) y->values[i] = -x->values[i];
//   test_check(y, 0);
//
// Whatever these calls make lasts until the end of the test, or until test_release_all.
#ifndef BELAY_TESTS_SUPPORT_TENSORS_H_
#define BELAY_TESTS_SUPPORT_TENSORS_H_

#include "aclnn/aclnn_base.h"
#include "support/test.h"

BELAY_BEGIN_C

#define TEST_MAX_RANK 10

typedef struct test_dims {
  int64_t rank;
  int64_t dims[TEST_MAX_RANK];
} test_dims;

#define DIMS(...) ((test_dims){BELAY_COUNT_OF(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})
#define NO_DIMS ((test_dims){0})

typedef enum test_layout {
  TEST_DENSE,
  TEST_PERMUTED,  // column-major
  TEST_PADDED,    // dense rows with gaps between them, at an odd offset
  TEST_GAPPED,    // no stride is 1, at an odd offset
  TEST_LAYOUT_COUNT
} test_layout;

static inline test_layout test_any_layout(void) {
  return (test_layout)test_random_integer(0, TEST_LAYOUT_COUNT - 1);
}

typedef struct test_tensor {
  aclTensor *handle;
  aclDataType dtype;
  test_dims shape;
  int64_t numel;
  double *values;  // in row-major order: an input's exact values, or what an output should hold
  int64_t strides[TEST_MAX_RANK];
  int64_t offset;
  void *device;  // the storage. Bytes of it outside the view hold a poison pattern
  size_t size_bytes;
} test_tensor;

// Random values from [low, high], rounded to `dtype`, which may be any real type.
test_tensor *test_input(aclDataType dtype, test_dims shape, test_layout layout, double low,
                        double high);
test_tensor *test_input_values(aclDataType dtype, test_dims shape, test_layout layout,
                               const double *values);
// Poisoned memory, with `values` zeroed.
test_tensor *test_output(aclDataType dtype, test_dims shape, test_layout layout);

// Rounds `values` to the tensor's type and writes them to the device again.
void test_upload(test_tensor *tensor);

// Waits for the stream, and gives the elements on the device in row-major order.
double *test_download(const test_tensor *tensor);

// Asserts that each element is within tolerance * (1 + |value|) of its entry in `values`, plus half
// an ulp of the tensor's type, and that nothing outside the view was written. NaN matches NaN.
#define test_check(tensor, tolerance) test_check_at((tensor), (tolerance), __FILE__, __LINE__)
void test_check_at(const test_tensor *tensor, double tolerance, const char *file, int line);

// The nearest value of a float type, or the truncated and wrapped value of another.
double test_round(aclDataType dtype, double value);

// Between row-major positions and indices. test_position broadcasts: it takes the last of `rank`
// indices, and ignores those of dimensions of size 1.
void test_unravel(test_dims shape, int64_t position, int64_t *out_index);
int64_t test_position(test_dims shape, const int64_t *index, int64_t rank);

aclScalar *test_scalar(aclDataType dtype, double value);
aclIntArray *test_ints(test_dims values);
aclTensorList *test_list(test_tensor *const *tensors, size_t count);
void *test_allocate(size_t count, size_t size_bytes);  // zeroed host memory
void *test_allocate_device(size_t size_bytes);
void test_release_all(void);

aclrtStream test_stream(void);

// Runs both phases and waits. Gives the first failure, which may come from the wait.
#define TEST_RUN(op, ...) \
  test_finish(op##GetWorkspaceSize(__VA_ARGS__, &test_workspace_size, &test_executor), op)

typedef aclnnStatus (*test_phase_two)(void *, uint64_t, aclOpExecutor *, aclrtStream);
extern uint64_t test_workspace_size;  // as the last TEST_RUN reported it
extern aclOpExecutor *test_executor;
int test_finish(aclnnStatus phase_one_status, test_phase_two phase_two);

// The body of main, over an array of TEST_CASE. It reports the program as skipped if BELAY_ISA
// names an instruction set that this machine lacks.
#define TEST_CASE(function) cmocka_unit_test_teardown(function, test_teardown)
#define TEST_MAIN(cases) \
  (test_isa_is_missing() ? 77 : cmocka_run_group_tests(cases, test_start, test_stop))

bool test_isa_is_missing(void);
int test_start(void **state);
int test_stop(void **state);
int test_teardown(void **state);

BELAY_END_C

#endif  // BELAY_TESTS_SUPPORT_TENSORS_H_
