// Sorting, searching and counting on a GPU.
#ifndef BELAY_DEVICE_CUDA_KERNELS_SORT_SORT_H_
#define BELAY_DEVICE_CUDA_KERNELS_SORT_SORT_H_

#include "device/cuda/lower.h"

belay_cuda_lower_fn belay_cuda_lower_sort, belay_cuda_lower_search;
belay_cuda_lower_fn belay_cuda_lower_histogram, belay_cuda_lower_bincount, belay_cuda_lower_unique;

// Declares what format.cuh needs.
void belay_cuda_declare_key_format(belay_cuda_builder *b, aclDataType dtype);

// Lines of belay_keyed, in scratch.
typedef struct belay_cuda_sorted {
  void *items;
  int64_t pitch;  // from one line to the next, in items
} belay_cuda_sorted;

// Finds the first `count` elements of each line of `x` in the stable order. `x` is not empty.
belay_cuda_sorted belay_cuda_sort_lines(belay_cuda_builder *b, const belay_view *x, int64_t count,
                                        bool is_descending);

// Declares the arguments NAME, as void *, and NAME_pitch.
void belay_cuda_declare_sorted(belay_cuda_builder *b, const char *name,
                               const belay_cuda_sorted *sorted);

#endif  // BELAY_DEVICE_CUDA_KERNELS_SORT_SORT_H_
