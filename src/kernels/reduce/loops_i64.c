// Reductions on int64_t. Sums and products wrap.
#include "kernels/lanes/i64.inc"

#define REDUCTIONS BELAY_INTEGER_REDUCTIONS
#define TABLE belay_reduce_i64
#include "kernels/reduce/loops.inc"
