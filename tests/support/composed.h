// Operators made for one test: a plan function over the arguments (in[], inout[], out[], int64_t).
#ifndef BELAY_TESTS_SUPPORT_COMPOSED_H_
#define BELAY_TESTS_SUPPORT_COMPOSED_H_

#include "belay/executor.h"
#include "support/tensors.h"

enum { TEST_INPUTS, TEST_UPDATED, TEST_OUTPUTS, TEST_NUMBER, TEST_PARAM_COUNT };

extern const belay_param test_composed_params[TEST_PARAM_COUNT];

#define TEST_OPERATOR(function)                                                         \
  {                                                                                     \
    .name = #function, .params = test_composed_params, .param_count = TEST_PARAM_COUNT, \
    .plan = (function)                                                                  \
  }

#define TEST_LIST(...)                           \
  test_list((test_tensor *const[]){__VA_ARGS__}, \
            BELAY_COUNT_OF(((test_tensor *const[]){__VA_ARGS__})))

// Phase one, into test_workspace_size and test_executor. Any list may be null.
aclnnStatus test_prepare(const belay_operator *op, const aclTensorList *inputs,
                         const aclTensorList *updated, const aclTensorList *outputs,
                         int64_t number);

// Phase two of test_executor, and a wait.
int test_launch(void);

#endif  // BELAY_TESTS_SUPPORT_COMPOSED_H_
