#include "base/overlap.h"

#include "base/arith.h"

belay_extent belay_view_extent(const belay_view *view) {
  if (view->numel == 0) return (belay_extent){0, 0};
  int64_t lowest = 0;
  int64_t highest = 0;
  for (int32_t d = 0; d < view->rank; ++d) {
    const int64_t reach = (view->dims[d] - 1) * view->strides[d];
    *(reach < 0 ? &lowest : &highest) += reach;
  }
  const int64_t bits = belay_dtype_bits(view->dtype);
  if (bits % 8 == 0) return (belay_extent){lowest * (bits / 8), (highest + 1) * (bits / 8)};
  return (belay_extent){-belay_ceil_div(-lowest * bits, 8),
                        belay_ceil_div((highest + 1) * bits, 8)};
}

bool belay_views_coincide(const belay_view *a, const belay_view *b) {
  if (a->data != b->data || belay_dtype_bits(a->dtype) != belay_dtype_bits(b->dtype)) return false;
  for (int32_t i = 0, j = 0;; ++i, ++j) {
    while (i < a->rank && a->dims[i] == 1) ++i;
    while (j < b->rank && b->dims[j] == 1) ++j;
    if (i == a->rank || j == b->rank) return i == a->rank && j == b->rank;
    if (a->dims[i] != b->dims[j] || a->strides[i] != b->strides[j]) return false;
  }
}

// A shared byte is a solution of sum(step * x) = distance with each 0 <= x <= limit.
typedef struct term {
  int64_t step;
  int64_t limit;
} term;

typedef struct equation {
  term terms[2 * BELAY_MAX_RANK + 1];  // by falling step, no two alike
  int count;
  int budget;
} equation;

static void add_term(equation *sum, int64_t step, int64_t limit) {
  if (step == 0 || limit == 0) return;
  int i = 0;
  while (i < sum->count && sum->terms[i].step > step) ++i;
  if (i < sum->count && sum->terms[i].step == step) {
    sum->terms[i].limit += limit;
    return;
  }
  for (int j = sum->count++; j > i; --j) sum->terms[j] = sum->terms[j - 1];
  sum->terms[i] = (term){step, limit};
}

// The terms from `first` on must make `distance`, give or take the `slack` inside the elements.
static bool solve(equation *sum, int first, int64_t distance, int64_t slack) {
  if (first == sum->count) return distance <= slack;
  if (--sum->budget < 0) return true;
  const term head = sum->terms[first];
  int64_t rest = slack;
  int64_t divisor = head.step;
  for (int i = first + 1; i < sum->count; ++i) {
    rest += sum->terms[i].step * sum->terms[i].limit;
    divisor = belay_gcd(divisor, sum->terms[i].step);
  }
  if (distance % divisor > slack) return false;
  const int64_t highest = belay_min(head.limit, distance / head.step);
  for (int64_t x = belay_ceil_div(belay_max(0, distance - rest), head.step); x <= highest; ++x)
    if (solve(sum, first + 1, distance - x * head.step, slack)) return true;
  return false;
}

bool belay_views_overlap(const belay_view *a, const belay_view *b) {
  enum { SEARCH_BUDGET = 4096 };
  if (a->numel == 0 || b->numel == 0) return false;
  const belay_extent a_extent = belay_view_extent(a);
  const belay_extent b_extent = belay_view_extent(b);
  const int64_t apart = (int64_t)((uintptr_t)b->data - (uintptr_t)a->data);
  if (apart >= a_extent.end - b_extent.begin || apart <= a_extent.begin - b_extent.end)
    return false;
  const int64_t a_size = belay_dtype_size(a->dtype);
  const int64_t b_size = belay_dtype_size(b->dtype);
  if (a_size == 0 || b_size == 0) return true;

  // Count up from the first byte of `a` and down from the last byte of `b`.
  equation sum = {.budget = SEARCH_BUDGET};
  for (int32_t d = 0; d < a->rank; ++d)
    if (a->dims[d] > 1) add_term(&sum, belay_abs(a->strides[d]) * a_size, a->dims[d] - 1);
  for (int32_t d = 0; d < b->rank; ++d)
    if (b->dims[d] > 1) add_term(&sum, belay_abs(b->strides[d]) * b_size, b->dims[d] - 1);
  return solve(&sum, 0, apart + b_extent.end - 1 - a_extent.begin, a_size + b_size - 2);
}

belay_byte_runs belay_view_byte_runs(const belay_view *view) {
  const int64_t size = belay_dtype_size(view->dtype);
  belay_byte_runs runs = {.size_bytes = size};
  for (uint32_t left = (1U << view->rank) - 1; left != 0;) {
    int d = __builtin_ctz(left);
    for (int other = d; other < view->rank; ++other)
      if ((left >> other & 1) && belay_abs(view->strides[other]) < belay_abs(view->strides[d]))
        d = other;
    left &= ~(1U << d);
    if (view->dims[d] == 1) continue;
    const int64_t step_bytes = belay_abs(view->strides[d]) * size;
    if (runs.rank == 0 && step_bytes <= runs.size_bytes) {
      runs.size_bytes += (view->dims[d] - 1) * step_bytes;
    } else {
      runs.dims[runs.rank] = view->dims[d];
      runs.steps_bytes[runs.rank++] = step_bytes;
    }
  }
  return runs;
}
