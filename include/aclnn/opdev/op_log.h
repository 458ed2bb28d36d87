// Logging from an operator, in the form of printf. ASCEND_GLOBAL_LOG_LEVEL chooses what is shown.
#ifndef OPDEV_OP_LOG_H_
#define OPDEV_OP_LOG_H_

#include "../../belay/status.h"
#include "op_errno.h"

#define OP_LOGD(...) ACL_APP_LOG(ACL_DEBUG, __VA_ARGS__)
#define OP_LOGI(...) ACL_APP_LOG(ACL_INFO, __VA_ARGS__)
#define OP_LOGW(...) ACL_APP_LOG(ACL_WARNING, __VA_ARGS__)

// Also leaves the text for aclGetRecentErrMsg.
#define OP_LOGE(status, ...)       \
  (belay_message_set(__VA_ARGS__), \
   ACL_APP_LOG(ACL_ERROR, "%d: %s", static_cast<int>(status), belay_message()))

#endif  // OPDEV_OP_LOG_H_
