// Reductions on double.
#include "kernels/lanes/f64.inc"

#define REDUCTIONS BELAY_FLOAT_REDUCTIONS
#define TABLE belay_reduce_f64
#include "kernels/reduce/loops.inc"
