// Start and end of the operator library. A program that calls aclInit needs neither.
#ifndef ACLNN_ACLNN_BASE_H_
#define ACLNN_ACLNN_BASE_H_

#include "acl_meta.h"

#define ACLNN_API ACL_FUNC_VISIBILITY

#ifdef __cplusplus
extern "C" {
#endif

// `configPath` is null, or names a readable file. Its one option selects debug builds of NPU
// kernels, which belay does not have. Calling this again is no error.
ACLNN_API aclnnStatus aclnnInit(const char *configPath);

// Empties the plan cache. Executors that exist stay valid.
ACLNN_API aclnnStatus aclnnFinalize(void);

#ifdef __cplusplus
}
#endif

#endif  // ACLNN_ACLNN_BASE_H_
