#include "executor/layout.h"

bool belay_layout_keep(belay_view *view, belay_arena *arena) {
  view->dims = belay_arena_copy(arena, view->dims, (size_t)view->rank, sizeof(int64_t));
  view->strides = belay_arena_copy(arena, view->strides, (size_t)view->rank, sizeof(int64_t));
  return view->dims && view->strides;
}

void belay_strides_normalise(const int64_t *dims, int64_t *strides, int64_t rank) {
  if (belay_dims_product(dims, rank) == 0) {
    belay_dense_strides(dims, rank, strides);
    return;
  }
  for (int64_t d = rank - 1; d >= 0; --d)
    if (dims[d] == 1) strides[d] = d == rank - 1 ? 1 : strides[d + 1] * dims[d + 1];
}

void belay_broadcast_strides(const belay_tensor *x, const belay_shape *shape,
                             int64_t *out_strides) {
  for (int64_t d = 0; d < shape->rank; ++d) {
    const int64_t own = d - shape->rank + x->shape.rank;
    out_strides[d] = own >= 0 && x->shape.dims[own] != 1 ? x->strides[own] : 0;
  }
  belay_strides_normalise(shape->dims, out_strides, shape->rank);
}

// Consecutive elements of the copy that are evenly spaced in the original too.
typedef struct run {
  int64_t size;
  int64_t copy_stride;
  int64_t original_stride;
  int64_t reached;  // the highest index that the view takes along it
} run;

// Innermost first. Negative if the copy has gaps or repeats.
static int find_runs(const belay_view *copy, const belay_view *original, run *runs) {
  int count = 0;
  for (int64_t covered = 1; covered < copy->numel;) {
    int32_t d = 0;
    while (d < copy->rank && (copy->dims[d] == 1 || copy->strides[d] != covered)) ++d;
    if (d == copy->rank) return -1;
    run *last = &runs[count > 0 ? count - 1 : 0];
    if (count > 0 && original->strides[d] == last->original_stride * last->size)
      last->size *= copy->dims[d];
    else
      runs[count++] = (run){copy->dims[d], covered, original->strides[d], 0};
    covered *= copy->dims[d];
  }
  return count;
}

bool belay_layout_translate(const belay_view *view, int64_t view_offset, const belay_view *copy,
                            const belay_view *original, int64_t *out_strides, int64_t *out_offset) {
  run runs[BELAY_MAX_RANK];
  const int count = find_runs(copy, original, runs);
  if (count < 0 || view->numel == 0 || view_offset < 0 || view_offset >= copy->numel) return false;
  *out_offset = 0;
  for (int i = 0; i < count; ++i) {
    runs[i].reached = view_offset / runs[i].copy_stride % runs[i].size;
    *out_offset += runs[i].reached * runs[i].original_stride;
  }
  // Each dimension of the view must stay inside one run, with no carry into the next.
  for (int32_t d = 0; d < view->rank; ++d) {
    out_strides[d] = 0;
    if (view->dims[d] == 1 || view->strides[d] == 0) continue;
    int i = count - 1;
    while (i >= 0 && runs[i].copy_stride > view->strides[d]) --i;
    if (i < 0 || view->strides[d] % runs[i].copy_stride != 0) return false;
    const int64_t step = view->strides[d] / runs[i].copy_stride;
    runs[i].reached += (view->dims[d] - 1) * step;
    if (runs[i].reached >= runs[i].size) return false;
    out_strides[d] = step * runs[i].original_stride;
  }
  belay_strides_normalise(view->dims, out_strides, view->rank);
  return true;
}
