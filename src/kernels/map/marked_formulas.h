// The files that have rows of other kinds than BELAY_FORMULA.
#include "kernels/formulas/arithmetic.h"
#include "kernels/formulas/bitwise.h"
#include "kernels/formulas/index.h"
#include "kernels/formulas/logic.h"
#include "kernels/formulas/rounding.h"
