// Sorting and selecting along lines. Each thread has its own scratch memory and share of the lines.
#include "kernels/sort/sort.h"

#include "base/arith.h"
#include "kernels/sort/order.h"
#include "kernels/walk.h"

static int64_t median_rank(belay_sort_pick pick, aclDataType dtype, const belay_keyed *items,
                           int64_t count) {
  int64_t numbers = count;
  while (numbers > 0 && belay_key_is_nan(dtype, items[numbers - 1].key)) --numbers;
  return belay_median_rank(pick == BELAY_PICK_NAN_MEDIAN, numbers, count);
}

// Copies elements by their bits, so that signed zeros and NaNs come out as they went in.
static inline __attribute__((always_inline)) void gather(int64_t size_bytes, belay_sort_line from,
                                                         const belay_keyed *items, int64_t count,
                                                         char *to, int64_t stride) {
  for (int64_t i = 0; i < count; ++i)
    memcpy(to + i * stride * size_bytes,
           (const char *)from.data + items[i].index * from.stride * size_bytes, (size_t)size_bytes);
}

static belay_status sort_shares(void *context, int64_t begin, int64_t end) {
  const belay_call *call = context;
  const belay_sort_params *params = call->params;
  const belay_view *x = &call->inputs[0], *values = &call->outputs[0], *indices = &call->outputs[1];
  const belay_view *out = belay_view_present(values) ? values : indices;
  const int32_t last = x->rank - 1;
  const int64_t size = belay_dtype_size(x->dtype), picked = out->dims[last];
  const int64_t capacity = call->scratch[0].dims[1];
  belay_keyed *items = (belay_keyed *)call->scratch[0].data + begin * 2 * capacity;
  const int64_t lines = x->numel / x->dims[last];
  const int64_t share = belay_ceil_div(lines, call->scratch[0].dims[0]);

  belay_walk walk;
  belay_walk_init(&walk, x->dims, last);
  belay_walk_add(&walk, x->strides);
  belay_walk_add(&walk, out->strides);
  belay_walk_add(&walk, belay_view_present(indices) ? indices->strides : out->strides);
  belay_walk_seek(&walk, begin * share);
  for (int64_t row = begin * share; row < belay_min(end * share, lines);
       ++row, belay_walk_next(&walk)) {
    const belay_sort_line from = {belay_view_at(x, walk.offsets[0]), x->dims[last],
                                  x->strides[last], params->is_descending ? UINT64_MAX : 0};
    if (x->dtype == ACL_FLOAT)
      belay_select_first(ACL_FLOAT, 4, from, params->count, items, capacity);
    else
      belay_select_first(x->dtype, size, from, params->count, items, capacity);
    const belay_keyed *chosen =
        items + (params->pick == BELAY_PICK_LAST
                     ? params->count - picked
                     : median_rank(params->pick, x->dtype, items, capacity));
    if (belay_view_present(values)) {
      char *to = belay_view_at(values, walk.offsets[1]);
      if (size == 4)
        gather(4, from, chosen, picked, to, values->strides[last]);
      else
        gather(size, from, chosen, picked, to, values->strides[last]);
    }
    if (belay_view_present(indices)) {
      int64_t *to = belay_view_at(indices, walk.offsets[2]);
      for (int64_t i = 0; i < picked; ++i) to[i * indices->strides[last]] = chosen[i].index;
    }
  }
  return BELAY_OK;
}

static belay_status run_sort(const belay_call *call) {
  return belay_parallel_for(call->scratch[0].dims[0], 1, sort_shares, (void *)call);
}

const belay_kernel belay_kernel_sort = {.name = "sort",
                                        .run = run_sort,
                                        .flags = BELAY_KERNEL_MOVES | BELAY_KERNEL_READS_ALL,
                                        .strided = BELAY_ALL_OPERANDS};
