// The operands of a product: as views, as scratch copies and as a kernel's arguments.
#include "device/cuda/kernels/matmul/product.h"

const belay_view *belay_cuda_product_operand(belay_cuda_product *p, int which,
                                             belay_cuda_stack *out_stack) {
  const belay_matrix *matrix = belay_gemm_operand(&p->gemm, which);
  const int32_t rank = (int32_t)p->batch.rank;
  int64_t *dims = out_stack->dims;
  int64_t *strides = out_stack->strides;
  for (int32_t d = 0; d < rank; ++d) {
    dims[d] = p->batch.dims[d];
    strides[d] = p->batch.strides[which][d];
  }
  dims[rank] = which == BELAY_GEMM_B ? p->gemm.k : p->gemm.m;
  dims[rank + 1] = which == BELAY_GEMM_A ? p->gemm.k : p->gemm.n;
  strides[rank] = matrix->row_stride;
  strides[rank + 1] = matrix->column_stride;
  out_stack->view = (belay_view){
      (void *)matrix->data, dims, strides, belay_dims_product(dims, rank + 2), rank + 2,
      matrix->dtype};
  return &out_stack->view;
}

void belay_cuda_product_relocate(belay_cuda_builder *b, belay_cuda_product *p, int which,
                                 aclDataType dtype, bool by_columns) {
  belay_cuda_stack stack;
  const int64_t *dims = belay_cuda_product_operand(p, which, &stack)->dims + p->batch.rank;
  int64_t *strides = p->batch.strides[which];
  bool is_shared = which != BELAY_GEMM_C;
  for (int64_t d = 0; d < p->batch.rank; ++d) is_shared = is_shared && strides[d] == 0;

  const int64_t pitch = belay_round_up(dims[!by_columns], 16 / belay_dtype_size(dtype));
  int64_t count = pitch * dims[by_columns];
  for (int64_t d = p->batch.rank - 1; d >= 0 && !is_shared; --d) {
    strides[d] = count;
    if (!belay_checked_mul(count, p->batch.dims[d], &count)) count = INT64_MAX;
  }
  const int64_t size_bytes = belay_dtype_bytes(dtype, count);
  if (size_bytes < 0) {
    belay_cuda_check(b,
                     belay_fail(BELAY_OUT_OF_MEMORY, "an operand of shape %s is too large to copy",
                                belay_dims_text(stack.dims, stack.view.rank).text));
  }
  *belay_gemm_operand(&p->gemm, which) = (belay_matrix){.data = belay_cuda_scratch(b, size_bytes),
                                                        dtype,
                                                        by_columns ? 1 : pitch,
                                                        by_columns ? pitch : 1};
}

void belay_cuda_product_copy(belay_cuda_builder *b, belay_cuda_product *to, int to_which,
                             belay_cuda_product *from, int from_which) {
  belay_cuda_stack target, source;
  belay_cuda_product_operand(to, to_which, &target);
  belay_cuda_product_operand(from, from_which, &source);
  for (int64_t d = 0; d < to->batch.rank; ++d) {
    if (target.strides[d] != 0) continue;
    source.view.numel = target.view.numel /= target.dims[d];
    source.dims[d] = target.dims[d] = 1;
  }
  belay_cuda_assign(b, &target.view, &source.view);
}

bool belay_cuda_product_is_aligned(belay_cuda_product *p, int which, bool by_columns,
                                   int64_t count) {
  belay_cuda_stack stack;
  const belay_view *view = belay_cuda_product_operand(p, which, &stack);
  const int32_t along = view->rank - 1 - by_columns;
  for (int32_t d = 0; d < view->rank; ++d)
    if (d != along && view->dims[d] > 1 && view->strides[d] % count != 0) return false;
  return (uintptr_t)view->data % 16 == 0 && view->strides[along] == 1 &&
         view->dims[along] % count == 0;
}

void belay_cuda_product_align_rows(belay_cuda_builder *b, belay_cuda_product *p, int64_t count) {
  if (belay_cuda_product_is_aligned(p, BELAY_GEMM_A, false, count)) return;
  belay_cuda_product given = *p;
  belay_cuda_product_relocate(b, p, BELAY_GEMM_A, given.gemm.a.dtype, false);
  belay_cuda_product_copy(b, p, BELAY_GEMM_A, &given, BELAY_GEMM_A);
}

// Batches of lower rank are padded to this, so that they share their kernels.
enum { LEAST_RANK = 2 };

void belay_cuda_product_begin(belay_cuda_builder *b, const char *name, const char *file,
                              belay_cuda_product *p, void *partials) {
  const belay_gemm *gemm = &p->gemm;
  const int32_t rank = (int32_t)belay_max(p->batch.rank, LEAST_RANK);
  const aclDataType sums = belay_dtype_compute(gemm->c.dtype);
  belay_cuda_begin(b, name, file);
  belay_cuda_constant(b, "RANK", rank);
  belay_cuda_constant(b, "FLOAT16", ACL_FLOAT16);
  belay_cuda_constant(b, "BFLOAT16", ACL_BF16);
  belay_cuda_type(b, "sum_t", sums == ACL_INT64 ? ACL_UINT64 : sums);
  belay_cuda_integer(b, "m", gemm->m);
  belay_cuda_integer(b, "n", gemm->n);
  belay_cuda_integer(b, "k", gemm->k);
  belay_cuda_integer(b, "products", belay_cuda_product_count(p));

  static const char *const names[BELAY_GEMM_OPERANDS][2] = {
      {"x", "x_strides"}, {"w", "w_strides"}, {"y", "y_strides"}, {"addend", "addend_strides"}};
  int64_t values[BELAY_MAX_RANK];
  for (int which = 0; which < BELAY_GEMM_OPERANDS; ++which) {
    const belay_matrix *matrix = belay_gemm_operand(&p->gemm, which);
    for (int32_t d = 0; d < rank; ++d)
      values[d] = d < p->batch.rank ? p->batch.strides[which][d] : 0;
    values[rank] = matrix->row_stride;
    values[rank + 1] = matrix->column_stride;
    belay_cuda_pointer(b, names[which][0], "char", matrix->data);
    belay_cuda_integers(b, names[which][1], values, rank + 2);
  }
  for (int32_t d = 0; d < rank; ++d) values[d] = d < p->batch.rank ? p->batch.dims[d] : 1;
  belay_cuda_shape(b, "batch", values, rank);
  belay_cuda_integer(b, "y_type", gemm->c.dtype);
  belay_cuda_integer(b, "addend_type", gemm->addend.dtype);
  belay_cuda_operand(b, "alpha", p->alpha);
  belay_cuda_operand(b, "beta", p->beta);
  belay_cuda_pointer(b, "partials", "float", partials);
}

void belay_cuda_product_scales(belay_cuda_builder *b, const belay_quantized *weights) {
  const belay_matrix *scales = &weights->scales;
  const belay_matrix *offsets = &weights->offsets;
  belay_cuda_constant(b, "BITS", weights->bits);
  belay_cuda_constant(b, "HAS_OFFSETS", offsets->data != NULL);
  belay_cuda_type(b, "scale_t", scales->dtype);
  belay_cuda_type(b, "offset_t", offsets->dtype);
  belay_cuda_pointer(b, "scales", "scale_t", scales->data);
  belay_cuda_pointer(b, "offsets", "offset_t", offsets->data);
  belay_cuda_integers(b, "scale_strides", (int64_t[]){scales->row_stride, scales->column_stride},
                      2);
  belay_cuda_integers(b, "offset_strides", (int64_t[]){offsets->row_stride, offsets->column_stride},
                      2);
  belay_cuda_divider(b, "group", weights->group_size);
}
