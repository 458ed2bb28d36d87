// Matrix products on a GPU, and the methods that compute them. All keep the CPU's contract:
// operands are widened and never narrowed, and the result is rounded once.
#ifndef BELAY_DEVICE_CUDA_KERNELS_MATMUL_PRODUCT_H_
#define BELAY_DEVICE_CUDA_KERNELS_MATMUL_PRODUCT_H_

#include "device/cuda/lower.h"
#include "kernels/matmul/matmul.h"

// The matrices are proxies on the device, and may also have the types of the wide kernel.
typedef struct belay_cuda_product {
  belay_gemm gemm;  // its own alpha and beta are unused
  belay_gemm_batch batch;
  const belay_view *alpha, *beta;  // host values, or null for 1
} belay_cuda_product;

static inline int64_t belay_cuda_product_count(const belay_cuda_product *p) {
  return belay_dims_product(p->batch.dims, p->batch.rank);
}

// One operand of all the products, as a view that borrows the rest.
typedef struct belay_cuda_stack {
  int64_t dims[BELAY_MAX_RANK], strides[BELAY_MAX_RANK];
  belay_view view;
} belay_cuda_stack;

// `which` is BELAY_GEMM_A or one of its kind. Gives the view in `out_stack`.
const belay_view *belay_cuda_product_operand(belay_cuda_product *p, int which,
                                             belay_cuda_stack *out_stack);

// Points an operand at new scratch of `dtype`, with dense rows or dense columns, and aligned for
// any access. An input that the whole batch shares stays one matrix.
void belay_cuda_product_relocate(belay_cuda_builder *b, belay_cuda_product *p, int which,
                                 aclDataType dtype, bool by_columns);

// Copies and converts an operand of `from` into one of `to`.
void belay_cuda_product_copy(belay_cuda_builder *b, belay_cuda_product *to, int to_which,
                             belay_cuda_product *from, int from_which);

// Whether an operand is made of aligned lines, whose length is a multiple of `count` elements.
bool belay_cuda_product_is_aligned(belay_cuda_product *p, int which, bool by_columns,
                                   int64_t count);

// Moves A to scratch, unless its rows are such lines.
void belay_cuda_product_align_rows(belay_cuda_builder *b, belay_cuda_product *p, int64_t count);

// Begins a kernel, with the arguments that product.cuh lists. `partials` may be null.
void belay_cuda_product_begin(belay_cuda_builder *b, const char *name, const char *file,
                              belay_cuda_product *p, void *partials);

// Adds the arguments that quantized.cuh lists.
void belay_cuda_product_scales(belay_cuda_builder *b, const belay_quantized *weights);

// ---- Methods. Those that give false have added no step.

// About the most scratch that a method gives to a converted operand. A larger one goes in panels.
#define BELAY_CUDA_PANEL_BYTES (INT64_C(256) << 20)

// For few rows or few columns, with the large operand aligned. `weights`, unless null, is B.
bool belay_cuda_multiply_thin(belay_cuda_builder *b, belay_cuda_product p,
                              const belay_quantized *weights);

// On tensor cores, for one deep product of a narrow operand with float32 or with `weights`.
bool belay_cuda_multiply_in_terms(belay_cuda_builder *b, belay_cuda_product p,
                                  const belay_quantized *weights);

// By cuBLASLt, for any depth but zero and any types but integers.
bool belay_cuda_multiply_by_library(belay_cuda_builder *b, belay_cuda_product p);

// By cuBLASLt if it can, and otherwise through plain tiles.
void belay_cuda_multiply_whole(belay_cuda_builder *b, belay_cuda_product *p);

#endif  // BELAY_DEVICE_CUDA_KERNELS_MATMUL_PRODUCT_H_
