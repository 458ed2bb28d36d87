// Reductions on vectors of floats.
#include "kernels/lanes/f32.inc"

#define REDUCTIONS BELAY_FLOAT_REDUCTIONS
#define TABLE BELAY_ISA_NAME(belay_reduce_f32)
#include "kernels/reduce/loops.inc"
