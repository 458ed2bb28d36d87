// The aclnn status codes, and early returns with them.
#ifndef OPDEV_OP_ERRNO_H_
#define OPDEV_OP_ERRNO_H_

#include "../acl_meta.h"

#define CHECK_RET(condition, result) \
  do {                               \
    if (!(condition)) return result; \
  } while (0)

#define OP_CHECK(condition, on_failure, then) \
  do {                                        \
    if (!(condition)) {                       \
      on_failure;                             \
      then;                                   \
    }                                         \
  } while (0)

#endif  // OPDEV_OP_ERRNO_H_
