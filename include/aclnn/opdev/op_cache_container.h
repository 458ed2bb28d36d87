// The plan cache is shared by all operators, and has one header.
#include "op_cache.h"
