// belay does not implement aclnnGroupedMatmulV3, so this header declares nothing.
// It exists because llama.cpp includes it, though it calls nothing from it.
#ifndef BELAY_ACLNNOP_ACLNN_GROUPED_MATMUL_V3_H_
#define BELAY_ACLNNOP_ACLNN_GROUPED_MATMUL_V3_H_

#include "aclnn/aclnn_base.h"

#endif  // BELAY_ACLNNOP_ACLNN_GROUPED_MATMUL_V3_H_
