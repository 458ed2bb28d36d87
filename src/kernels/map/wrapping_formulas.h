// The files that have a BELAY_WRAPPING_FORMULA. Like them, this is included several times.
#include "kernels/formulas/arithmetic.h"
#include "kernels/formulas/bitwise.h"
