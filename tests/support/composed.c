#include "support/composed.h"

#define LIST(list_name, access) \
  { .name = (list_name), .kind = BELAY_PARAM_TENSOR_LIST, .flags = BELAY_PARAM_OPTIONAL | (access) }

const belay_param test_composed_params[TEST_PARAM_COUNT] = {
    LIST("inputs", BELAY_PARAM_READ),
    LIST("updated", BELAY_PARAM_READ | BELAY_PARAM_WRITTEN),
    LIST("outputs", BELAY_PARAM_WRITTEN),
    {.name = "number", .kind = BELAY_PARAM_INTEGER},
};

aclnnStatus test_prepare(const belay_operator *op, const aclTensorList *inputs,
                         const aclTensorList *updated, const aclTensorList *outputs,
                         int64_t number) {
  const belay_argument arguments[] = {
      {.handle = inputs}, {.handle = updated}, {.handle = outputs}, {.integer = number}};
  return belay_operator_prepare(op, arguments, &test_workspace_size, &test_executor);
}

static aclnnStatus phase_two(void *workspace, uint64_t size, aclOpExecutor *executor,
                             aclrtStream stream) {
  return belay_operator_launch(NULL, workspace, size, executor, stream);
}

int test_launch(void) { return test_finish(ACLNN_SUCCESS, phase_two); }
