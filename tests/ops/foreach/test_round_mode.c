// A rounding mode is data, so a bad one is found only when the operator runs.
#include <math.h>

#include "aclnnop/aclnn_foreach_round_off_number.h"
#include "support/tensors.h"

static void a_bad_mode_faults_and_writes_nothing(void **state) {
  (void)state;
  enum { FLOOR = 2, NO_MODE = 4 };
  test_tensor *x = test_input(ACL_FLOAT, DIMS(9), TEST_DENSE, -5, 5);
  test_tensor *y = test_output(ACL_FLOAT, x->shape, TEST_DENSE);
  assert_ok(TEST_RUN(aclnnForeachRoundOffNumberV2, test_list(&x, 1), test_scalar(ACL_INT8, FLOOR),
                     test_list(&y, 1)));
  assert_fails(TEST_RUN(aclnnForeachRoundOffNumberV2, test_list(&x, 1),
                        test_scalar(ACL_INT8, NO_MODE), test_list(&y, 1)),
               507035, "roundMode is 4");
  for (int64_t i = 0; i < x->numel; ++i) y->values[i] = floor(x->values[i]);
  test_check(y, 0);
}

int main(void) {
  const struct CMUnitTest cases[] = {TEST_CASE(a_bad_mode_faults_and_writes_nothing)};
  return TEST_MAIN(cases);
}
