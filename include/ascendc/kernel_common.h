// Kernels include this name too.
#include "kernel_operator.h"
