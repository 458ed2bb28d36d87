// Clients include this name too.
#include "op_def_registry.h"
