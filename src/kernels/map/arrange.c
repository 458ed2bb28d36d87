// Chooses the order in which a chain's elements are visited, on any device.
#include <string.h>

#include "base/arith.h"
#include "kernels/map/map.h"

typedef struct axis {
  int64_t size;
  int64_t strides[BELAY_MAP_MAX_OPERANDS];
} axis;

// Innermost axis first.
typedef struct space {
  axis axes[BELAY_MAX_RANK];
  int rank;
  int operand_count;
} space;

// By the output's strides, so that it is written in sequence. Axes of size 1 are left out.
static void order_axes(const belay_view *views, space *s) {
  const int output = s->operand_count - 1;
  s->rank = 0;
  for (int32_t d = views[output].rank - 1; d >= 0; --d) {
    if (views[output].dims[d] == 1) continue;
    axis added = {.size = views[output].dims[d]};
    for (int k = 0; k < s->operand_count; ++k) added.strides[k] = views[k].strides[d];
    int at = s->rank++;
    for (; at > 0 && belay_abs(s->axes[at - 1].strides[output]) > belay_abs(added.strides[output]);
         --at)
      s->axes[at] = s->axes[at - 1];
    s->axes[at] = added;
  }
}

static void merge_axes(space *s) {
  int kept = 0;
  for (int d = 0; d < s->rank; ++d) {
    bool merges = kept > 0;
    for (int k = 0; merges && k < s->operand_count; ++k)
      merges = s->axes[d].strides[k] == s->axes[kept - 1].strides[k] * s->axes[kept - 1].size;
    if (merges)
      s->axes[kept - 1].size *= s->axes[d].size;
    else
      s->axes[kept++] = s->axes[d];
  }
  for (s->rank = kept; s->rank < 2; ++s->rank) s->axes[s->rank] = (axis){.size = 1};
}

// If an input lies across the columns, the axis along which it does lie becomes the rows.
static void choose_rows(space *s) {
  for (int k = 0; k < s->operand_count - 1; ++k) {
    for (int d = 1; d < s->rank; ++d) {
      const axis *rows = &s->axes[d];
      if (!belay_map_transposes(rows->size, rows->strides[k], s->axes[0].strides[k])) continue;
      const axis moved = *rows;
      memmove(&s->axes[2], &s->axes[1], (size_t)(d - 1) * sizeof(axis));
      s->axes[1] = moved;
      return;
    }
  }
}

belay_status belay_map_arrange(belay_view *views, int count, belay_arena *arena) {
  space s;
  s.operand_count = count;
  order_axes(views, &s);
  merge_axes(&s);
  choose_rows(&s);

  int64_t *dims = belay_arena_allocate(arena, (size_t)s.rank * (size_t)(count + 1), sizeof *dims);
  if (!dims) return BELAY_OUT_OF_MEMORY;
  for (int d = 0; d < s.rank; ++d) dims[d] = s.axes[s.rank - 1 - d].size;
  int64_t *strides = dims + s.rank;
  for (int k = 0; k < count; ++k, strides += s.rank) {
    for (int d = 0; d < s.rank; ++d) strides[d] = s.axes[s.rank - 1 - d].strides[k];
    views[k].rank = s.rank;
    views[k].dims = dims;
    views[k].strides = strides;
  }
  return BELAY_OK;
}
