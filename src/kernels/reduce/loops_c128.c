// Reductions on double complex.
#include "kernels/lanes/c128.inc"

#define REDUCTIONS BELAY_COMPLEX_REDUCTIONS
#define TABLE belay_reduce_c128
#include "kernels/reduce/loops.inc"
