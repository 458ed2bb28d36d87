// The factors of quantized products: packed integers, and scales in all their forms. The rules are
// those of belay/compose.h.
#ifndef BELAY_OPS_MATMUL_FACTORS_H_
#define BELAY_OPS_MATMUL_FACTORS_H_

#include "ops/matmul/matmul.h"

// An int32 factor holds eight int4 in each word, lowest first.
#define BELAY_INT4S (BELAY_DTYPE(ACL_INT4) | BELAY_DTYPE(ACL_INT32))
#define BELAY_QUANTIZED_INTEGERS (BELAY_INT4S | BELAY_DTYPE(ACL_INT8))

// Null for an empty tensor, which is how clients leave some arguments out.
static inline const belay_tensor *belay_unless_empty(const belay_tensor *x) {
  return x && belay_tensor_numel(x) ? x : NULL;
}

// The length of the rows of a left factor, in values.
int64_t belay_factor_depth(const belay_tensor *x);

// The shape of a right factor, in values. Its words hold neighbouring rows if it has too few for
// `depth`, and otherwise neighbouring columns.
belay_shape belay_weight_shape(const belay_tensor *weight, int64_t depth);

// A factor with one value in each element, and in no tiles: int8 for int4. `dim` is the one along
// which its words are packed.
const belay_tensor *belay_unpack_factor(belay_executor *ex, const belay_tensor *x, int64_t dim);

// The same for a right factor, which says its own `dim`.
const belay_tensor *belay_unpack_weight(belay_executor *ex, const belay_tensor *weight,
                                        int64_t depth);

// Integer weights as belay_kernel_quantized_matmul reads them, with the `cut` and `packs_rows`.
const belay_tensor *belay_quantized_factor(belay_executor *ex, const belay_tensor *weight,
                                           int64_t depth, belay_quantized_params *params);

// Scales of any type, the 64-bit form too, in one of BELAY_GEMM_TYPES. Null stays null.
const belay_tensor *belay_decode_scales(belay_executor *ex, const belay_tensor *scales);

// The 64-bit form of `scale` and the optional `offset`, in `out`.
belay_status belay_plan_encode_scales(belay_executor *ex, const belay_tensor *scale,
                                      const belay_tensor *offset, int64_t round_mode,
                                      const belay_tensor *out);

// What is added to a product that `scale` has made ready for int8: `offset` as a whole number, or
// without it the one in a 64-bit `scale`. Null if there is neither.
const belay_tensor *belay_output_offset(belay_executor *ex, const belay_tensor *scale,
                                        const belay_tensor *offset);

// `x + offset` after rounding `x` to the nearest even, saturated to int8. `offset` may be absent.
const belay_tensor *belay_round_to_int8(belay_executor *ex, const belay_tensor *x,
                                        const belay_tensor *offset);

// Scales, or offsets, as matrices with an element for each block of a factor's matrices.
typedef struct belay_blocks {
  const belay_tensor *values;  // null if absent
  int64_t rows, columns;       // of a block
} belay_blocks;

// Transposes the matrices of `x`, and with them a `scale` for their blocks.
void belay_transpose_factor(belay_executor *ex, const belay_tensor **x, const belay_tensor **scale);

typedef enum belay_side { BELAY_LEFT, BELAY_RIGHT, BELAY_RIGHT_BY_GROUPS } belay_side;

// Reads `scale` for a factor of `shape`. It has one value, or one for each line across the depth,
// or one for each block; an E8M0 scale is for 32 along the depth, and may have those in pairs as a
// last dimension. For BELAY_RIGHT_BY_GROUPS its first dimension is the factor's. `blocks` has the
// size of a block, or zeros for what follows from the shapes.
belay_status belay_read_scales(belay_executor *ex, const belay_tensor *scale,
                               const belay_shape *shape, belay_side side, belay_blocks *blocks);

// `(x + offset) * scale` in float32, or `x` itself if that changes nothing that a product needs.
const belay_tensor *belay_dequantize_blocks(belay_executor *ex, const belay_tensor *x,
                                            const belay_blocks *scale, const belay_blocks *offset);

#endif  // BELAY_OPS_MATMUL_FACTORS_H_
