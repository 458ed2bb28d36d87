// Matrix products, for plans and for other families to compose with.
#ifndef BELAY_OPS_MATMUL_MATMUL_H_
#define BELAY_OPS_MATMUL_MATMUL_H_

#include "belay/compose.h"
#include "kernels/matmul/matmul.h"

// The product by torch.matmul's rules: a vector is a row on the left and a column on the right, and
// leading dimensions broadcast. The operands may have any strides and types, and `b` may be in
// FRACTAL_NZ. Sums are kept in belay_dtype_compute(dtype) and rounded once to `dtype`.
const belay_tensor *belay_matmul(belay_executor *ex, const belay_tensor *a, const belay_tensor *b,
                                 aclDataType dtype);

// The same with `addend`, which may be absent, broadcast and added before the rounding.
const belay_tensor *belay_matmul_add(belay_executor *ex, const belay_tensor *a,
                                     const belay_tensor *b, const belay_tensor *addend,
                                     aclDataType dtype);

// alpha * a b + beta * addend. The last three may be absent; the factors have rank 0.
typedef struct belay_product {
  const belay_tensor *a, *b;
  const belay_tensor *addend;
  const belay_tensor *alpha, *beta;
} belay_product;

// Writes `product` straight into `out`, which may be any view. The sums are kept in the type that
// the operands and `out` promote to.
belay_status belay_matmul_into(belay_executor *ex, const belay_product *product,
                               const belay_tensor *out);

// `x` as the chip's matrix unit takes it. One that lacks float32 rounds that to float16, if
// cubeMathType lets it.
const belay_tensor *belay_cube_operand(belay_executor *ex, const belay_tensor *x,
                                       int8_t cube_math_type);

// The same for both factors.
belay_product belay_on_cube(belay_executor *ex, belay_product product, int8_t cube_math_type);

// The type in which products of `dtype` are summed: float32, float64, int64 or complex128.
static inline aclDataType belay_matmul_dtype(aclDataType dtype) {
  return dtype == ACL_COMPLEX64 ? ACL_COMPLEX128 : belay_dtype_compute(dtype);
}

// The shape of the product of `a` and `b`.
belay_status belay_matmul_shape(const belay_tensor *a, const belay_tensor *b,
                                belay_shape *out_shape);

// The leading dimensions of two stacks of matrices, broadcast, followed by `rows` and `columns`.
belay_status belay_batch_shape(const belay_tensor *a, const belay_tensor *b, int64_t rows,
                               int64_t columns, belay_shape *out_shape);

// A view of the stack of matrices `x`, broadcast to the leading dimensions of `shape`.
const belay_tensor *belay_broadcast_batch(belay_executor *ex, const belay_tensor *x,
                                          const belay_shape *shape);

// The matrices `b` as the kernels take a right factor: itself, or a view of its tiles.
const belay_tensor *belay_right_factor(belay_executor *ex, const belay_tensor *b,
                                       belay_cut *out_cut);

#endif  // BELAY_OPS_MATMUL_MATMUL_H_
