// What a program is told when one of NVIDIA's libraries is missing. Each works once it is there.
#include <dlfcn.h>
#include <string.h>

#include "acl/acl.h"
#include "aclnnop/aclnn_convolution.h"
#include "aclnnop/aclnn_mm.h"
#include "support/tensors.h"

static const char *missing;

// belay is linked into this program, so its calls come here, and no other library's do.
__attribute__((visibility("hidden"))) void *dlopen(const char *file, int mode) {
  void *(*real)(const char *, int) = NULL;
  *(void **)&real = dlsym(RTLD_NEXT, "dlopen");
  return real(missing && file && strstr(file, missing) ? "libmissing.so" : file, mode);
}

static void nvrtc_is_needed_at_the_start(void **state) {
  (void)state;
  missing = "libnvrtc";
  assert_fails(aclInit(NULL), ACL_ERROR_API_NOT_SUPPORT, "needs NVRTC, which did not load");
  missing = NULL;
}

enum { SIDE = 24 };

static void check_sums_of_ones(test_tensor *y) {
  for (int64_t i = 0; i < y->numel; ++i) y->values[i] = SIDE;
  test_check(y, 0);
}

static void cublaslt_is_needed_for_a_product(void **state) {
  (void)state;
  const aclTensor *x = test_input(ACL_FLOAT, DIMS(SIDE, SIDE), TEST_DENSE, 1, 1)->handle;
  test_tensor *y = test_input(ACL_FLOAT, DIMS(SIDE, SIDE), TEST_DENSE, -9, 9);
  missing = "libcublasLt";
  assert_fails(TEST_RUN(aclnnMm, x, x, y->handle, 0), ACL_ERROR_API_NOT_SUPPORT,
               "needs cuBLASLt, which did not load");
  test_check(y, 0);
  missing = NULL;
  assert_ok(TEST_RUN(aclnnMm, x, x, y->handle, 0));
  check_sums_of_ones(y);
}

static int convolve(const aclTensor *x, test_tensor *y) {
  const aclIntArray *zero = test_ints(DIMS(0)), *one = test_ints(DIMS(1));
  return TEST_RUN(aclnnConvolution, x, x, NULL, one, zero, one, false, zero, 1, y->handle, 0);
}

static void cudnn_is_needed_for_a_convolution(void **state) {
  (void)state;
  const aclTensor *x = test_input(ACL_FLOAT, DIMS(SIDE, SIDE, 1), TEST_DENSE, 1, 1)->handle;
  test_tensor *y = test_input(ACL_FLOAT, DIMS(SIDE, SIDE, 1), TEST_DENSE, -9, 9);
  missing = "libcudnn";
  assert_fails(convolve(x, y), ACL_ERROR_API_NOT_SUPPORT, "needs cuDNN 9, which did not load");
  test_check(y, 0);
  missing = NULL;
  assert_ok(convolve(x, y));
  check_sums_of_ones(y);
}

int main(void) {
  const struct CMUnitTest before_start[] = {cmocka_unit_test(nvrtc_is_needed_at_the_start)};
  const struct CMUnitTest cases[] = {TEST_CASE(cublaslt_is_needed_for_a_product),
                                     TEST_CASE(cudnn_is_needed_for_a_convolution)};
  return cmocka_run_group_tests(before_start, NULL, NULL) || TEST_MAIN(cases);
}
