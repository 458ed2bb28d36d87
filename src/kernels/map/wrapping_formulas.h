// The files that have a BELAY_WRAPPING_FORMULA.
#include "kernels/formulas/arithmetic.h"
#include "kernels/formulas/bitwise.h"
