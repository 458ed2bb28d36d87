// The kernels of matrix products. All operands of one call have the same rank, at least 2, and the
// same leading dimensions, over which they may be broadcast with strides of zero.
#ifndef BELAY_KERNELS_MATMUL_MATMUL_H_
#define BELAY_KERNELS_MATMUL_MATMUL_H_

#include "kernels/matmul/quantized.h"

// The types that belay_gemm takes.
#define BELAY_GEMM_TYPES (BELAY_HALVES | BELAY_DTYPE(ACL_FLOAT))

// Inputs: a, b, then the optional addend, alpha and beta, of which the last two have rank 0.
// Output: alpha * a b + beta * addend. In float32, over any mix of BELAY_GEMM_TYPES.
// Params: a bool, for belay_gemm's `in_pairs`. The plan decides it, so that folding a cast into a
// or b changes no bit.
extern const belay_kernel belay_matmul_kernel;

// Inputs: a, the int8 or int4 weights, the optional addend, the scales and the optional offsets.
// The weights, and the scales and offsets of their groups, have rank 2. Params: the int64 size of a
// group. Output: a ((weights + offsets) * scales) + addend.
extern const belay_kernel belay_quantized_matmul_kernel;

// Its integers may also be int32 words of this many int4, along a dense dimension.
#define BELAY_INT4_PER_WORD 8

// Inputs: a, b. Output: a b. All are float64, or complex128, or int64, which wraps.
extern const belay_kernel belay_wide_matmul_kernel;

typedef struct belay_group_params {
  int64_t group;
  bool splits_depth;  // and not the rows
  bool lists_sizes;   // and not the ends
} belay_group_params;

// Inputs: the matrices a and b, an optional bias broadcast over the rows, and an int32 or int64
// list that divides the rows or the depth into groups. Output: a b + bias for one group. Other rows
// are left alone.
extern const belay_kernel belay_grouped_matmul_kernel;

// The status and message for what belay_group_find refused.
belay_status belay_group_list_refused(const int64_t fault[4]);

// Sets the sizes, A, C and the addend of `gemm` from a call whose third input is the addend.
void belay_matmul_describe(const belay_call *call, belay_gemm *gemm, belay_gemm_batch *out_batch);

// The weights in a call of belay_quantized_matmul_kernel.
belay_quantized belay_quantized_describe(const belay_call *call);

// Of a whole product.
double belay_matmul_flops(const belay_call *call);

// The first matrix of an operand; one with null data if it is absent.
static inline belay_matrix belay_view_matrix(const belay_view *view) {
  if (!belay_view_present(view)) return (belay_matrix){0};
  const int64_t *strides = view->strides + view->rank - 2;
  return (belay_matrix){.data = view->data, view->dtype, strides[0], strides[1]};
}

#endif  // BELAY_KERNELS_MATMUL_MATMUL_H_
