// Distinct elements and slices.
#include "kernels/convert.h"
#include "kernels/index/loops.h"
#include "kernels/sort/order.h"
#include "kernels/sort/sort.h"

typedef struct slices {
  const belay_view *x;
  int64_t outer, count, inner, size_bytes;
} slices;

static belay_key key_of(const slices *self, int64_t slice, int64_t outer, int64_t inner) {
  return belay_key_at(self->x->dtype, self->size_bytes, self->x->data,
                      (outer * self->count + slice) * self->inner + inner);
}

// Stable sorts by each element in turn, from the last, leave the slices in lexicographic order.
static void sort_slices(const slices *self, belay_keyed *items) {
  for (int64_t outer = self->outer - 1; outer >= 0; --outer) {
    for (int64_t inner = self->inner - 1; inner >= 0; --inner) {
      for (int64_t i = 0; i < self->count; ++i)
        items[i].key = key_of(self, items[i].index, outer, inner);
      belay_sort_keyed(items, items + self->count, self->count);
    }
  }
}

static bool are_equal(const slices *self, int64_t a, int64_t b) {
  for (int64_t outer = 0; outer < self->outer; ++outer) {
    for (int64_t inner = 0; inner < self->inner; ++inner) {
      const belay_key key = key_of(self, a, outer, inner);
      if (key != key_of(self, b, outer, inner) || belay_key_is_nan(self->x->dtype, key))
        return false;
    }
  }
  return true;
}

// Lists the first slice of each run over the front of `items`, as int64, and gives the number of
// runs. Slices of one element are compared by the keys that the items hold.
static inline __attribute__((always_inline)) int64_t find_runs(const slices *self, bool by_keys,
                                                               belay_keyed *items, int64_t *inverse,
                                                               int64_t *counts) {
  const uint64_t infinity = belay_infinity_bits(self->x->dtype);
  int64_t distinct = 0;
  belay_keyed previous = {0};
  for (int64_t i = 0, count = self->count, run = 0; i < count; ++i) {
    const belay_keyed item = items[i];
    const bool is_new = i == 0 || (by_keys ? item.key != previous.key ||
                                                 belay_key_exceeds_infinity(infinity, item.key)
                                           : !are_equal(self, previous.index, item.index));
    previous = item;
    if (is_new) {
      memcpy((int64_t *)items + distinct++, &item.index, sizeof item.index);
      run = i;
    }
    if (inverse) inverse[item.index] = distinct - 1;
    if (counts) counts[distinct - 1] = i + 1 - run;
  }
  return distinct;
}

static void write_shapes(const belay_call *call, int64_t distinct) {
  const belay_unique_params *params = call->params;
  int64_t *shape = call->outputs[3].data, *counts_shape = call->outputs[4].data;
  shape[0] = params->shape.rank;
  memcpy(shape + 1, params->shape.dims, (size_t)params->shape.rank * sizeof *shape);
  shape[1 + params->dim] = distinct;
  counts_shape[0] = 1;
  counts_shape[1] = distinct;
}

static belay_status run_unique(const belay_call *call) {
  const belay_view *x = &call->inputs[0];
  const slices self = {x, x->dims[0], x->dims[1], x->dims[2], belay_dtype_size(x->dtype)};
  int64_t *inverse = belay_view_present(&call->outputs[1]) ? call->outputs[1].data : NULL;
  int64_t *counts = belay_view_present(&call->outputs[2]) ? call->outputs[2].data : NULL;
  belay_keyed *items = call->scratch[0].data;
  const bool sorts = ((const belay_unique_params *)call->params)->sorts;
  const bool by_keys = self.outer == 1 && self.inner == 1;
  const aclDataType dtype = x->dtype;
  const void *data = x->data;
  if (by_keys && dtype == ACL_INT64) {
    for (int64_t i = 0; i < self.count; ++i)
      items[i] = (belay_keyed){belay_key_at(ACL_INT64, 8, data, i), i};
  } else {
    for (int64_t i = 0; i < self.count; ++i)
      items[i] = (belay_keyed){by_keys ? belay_key_at(dtype, self.size_bytes, data, i) : 0, i};
  }
  if (sorts && by_keys) belay_sort_keyed(items, items + self.count, self.count);
  if (sorts && !by_keys) sort_slices(&self, items);
  const int64_t distinct = by_keys ? find_runs(&self, true, items, inverse, counts)
                                   : find_runs(&self, false, items, inverse, counts);

  const int64_t run_bytes = self.inner * self.size_bytes;
  char *to = call->outputs[0].data;
  const int64_t *picks = call->scratch[0].data;
  if (by_keys) belay_gather_loop(dtype)(distinct, x->data, picks, 1, to, 1);
  for (int64_t outer = 0; !by_keys && outer < self.outer; ++outer, to += distinct * run_bytes)
    belay_move_rows(&(belay_row_copy){.count = distinct,
                                      .size_bytes = run_bytes,
                                      .to = to,
                                      .to_pitch = run_bytes,
                                      .from = (const char *)data + outer * self.count * run_bytes,
                                      .from_pitch = run_bytes,
                                      .picks = picks});
  write_shapes(call, distinct);
  return BELAY_OK;
}

const belay_kernel belay_kernel_unique = {.name = "unique",
                                          .run = run_unique,
                                          .kind = BELAY_TASK_AI_CPU,
                                          .flags = BELAY_KERNEL_MOVES,
                                          .updates = BELAY_OUTPUT(0) | BELAY_OUTPUT(2)};
