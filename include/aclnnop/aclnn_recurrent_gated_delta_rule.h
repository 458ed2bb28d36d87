// belay does not implement aclnnRecurrentGatedDeltaRule, so this header declares nothing.
// It exists because llama.cpp includes it, though it calls nothing from it.
#ifndef BELAY_ACLNNOP_ACLNN_RECURRENT_GATED_DELTA_RULE_H_
#define BELAY_ACLNNOP_ACLNN_RECURRENT_GATED_DELTA_RULE_H_

#include "aclnn/aclnn_base.h"

#endif  // BELAY_ACLNNOP_ACLNN_RECURRENT_GATED_DELTA_RULE_H_
