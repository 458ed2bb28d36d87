// A bitonic sort of each run in a tile. Runs are padded to their span, a power of two. Equal keys
// are ordered by their cells, which makes the sort stable and puts the padding last.
#include "device/cuda/kernels/lines.cuh"
#include "device/cuda/kernels/sort/format.cuh"

struct cell_place {
  int64_t line, run, at;  // `at` is within the run
  int64_t position;       // within the line
  bool exists;

  __forceinline__ cell_place(const arguments &a, int cell) {
    line = (int64_t)blockIdx.x * TILE + cell;
    const bool is_in_run = line < a.cell_count;
    at = a.span.take(line);
    run = a.runs.take(line);
    position = run * a.span.size + at;
    exists = is_in_run && position < a.length;
  }
};

KERNEL(TILE / 2) {
  __shared__ belay_key keys[TILE];
  __shared__ uint16_t origins[TILE];
  const int used = (int)min(a.cell_count - (int64_t)blockIdx.x * TILE, (int64_t)TILE);
#pragma unroll 1
  for (int cell = threadIdx.x; cell < used; cell += TILE / 2) {
    const cell_place place(a, cell);
    belay_key key = ~(belay_key)0;
    if (place.exists)
      key = belay_key_of(format_of(a), LINE_OF(x, a.lines.index_of(place.line))[place.position]) ^
            a.flip;
    keys[cell] = key;
    origins[cell] = (uint16_t)cell;
  }
  __syncthreads();

  // The first step of each merge pairs mirrored cells, so that every comparison has one direction.
  const int pair = threadIdx.x;
  for (int size = 2; size <= (int)a.span.size; size *= 2) {
    for (int distance = size / 2; distance > 0; distance /= 2) {
      const int low = 2 * pair - (pair & (distance - 1));
      const int high = low ^ (2 * distance == size ? size - 1 : distance);
      if (low < used) {
        const belay_key low_key = keys[low], high_key = keys[high];
        const uint16_t low_origin = origins[low], high_origin = origins[high];
        if (high_key < low_key || (high_key == low_key && high_origin < low_origin)) {
          keys[low] = high_key;
          keys[high] = low_key;
          origins[low] = high_origin;
          origins[high] = low_origin;
        }
      }
      __syncthreads();
    }
  }

#pragma unroll 1
  for (int cell = threadIdx.x; cell < used; cell += TILE / 2) {
    const cell_place place(a, cell);
    if (!place.exists || place.at >= a.kept.size) continue;
    ((belay_keyed *)a.to)[place.line * a.to_pitch + place.run * a.kept.size + place.at] = {
        keys[cell], place.position - cell + origins[cell]};
  }
}
