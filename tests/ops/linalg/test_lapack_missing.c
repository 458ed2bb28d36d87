// Without LAPACK, the operators that need it say what to install. It is looked for once in a
// process, so this has a program of its own.
#include <stdlib.h>

#include "aclnnop/aclnn_inverse.h"
#include "support/tensors.h"

static void says_what_to_install(void **state) {
  (void)state;
  assert_int_equal(setenv("BELAY_LAPACK", "/nonexistent/liblapack.so", 1), 0);
  aclTensor *x = test_input(ACL_FLOAT, DIMS(2, 2), TEST_DENSE, 1, 2)->handle;
  assert_fails(TEST_RUN(aclnnInverse, x, x), 561003, "apt install liblapack3");
  assert_fails(TEST_RUN(aclnnInverse, x, x), 561003, "/nonexistent/liblapack.so");
}

int main(void) {
  const struct CMUnitTest cases[] = {TEST_CASE(says_what_to_install)};
  return TEST_MAIN(cases);
}
