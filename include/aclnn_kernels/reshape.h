// All the basic l0op:: steps are declared together.
#include "../aclnn/opdev/l0op.h"
