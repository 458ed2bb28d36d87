// Short forms of the calls that the checker's test programs make. Any failure ends the program.
#ifndef BELAY_TESTS_CHECK_STEPS_H_
#define BELAY_TESTS_CHECK_STEPS_H_

#include "aclnnop/aclnn_mul.h"
#include "support/program.h"

// Floats, with the offset and the strides in elements.
typedef struct matrix {
  void *memory;
  int64_t offset;
  int64_t dims[2];
  int64_t strides[2];
} matrix;

static inline aclTensor *describe(matrix m) {
  return aclCreateTensor(m.dims, 2, ACL_FLOAT, m.strides, m.offset, ACL_FORMAT_ND, NULL, 0,
                         m.memory);
}

// Queues out = in * in, and gives the status of phase two.
static inline int square(matrix in, matrix out, void *workspace, aclrtStream stream) {
  aclTensor *self = describe(in);
  aclTensor *result = describe(out);
  uint64_t size = 0;
  aclOpExecutor *executor = NULL;
  MUST(aclnnMulGetWorkspaceSize(self, self, result, &size, &executor));
  const int status = aclnnMul(workspace, size, executor, stream);
  if (status != 0) MUST(aclDestroyAclOpExecutor(executor));
  MUST(aclDestroyTensor(self) | aclDestroyTensor(result));
  return status;
}

#endif  // BELAY_TESTS_CHECK_STEPS_H_
