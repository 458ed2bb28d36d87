// What lowerings have in common when they describe a kernel.
#ifndef BELAY_DEVICE_CUDA_KERNELS_DESCRIBE_H_
#define BELAY_DEVICE_CUDA_KERNELS_DESCRIBE_H_

#include "device/cuda/lower.h"
#include "kernels/runs.h"

enum {
  BELAY_CUDA_THREADS = 256,  // of a block, unless its kernel has a reason
  BELAY_CUDA_ACCESS_BYTES = 16
};

// ---- Types and names

// Declines, and gives false, if an operand has a type that kernels cannot convert.
bool belay_cuda_converts_all(belay_cuda_builder *b, const belay_call *call);

// `view` with a type that depends on the size of its elements alone, for a kernel that moves them.
belay_view belay_cuda_as_bits(const belay_view *view);

// The elements in one full access, but no more than 8.
static inline int belay_cuda_vector_of(aclDataType dtype) {
  return (int)belay_min(BELAY_CUDA_ACCESS_BYTES / belay_dtype_size(dtype), 8);
}

// Declares `formula` on the lane of `dtype`, and the macro `name` for it.
void belay_cuda_name_formula(belay_cuda_builder *b, const char *name, const belay_formula *formula,
                             aclDataType dtype);

// The identifier STEM_SUFFIX, which lasts as long as the steps.
const char *belay_cuda_name(belay_cuda_builder *b, const char *stem, const char *suffix);

// Launches a thread for each of `count` items, which the kernel knows as a.item_count.
void belay_cuda_launch_items(belay_cuda_builder *b, int64_t count);

// A double that a kernel gave to raise_fault by its bits.
static inline double belay_cuda_fault_real(int64_t bits) {
  double value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

// ---- Loops

// As belay_runs_init, with the dimensions in the order of their `groups`, which are from 0 to 2. A
// dimension in a negative group is left out.
void belay_cuda_group_runs(belay_runs *runs, const int64_t *dims, const int8_t *groups,
                           int32_t rank, const int64_t *const *strides, int32_t operand_count);

static inline int64_t belay_cuda_runs_count(const belay_runs *runs) {
  return belay_dims_product(runs->dims, runs->rank);
}

// Whether each run of `operand`, whose elements are those of `view`, starts an aligned pack.
bool belay_cuda_runs_start_packs(const belay_runs *runs, int32_t operand, const belay_view *view,
                                 int vector);

// Whether each run is also made of whole packs.
static inline bool belay_cuda_runs_are_packs(const belay_runs *runs, int32_t operand,
                                             const belay_view *view, int vector) {
  return runs->dims[runs->rank - 1] % vector == 0 &&
         belay_cuda_runs_start_packs(runs, operand, view, vector);
}

// Makes the loop step a pack at a time.
void belay_cuda_pack_runs(belay_runs *runs, int vector);

// Declares the shape `name`, and the strides OPERAND_NAME for each of the first `count` operands.
void belay_cuda_runs(belay_cuda_builder *b, const char *name, const belay_runs *runs,
                     const char *const *operands, int32_t count);

// ---- Lines, for kernels that include lines.cuh

typedef struct belay_cuda_line {
  const char *name;
  const belay_view *view;  // null or absent if there is none
} belay_cuda_line;

// Declares operands that differ from the first in no more than their last dimension, to be read and
// written `vector` elements at a time. Gives the number of lines.
int64_t belay_cuda_lines(belay_cuda_builder *b, const belay_cuda_line *operands, int32_t count,
                         int vector);

static inline int64_t belay_cuda_line_length(const belay_view *view) {
  return view->dims[view->rank - 1];
}

// A temporary with the lines of `view`, but of another length.
belay_view belay_cuda_lines_like(belay_cuda_builder *b, const belay_view *view, aclDataType dtype,
                                 int64_t length);

#endif  // BELAY_DEVICE_CUDA_KERNELS_DESCRIBE_H_
