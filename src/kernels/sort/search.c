// Binary search in sorted lines.
#include <inttypes.h>

#include "kernels/sort/order.h"
#include "kernels/sort/sort.h"

static belay_status search_range(void *context, int64_t begin, int64_t end) {
  const belay_call *call = context;
  const belay_view *lines = &call->inputs[0], *values = &call->inputs[1];
  const int64_t *sorter = belay_view_present(&call->inputs[2]) ? call->inputs[2].data : NULL;
  const bool is_right = *(const bool *)call->params;
  const int64_t size = belay_dtype_size(lines->dtype), length = lines->dims[lines->rank - 1];
  const int64_t per_line = lines->rank == 1 ? values->numel : values->dims[values->rank - 1];
  int64_t *out = call->outputs[0].data;
  for (int64_t i = begin; i < end; ++i) {
    const belay_key wanted = belay_key_at(values->dtype, size, values->data, i);
    const int64_t start = i / per_line * length;
    int64_t low = 0;
    for (int64_t high = length; low < high;) {
      const int64_t middle = low + (high - low) / 2;
      const belay_key key = belay_key_at(lines->dtype, size, lines->data,
                                         start + (sorter ? sorter[start + middle] : middle));
      const bool is_before = is_right ? key <= wanted : key < wanted;
      low = is_before ? middle + 1 : low;
      high = is_before ? high : middle;
    }
    out[i] = low;
  }
  return BELAY_OK;
}

belay_status belay_fail_sorter(int64_t culprit, int64_t highest) {
  return belay_fail(BELAY_KERNEL_FAULT,
                    "sorter holds %" PRId64 ", but expected an index from 0 to %" PRId64, culprit,
                    highest);
}

static belay_status run_search(const belay_call *call) {
  const belay_view *sorter = &call->inputs[2];
  for (int64_t i = 0; i < sorter->numel; ++i) {
    const int64_t index = ((const int64_t *)sorter->data)[i],
                  length = sorter->dims[sorter->rank - 1];
    if (index < 0 || index >= length) return belay_fail_sorter(index, length - 1);
  }
  return belay_parallel_for(call->outputs[0].numel, belay_grain(32), search_range, (void *)call);
}

const belay_kernel belay_kernel_search = {.name = "search", .run = run_search};
