// Kernels over runs of consecutive elements, whose lengths are data.
#ifndef BELAY_KERNELS_INDEX_SEGMENTS_H_
#define BELAY_KERNELS_INDEX_SEGMENTS_H_

#include "belay/kernel.h"

// Input: a vector of counts. Params: their int64 total, or else it faults. Optional output: an
// int64 vector with each position repeated its count of times.
extern const belay_kernel belay_kernel_repeat_positions;
belay_status belay_fail_negative_repeats(int64_t count);
belay_status belay_fail_repeats_total(int64_t total, int64_t size);

// The numbers are PyTorch's.
typedef enum belay_bag_mode { BELAY_BAG_SUM, BELAY_BAG_MEAN, BELAY_BAG_MAX } belay_bag_mode;

typedef struct belay_bag_params {
  int64_t mode;     // belay_bag_mode
  int64_t padding;  // an index to leave out, or a negative number
} belay_bag_params;

// Inputs: a float table [rows, width]; int64 indices, all in range; int64 offsets, one per bag and
// optionally one more; optional float64 weights, one per index.
// Outputs: the result [bags, width]; in int64, the bag of each index, the size of each bag, and for
// BELAY_BAG_MAX the row of each maximum.
extern const belay_kernel belay_kernel_embedding_bag;
belay_status belay_fail_bag_offset(int64_t position, int64_t offset, int64_t lowest,
                                   int64_t highest);

#endif  // BELAY_KERNELS_INDEX_SEGMENTS_H_
