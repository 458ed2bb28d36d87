#include "kernels/runs.h"

void belay_runs_init(belay_runs *runs, const int64_t *dims, int32_t rank,
                     const int64_t *const *strides, int32_t operand_count) {
  runs->operand_count = operand_count;
  runs->dims[0] = 1;
  for (int32_t k = 0; k < operand_count; ++k) runs->strides[k][0] = 0;

  int32_t kept = 0;
  for (int32_t d = 0; d < rank; ++d) {
    if (dims[d] == 1) continue;
    bool merges = kept > 0;
    for (int32_t k = 0; merges && k < operand_count; ++k) {
      int64_t span;
      merges = belay_checked_mul(strides[k][d], dims[d], &span) &&  //
               span == runs->strides[k][kept - 1];
    }
    if (!merges) runs->dims[kept++] = 1;
    runs->dims[kept - 1] *= dims[d];
    for (int32_t k = 0; k < operand_count; ++k) runs->strides[k][kept - 1] = strides[k][d];
  }
  runs->rank = kept > 0 ? kept : 1;
}
