#include "ops/shape/strided.h"

#include <inttypes.h>

#include "base/arith.h"
#include "belay/expect.h"
#include "ops/shape/shape.h"

static bool has_bit(int64_t mask, int64_t entry) { return (uint64_t)mask >> entry & 1; }

static int64_t bound(int64_t value, bool is_open, bool is_upper) {
  return !is_open ? value : is_upper ? INT64_MAX : INT64_MIN;
}

// Python's slice of dimension `dim`.
static const belay_tensor *cut(belay_executor *ex, const belay_tensor *x, int64_t dim,
                               const belay_subscript *s, int64_t entry) {
  const int64_t size = x->shape.dims[dim], step = s->strides.values[entry];
  int64_t ends[2] = {bound(s->begin.values[entry], has_bit(s->begin_mask, entry), step < 0),
                     bound(s->end.values[entry], has_bit(s->end_mask, entry), step > 0)};
  for (int i = 0; i < 2; ++i) {
    const int64_t wrapped = ends[i] < 0 ? ends[i] + size : ends[i];
    ends[i] = belay_min(belay_max(wrapped, -(step < 0)), size - (step < 0));
  }
  const int64_t span = ends[1] - ends[0];
  const int64_t count =
      span == 0 || (span < 0) != (step < 0) ? 0 : span / step + (span % step != 0);
  return belay_slice(ex, x, dim, count > 0 ? ends[0] : 0, count, count > 1 ? step : 1);
}

belay_status belay_plan_strided_slice(belay_executor *ex, const belay_tensor *self,
                                      const belay_subscript *subscript, const belay_tensor *out) {
  const belay_subscript *s = subscript;
  const int64_t entries = s->begin.count;
  BELAY_TRY(belay_expect_count(s->begin, 0, 32));
  BELAY_TRY(belay_expect_count(s->end, entries, entries));
  BELAY_TRY(belay_expect_count(s->strides, entries, entries));
  const uint64_t all = (UINT64_C(1) << entries) - 1, ellipses = (uint64_t)s->ellipsis_mask & all;
  if (__builtin_popcountll(ellipses) > 1)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "ellipsisMask is %" PRId64 ", but may have one bit set", s->ellipsis_mask);
  const int64_t named = __builtin_popcountll(all & ~ellipses & ~(uint64_t)s->new_axis_mask);
  BELAY_TRY(belay_expect_rank(self, named, BELAY_MAX_RANK));
  const belay_tensor *x = self;
  for (int64_t i = 0, dim = 0; x && i < entries; ++i) {
    if (has_bit(s->ellipsis_mask, i)) {
      dim += self->shape.rank - named;
    } else if (has_bit(s->new_axis_mask, i)) {
      x = belay_unsqueeze(ex, x, dim++);
    } else if (has_bit(s->shrink_mask, i)) {
      const int64_t size = x->shape.dims[dim], index = s->begin.values[i];
      BELAY_TRY(belay_expect_range("an index in begin", index, -size, size - 1));
      x = belay_select(ex, x, dim, index < 0 ? index + size : index);
    } else if (s->strides.values[i] == 0) {
      return belay_fail(BELAY_INVALID_ARGUMENT, "%s[%" PRId64 "] is 0, but must not be",
                        s->strides.name, i);
    } else {
      x = cut(ex, x, dim++, s, i);
    }
  }
  return belay_assign_moved(ex, out, self, x);
}

static const belay_tensor *permuted(belay_executor *ex, const belay_tensor *x, belay_ints perm) {
  if (!x) return NULL;
  const belay_status status = belay_expect_count(perm, x->shape.rank, x->shape.rank);
  return status == BELAY_OK ? belay_permute(ex, x, perm.values) : belay_executor_fail(ex, status);
}

belay_status belay_plan_confusion_transpose(belay_executor *ex, const belay_tensor *self,
                                            belay_ints perm, belay_ints shape, bool permutes_first,
                                            const belay_tensor *out) {
  BELAY_TRY(belay_expect_count(shape, 0, BELAY_MAX_RANK));
  if (belay_dims_product(shape.values, shape.count) != belay_tensor_numel(self))
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "%s is %s, but must hold the %" PRId64 " elements of %s", shape.name,
                      belay_dims_text(shape.values, shape.count).text, belay_tensor_numel(self),
                      self->name);
  belay_shape wanted = {.rank = shape.count};
  for (int64_t d = 0; d < shape.count; ++d) wanted.dims[d] = shape.values[d];
  return belay_assign_moved(ex, out, self,
                            permutes_first ? belay_reshape(ex, permuted(ex, self, perm), &wanted)
                                           : permuted(ex, belay_reshape(ex, self, &wanted), perm));
}
