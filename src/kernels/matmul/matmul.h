// The kernels of matrix products. All operands of one call have the same rank, at least 2, and the
// same leading dimensions, over which they may be broadcast with strides of zero.
//
// The right factor may be tiled, as its kernel's params say. Its matrices are then [runs, lines,
// width], as belay_tile_runs describes them, so it has one dimension more.
#ifndef BELAY_KERNELS_MATMUL_MATMUL_H_
#define BELAY_KERNELS_MATMUL_MATMUL_H_

#include "kernels/matmul/quantized.h"

// The types that belay_gemm takes.
#define BELAY_GEMM_TYPES (BELAY_HALVES | BELAY_DTYPE(ACL_FLOAT))

// Which dimension of the right factor is cut into runs.
typedef enum belay_cut { BELAY_UNCUT, BELAY_CUT_ROWS, BELAY_CUT_COLUMNS } belay_cut;

typedef struct belay_matmul_params {
  belay_cut cut;
  // For belay_gemm. The plan decides it, so that folding a cast into a or b changes no bit.
  int32_t in_pairs;
} belay_matmul_params;

// Inputs: a, b, then the optional addend, alpha and beta, of which the last two have rank 0.
// Output: alpha * a b + beta * addend. In float32, over any mix of BELAY_GEMM_TYPES.
extern const belay_kernel belay_kernel_matmul;

typedef struct belay_quantized_params {
  int64_t group_size;
  belay_cut cut;
  int32_t packs_rows;  // if the weights are words, and not columns
} belay_quantized_params;

// Inputs: a, the int8 or int4 weights, the optional addend, the scales and the optional offsets.
// The weights, and the scales and offsets of their groups, are one matrix each.
// Output: a ((weights + offsets) * scales) + addend.
extern const belay_kernel belay_kernel_quantized_matmul;

// Its integers may also be int32 words of this many int4, along a dense dimension.
#define BELAY_INT4_PER_WORD 8

// Inputs: a, b. Output: a b. All are float64, or complex128, or int64, which wraps.
extern const belay_kernel belay_kernel_wide_matmul;

// Inputs: a and b, of int8, then the optional addend, scales by column, and scales by row. Those
// have the output's shape, but the last has one column. See belay_gemm. It takes
// belay_matmul_params.
extern const belay_kernel belay_kernel_integer_matmul;

typedef struct belay_group_params {
  int64_t count;                   // of the weights
  belay_quantized_params weights;  // never cut with `splits_depth`
  bool splits_depth;               // and not the rows. The output is then a stack
  bool lists_sizes;                // and not the ends
  bool accumulates;                // with `splits_depth`: the output is its own addend
  bool clears_rest;                // of a dense output, which is otherwise left alone
  int32_t unused;
} belay_group_params;

enum {
  BELAY_GROUP_A,
  BELAY_GROUP_LIST,        // int32 or int64: divides the rows or the depth
  BELAY_GROUP_ORDER,       // optional: which weight each group takes
  BELAY_GROUP_ROW_SCALES,  // optional, for int8
  BELAY_GROUP_SHARED,
  BELAY_GROUP_OWN = 4,
};

// Inputs: the shared ones, and then b, the addend, the scales and the offsets as stacks: once for
// all the weights, or once for each. Output: each group's product, by the integer kernel's rules if
// a is int8, and otherwise by the quantized kernel's if there are scales.
extern const belay_kernel belay_kernel_grouped_matmul;

// The product with one weight, before it is cut to a group, as a call of the quantized kernel. It
// points into itself.
typedef struct belay_group_call {
  belay_call call;
  belay_view inputs[1 + BELAY_GROUP_OWN], output;
} belay_group_call;

void belay_group_call_init(belay_group_call *one, const belay_call *call, int64_t group);

// The status and message for what belay_group_find refused.
belay_status belay_group_list_refused(const int64_t fault[4]);

// Sets the sizes, A, C and the addend of `gemm` from a call whose third input is the addend.
// B has a batch only if `b_has_batch`.
void belay_matmul_describe(const belay_call *call, bool b_has_batch, belay_gemm *gemm,
                           belay_gemm_batch *out_batch);

// The weights in a call of belay_kernel_quantized_matmul.
belay_quantized belay_quantized_describe(const belay_call *call);

// Of a whole product.
double belay_matmul_flops(const belay_call *call);

// The first matrix of an operand; one with null data if it is absent.
static inline belay_matrix belay_view_matrix(const belay_view *view) {
  if (!belay_view_present(view)) return (belay_matrix){0};
  const int64_t *strides = view->strides + view->rank - 2;
  return (belay_matrix){.data = view->data, view->dtype, strides[0], strides[1]};
}

// The same for a right factor.
static inline belay_matrix belay_view_factor(const belay_view *view, belay_cut cut) {
  belay_matrix x = belay_view_matrix(view);
  if (cut == BELAY_UNCUT) return x;
  const int64_t width = view->dims[view->rank - 1];
  x.runs = (belay_tile_runs){width, view->strides[view->rank - 3]};
  x.row_stride = cut == BELAY_CUT_ROWS ? 1 : width;
  x.column_stride = cut == BELAY_CUT_ROWS ? width : 1;
  return x;
}

#endif  // BELAY_KERNELS_MATMUL_MATMUL_H_
