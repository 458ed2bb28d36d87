// Which bytes a view touches.
#ifndef BELAY_BASE_OVERLAP_H_
#define BELAY_BASE_OVERLAP_H_

#include "belay/kernel.h"

// The bytes [begin, end), counted from a view's `data`. Both are zero for an empty view.
typedef struct belay_extent {
  int64_t begin;
  int64_t end;
} belay_extent;

belay_extent belay_view_extent(const belay_view *view);

// A view as runs of adjacent bytes, from the start of its extent, at the places that its other
// dimensions give. `size_bytes` is zero for a type narrower than a byte.
typedef struct belay_byte_runs {
  int64_t size_bytes;
  int rank;
  int64_t dims[BELAY_MAX_RANK];
  int64_t steps_bytes[BELAY_MAX_RANK];  // rising
} belay_byte_runs;

belay_byte_runs belay_view_byte_runs(const belay_view *view);

// Whether the two have the same address at every index, and the same element size.
bool belay_views_coincide(const belay_view *a, const belay_view *b);

// Whether the two share a byte. Interleaved views that share none give false. The search is
// bounded, and gives true for the rare strides that exhaust it.
bool belay_views_overlap(const belay_view *a, const belay_view *b);

#endif  // BELAY_BASE_OVERLAP_H_
