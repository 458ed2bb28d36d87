// The gather and the scatter that every indexing operator is made of.
//
// Both loop over one shape, which is not empty and which the plain operand and all the indices
// have. Each point of the loop names an element of the table: some of its coordinates come from the
// indices, and the rest are coordinates of the point itself. All operands may have any strides.
//
// Every index is checked before anything is written. A bad one gives BELAY_KERNEL_FAULT.
#ifndef BELAY_KERNELS_INDEX_INDEXED_H_
#define BELAY_KERNELS_INDEX_INDEXED_H_

#include "kernels/walk.h"

#define BELAY_MAX_INDICES (BELAY_WALK_MAX_OPERANDS - 2)

// What a scatter does to the element that it names. The numbers are those of aclnnScatterReduce.
typedef enum belay_combine {
  BELAY_COMBINE_REPLACE,
  BELAY_COMBINE_ADD,
  BELAY_COMBINE_MULTIPLY,
  BELAY_COMBINE_MAX,
  BELAY_COMBINE_MIN,
  BELAY_COMBINE_COUNT
} belay_combine;

typedef struct belay_indexed_params {
  int64_t bounds[BELAY_MAX_INDICES];  // per index: the size of the dimension that it picks from
  int8_t indexed_dims[BELAY_MAX_INDICES];  // per index: that dimension of the table
  int8_t table_dims[BELAY_MAX_RANK];       // per loop dimension: the table's that follows it, or -1
  bool wraps;                              // a negative index counts from the end
  bool is_checked;                         // by an earlier task of the plan
  int8_t combine;                          // belay_combine
  char index_name[23];                     // for the message
} belay_indexed_params;

// Inputs: the indices, then the table. Output: the plain operand.
extern const belay_kernel belay_kernel_gather;

// Inputs: the indices, then the plain operand, which may have another type if it is one value
// broadcast. Output: the table, updated in the row-major order of the loop.
extern const belay_kernel belay_kernel_scatter;

// Inputs: the indices. It only checks them.
extern const belay_kernel belay_kernel_check_indices;

// The fault of an index outside its range.
belay_status belay_fail_index(const char *name, int64_t culprit, int dim, int64_t lowest,
                              int64_t highest);

// The type that a table must have for a scatter to combine values of `dtype` in it.
aclDataType belay_combine_dtype(belay_combine combine, aclDataType dtype);

#endif  // BELAY_KERNELS_INDEX_INDEXED_H_
