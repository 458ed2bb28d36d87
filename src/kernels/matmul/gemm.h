// The matrix product that kernels call: C = alpha * A B + beta * addend, computed in float32.
//
//   return belay_gemm_run(&(belay_gemm){
//       .m = m, .n = n, .k = k, .alpha = 1, .beta = 1,
//       .a = {weights, ACL_FLOAT16, k, 1},
//       .b = {.fill = fill_patches, .context = &image},
//       .c = {out, ACL_FLOAT, n, 1},
//       .addend = {bias, ACL_FLOAT, 1, 0}});
//
// Operands are widened, never narrowed, and C is rounded once. The order of each sum follows from
// the sizes and the operands' layouts, never from the number of threads, nor from their types
// unless `in_pairs` is set.
//
// If A and B are both int8, the sums are exact in int32, and alpha and beta must be 1. An int32
// addend is added to the sums; then come the column's scale, the row's, and a float addend. An
// int32 C is not scaled.
#ifndef BELAY_KERNELS_MATMUL_GEMM_H_
#define BELAY_KERNELS_MATMUL_GEMM_H_

#include "belay/kernel.h"

// Elements [row, row + rows) x [column, column + columns) of a matrix.
typedef struct belay_submatrix {
  int64_t row, rows;
  int64_t column, columns;
} belay_submatrix;

// Writes every element of `block`, which is inside the matrix and not empty, to
// to[r * to_stride + c]. Several threads may call it at once. Blocks are as wide as the caches
// allow, so the set-up for a row is spread over many elements.
typedef void (*belay_fill_fn)(const void *context, const belay_submatrix *block, float *to,
                              int64_t to_stride);

// How a tiled matrix cuts its dimension of stride 1: into runs of `width` elements, a power of two
// from 2 on, that start `stride` apart. Its other stride is `width`. The last run lies whole in
// memory, but may end in junk. A width of zero means no tiles.
typedef struct belay_tile_runs {
  int64_t width, stride;
} belay_tile_runs;

// How far element `index` of that dimension is from the first.
static inline int64_t belay_tile_runs_offset(belay_tile_runs runs, int64_t index) {
  if (!runs.width) return index;
  return (index >> __builtin_ctzll((uint64_t)runs.width)) * runs.stride +
         (index & (runs.width - 1));
}

// How many of the `count` elements from `index` on are neighbours in memory.
static inline int64_t belay_tile_runs_dense(belay_tile_runs runs, int64_t index, int64_t count) {
  const int64_t left = runs.width - (index & (runs.width - 1));
  return runs.width && left < count ? left : count;
}

// A matrix in memory, or one that `fill` computes as it is needed, such as an image's patches.
typedef struct belay_matrix {
  const void *data;
  aclDataType dtype;      // float32, float16 or bfloat16, but see above
  int64_t row_stride;     // in elements; any value
  int64_t column_stride;  // likewise
  belay_tile_runs runs;   // only B may be tiled

  belay_fill_fn fill;  // if set, the members above are unused
  const void *context;
  bool fills_transpose;  // `fill` describes the transpose of this matrix
} belay_matrix;

static inline belay_matrix belay_matrix_transposed(belay_matrix x) {
  const int64_t row_stride = x.row_stride;
  x.row_stride = x.column_stride;
  x.column_stride = row_stride;
  x.fills_transpose = !x.fills_transpose;
  return x;
}

static inline int64_t gemm_type_size(aclDataType dtype) {
  return dtype == ACL_FLOAT || dtype == ACL_INT32 ? 4 : dtype == ACL_INT8 ? 1 : 2;
}

// The address of an element of a matrix in memory.
static inline void *belay_matrix_at(const belay_matrix *x, int64_t row, int64_t column) {
  if (x->column_stride == 1)
    column = belay_tile_runs_offset(x->runs, column);
  else
    row = belay_tile_runs_offset(x->runs, row);
  const int64_t offset = row * x->row_stride + column * x->column_stride;
  return (char *)x->data + offset * gemm_type_size(x->dtype);
}

// What the register tile takes from each operand at a time, in four bytes.
typedef enum gemm_step {
  GEMM_FLOAT,
  GEMM_PAIR,       // two bfloat16, and each product is the CPU's dot product
  GEMM_TINY_PAIR,  // the same in two FMAs, which keep denormals
  GEMM_QUAD,       // four int8
  GEMM_WORDS,      // two int8, widened to 16 bits
} gemm_step;

typedef struct belay_gemm {
  int64_t m, n, k;  // any may be zero
  belay_matrix a;   // m x k
  belay_matrix b;   // k x n
  belay_matrix c;   // m x n, in memory that overlaps neither A nor B; written, despite the const

  // Optional, in memory. A stride of zero makes it a bias, and `.addend = c` accumulates into C.
  // It is not read if its data is null or `beta` is zero.
  belay_matrix addend;
  float alpha, beta;  // as in BLAS, A and B are not read if `alpha` is zero

  // Lets the CPU's dot instruction multiply A and B, if both are bfloat16 in memory. It does twice
  // the work of an FMA, but adds in another order.
  bool in_pairs;

  // For int8, which has no batch. One row, and an optional column of float32.
  belay_matrix column_scales, row_scales;

  gemm_step step;  // set when the method is chosen
} belay_gemm;

// Uses the worker pool, or only the caller when inside belay_parallel_for. Fails only for want of
// scratch memory, of which it takes a few megabytes at most.
belay_status belay_gemm_run(const belay_gemm *gemm);

enum { BELAY_GEMM_A, BELAY_GEMM_B, BELAY_GEMM_C, BELAY_GEMM_ADDEND, BELAY_GEMM_OPERANDS };

static inline belay_matrix *belay_gemm_operand(belay_gemm *gemm, int which) {
  return (belay_matrix *[]){&gemm->a, &gemm->b, &gemm->c, &gemm->addend}[which];
}

// Many products of one size. The strides of an operand that is filled, or absent, are zero.
typedef struct belay_gemm_batch {
  int64_t rank;
  int64_t dims[BELAY_MAX_RANK];
  int64_t strides[BELAY_GEMM_OPERANDS][BELAY_MAX_RANK];  // in elements
} belay_gemm_batch;

// Moves what it can of `batch` into the rows of `gemm`, and drops the dimensions of size one.
void belay_gemm_merge_batch(belay_gemm *gemm, const belay_gemm_batch *batch,
                            belay_gemm_batch *out_rest);

// Restates the products as those of the transposes, in the other order, which give C transposed.
void belay_gemm_transpose(belay_gemm *gemm, belay_gemm_batch *batch);

// Runs `first` and the rest of its batch as one parallel loop.
belay_status belay_gemm_run_batch(const belay_gemm *first, const belay_gemm_batch *batch);

// Sets product number `index`, which has been zeroed, and which may stay so. They are asked for
// once each, in order.
typedef void (*belay_gemm_describe_fn)(void *context, int64_t index, belay_gemm *out_gemm);

// The most products, empty ones aside, that have been described and not yet run.
#define BELAY_GEMM_MAX_JOBS 64

// Runs `count` products of any sizes, many to a parallel loop. Their results may not overlap.
belay_status belay_gemm_run_each(int64_t count, belay_gemm_describe_fn describe, void *context);

#endif  // BELAY_KERNELS_MATMUL_GEMM_H_
