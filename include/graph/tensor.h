// Clients include this name too.
#include "types.h"
