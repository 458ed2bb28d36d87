// The kernels that sort, search and count. Their data are of real types, and indices are int64.
#ifndef BELAY_KERNELS_SORT_SORT_H_
#define BELAY_KERNELS_SORT_SORT_H_

#include "belay/kernel.h"

// The int64 words of scratch memory that each element being sorted needs.
enum { BELAY_SORT_WORDS = 4 };

typedef enum belay_sort_pick {
  BELAY_PICK_LAST,        // the last of the `count` sorted elements, as many as the outputs hold
  BELAY_PICK_MEDIAN,      // the lower median, or the first NaN
  BELAY_PICK_NAN_MEDIAN,  // the lower median of what is not NaN
} belay_sort_pick;

typedef struct belay_sort_params {
  int64_t count;  // how many of the first elements to find: all of them, for a median
  belay_sort_pick pick;
  uint32_t is_descending;
} belay_sort_params;

// Sorts along the last dimension. Input: a tensor. Outputs: values and indices, either of which
// may be absent. Scratch: [threads, capacity, BELAY_SORT_WORDS], where the capacity is the length
// of a line or anything above `count`.
extern const belay_kernel belay_kernel_sort;

// Inputs: sorted lines; values of their type, as many for each line; and the indices that sort the
// lines, or none. Output: where each value belongs. Parameter: a bool, true for after its equals.
extern const belay_kernel belay_kernel_search;
belay_status belay_fail_sorter(int64_t culprit, int64_t highest);

// Finds the distinct slices x[:, i, :] of a tensor of rank 3; a NaN differs from everything.
// Outputs: those slices, densely; which of them each slice is, or none; their counts, or none; and
// the shapes of the first and of the counts, for belay_report_shape. Scratch: [slices,
// BELAY_SORT_WORDS].
extern const belay_kernel belay_kernel_unique;

typedef struct belay_unique_params {
  belay_shape shape;  // of the first output, apart from the size of `dim`
  int32_t dim;
  uint32_t sorts;  // or else only neighbours are compared
} belay_unique_params;

// Inputs: float32 or float64 values, and the two ends of a range. Output: int64 counts in equal
// bins.
extern const belay_kernel belay_kernel_histogram;
belay_status belay_fail_histogram_range(double low, double high);

// Inputs: int64 bin numbers, and float64 weights or none. Output: the float64 total of each bin.
extern const belay_kernel belay_kernel_bincount;
belay_status belay_fail_bin(int64_t culprit, int64_t highest);

#endif  // BELAY_KERNELS_SORT_SORT_H_
