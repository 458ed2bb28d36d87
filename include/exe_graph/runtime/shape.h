// Clients include this name too.
#include "tiling_context.h"
