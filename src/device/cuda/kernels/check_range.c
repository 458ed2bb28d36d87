#include "device/cuda/kernels/check_range.h"

#include "device/cuda/kernels/describe.h"

void belay_cuda_check_range(belay_cuda_builder *b, const belay_view *view,
                            const belay_cuda_range *range) {
  if (view->numel == 0) return;
  // A broadcast element is looked at once.
  int8_t groups[BELAY_MAX_RANK];
  for (int32_t d = 0; d < view->rank; ++d) groups[d] = view->strides[d] ? 0 : -1;
  belay_runs loop;
  belay_cuda_group_runs(&loop, view->dims, groups, view->rank, &view->strides, 1);

  belay_cuda_begin(b, "check_range", "device/cuda/kernels/check_range.cuh");
  belay_cuda_operand(b, "x", view);
  belay_cuda_runs(b, "loop", &loop, (const char *[]){"x"}, 1);
  belay_cuda_integer(b, "lowest", range->lowest);
  belay_cuda_integer(b, "highest", range->highest);
  belay_cuda_integer(b, "has_exception", range->exception != NULL);
  belay_cuda_integer(b, "exception", range->exception ? *range->exception : 0);
  belay_cuda_integers(b, "details", range->details, BELAY_COUNT_OF(range->details));
  belay_cuda_may_fault(b, range->explain);
  belay_cuda_launch_items(b, belay_cuda_runs_count(&loop));
}
