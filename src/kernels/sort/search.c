// Binary search in sorted lines.
#include <inttypes.h>

#include "kernels/sort/order.h"
#include "kernels/sort/sort.h"

// Several searches take their steps together and without branches, so that their loads overlap.
static inline __attribute__((always_inline)) void search_as(aclDataType dtype, int64_t size,
                                                            const belay_call *call, int64_t begin,
                                                            int64_t end) {
  enum { ABREAST = 8 };
  const belay_view *lines = &call->inputs[0], *values = &call->inputs[1];
  const int64_t *sorter = belay_view_present(&call->inputs[2]) ? call->inputs[2].data : NULL;
  const bool is_right = *(const bool *)call->params;
  const int64_t length = lines->dims[lines->rank - 1];
  const int64_t per_line = lines->rank == 1 ? values->numel : values->dims[values->rank - 1];
  int64_t *out = call->outputs[0].data;
  for (int64_t first = begin, count; first < end; first += count) {
    const int64_t start = first / per_line * length;
    const int64_t on_line = belay_min(end - first, per_line - first % per_line);
    if (belay_dtype_in(dtype, BELAY_SORT_FLOATS) && !sorter && length > 0 &&
        length < INT32_MAX / 2) {
      count = on_line;
      BELAY_ISA_SELECT(belay_sort_floats)
          ->search(dtype, (const char *)lines->data + start * size, length,
                   (const char *)values->data + first * size, count, is_right, out + first);
      continue;
    }
    count = belay_min(ABREAST, on_line);
    belay_key wanted[ABREAST];
    int64_t low[ABREAST] = {0}, high[ABREAST];
    for (int64_t k = 0; k < count; ++k) {
      wanted[k] = belay_key_at(dtype, size, values->data, first + k);
      high[k] = length;
    }
    for (int64_t most = length; most > 0; most /= 2) {
      for (int64_t k = 0; k < count; ++k) {
        // A search that has ended looks at any element, and stays where it is.
        const int64_t middle = (low[k] + high[k]) >> 1, at = belay_min(middle, length - 1);
        const belay_key key =
            belay_key_at(dtype, size, lines->data, start + (sorter ? sorter[start + at] : at));
        const int64_t is_before =
            -(int64_t)((low[k] < high[k]) & ((key < wanted[k]) | (is_right & (key == wanted[k]))));
        low[k] += (middle + 1 - low[k]) & is_before;
        high[k] = middle + ((high[k] - middle) & is_before);
      }
    }
    for (int64_t k = 0; k < count; ++k) out[first + k] = low[k];
  }
}

static belay_status search_range(void *context, int64_t begin, int64_t end) {
  const belay_call *call = context;
  const aclDataType dtype = call->inputs[0].dtype;
  if (dtype == ACL_FLOAT)
    search_as(ACL_FLOAT, 4, call, begin, end);
  else if (dtype == ACL_INT64)
    search_as(ACL_INT64, 8, call, begin, end);
  else
    search_as(dtype, belay_dtype_size(dtype), call, begin, end);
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
