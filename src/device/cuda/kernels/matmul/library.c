// Products by cuBLASLt. It counts by columns, so it is asked for the transpose, B' A', of a C whose
// rows are dense. Operands in a form that it does not take go through scratch.
#include "device/cuda/cublaslt.h"
#include "device/cuda/kernels/matmul/product.h"
#include "kernels/walk.h"

enum { A = BELAY_GEMM_A, B = BELAY_GEMM_B, C = BELAY_GEMM_C, ADDEND = BELAY_GEMM_ADDEND };

// What NVIDIA recommends for compute capability 9.0. A call gets only what its algorithm uses.
#define MOST_WORKSPACE_BYTES (UINT64_C(32) << 20)

// Sets an attribute of a descriptor, whose size is that of `type`.
#define SET(kind, object, attribute, type, value) \
  BELAY_LT(cublasLt##kind##SetAttribute, object, attribute, &(type){value}, sizeof(type))

static unsigned library_type(aclDataType dtype) {
  switch (dtype) {
    case ACL_FLOAT16: return CUDA_R_16F;
    case ACL_BF16: return CUDA_R_16BF;
    case ACL_DOUBLE: return CUDA_R_64F;
    case ACL_COMPLEX128: return CUDA_C_64F;
    default: return CUDA_R_32F;
  }
}

// ---- Layouts

// An operand as dense lines, `pitch` elements apart, in matrices `step` elements apart.
typedef struct lines {
  int64_t length, count;
  int64_t pitch, step;
} lines;

// False if the operand has no such form with rows, or columns, as its lines.
static bool as_lines(belay_cuda_product *p, int which, bool by_columns, lines *out_lines) {
  belay_cuda_stack stack;
  belay_cuda_product_operand(p, which, &stack);
  const int64_t rank = p->batch.rank;
  const int64_t along = rank + !by_columns, across = rank + by_columns;
  const int64_t *dims = stack.dims, *strides = stack.strides;
  *out_lines = (lines){dims[along], dims[across], dims[across] > 1 ? strides[across] : dims[along],
                       rank > 0 ? strides[rank - 1] : 0};
  for (int64_t d = 0; d + 1 < rank; ++d)
    if (strides[d] != strides[d + 1] * dims[d + 1]) return false;
  return (dims[along] == 1 || strides[along] == 1) && out_lines->pitch >= out_lines->length &&
         out_lines->pitch <= INT32_MAX && out_lines->step >= 0;
}

static bool has_lines(belay_cuda_product *p, int which, bool by_columns) {
  return as_lines(p, which, by_columns, &(lines){0});
}

// The bias epilogue takes one aligned row of the result's type.
static bool has_bias(const belay_cuda_product *p) {
  const belay_matrix *addend = &p->gemm.addend;
  return addend->data && addend->dtype == p->gemm.c.dtype && p->batch.rank == 0 &&
         addend->row_stride == 0 && addend->column_stride == 1 && (uintptr_t)addend->data % 16 == 0;
}

// Gives A and B one type. The result has that type too, or that of the sums, and takes any addend
// without rounding it.
static void relocate_misfits(belay_cuda_builder *b, belay_cuda_product *p) {
  belay_gemm *gemm = &p->gemm;
  const aclDataType inputs = gemm->a.dtype == gemm->b.dtype ? gemm->a.dtype : ACL_FLOAT;
  for (int which = A; which <= B; ++which) {
    const belay_matrix *x = belay_gemm_operand(gemm, which);
    if (x->dtype != inputs || !(has_lines(p, which, false) || has_lines(p, which, true)))
      belay_cuda_product_relocate(b, p, which, inputs, x->row_stride == 1);
  }
  const bool stays_narrow =
      gemm->c.dtype == inputs && (!gemm->addend.data || gemm->addend.dtype == inputs);
  const aclDataType result = stays_narrow ? inputs : belay_dtype_compute(inputs);
  if (gemm->c.dtype != result || !has_lines(p, C, false))
    belay_cuda_product_relocate(b, p, C, result, false);
}

// ---- The call

typedef struct library_call {
  cublasLtHandle_t handle;
  aclDataType sums;
  const void *proxies[BELAY_GEMM_OPERANDS];
  cublasLtMatrixLayout_t layouts[BELAY_GEMM_OPERANDS];
  bool by_columns[BELAY_GEMM_OPERANDS];
  uint32_t alignments[BELAY_GEMM_OPERANDS];  // in bytes
  belay_view alpha, beta;                    // absent for 1
  bool has_addend;
  const void *bias;  // the addend, for the launches whose beta is 1
  cublasLtMatmulHeuristicResult_t plain, biased;
  void *workspace;
  size_t workspace_bytes;
} library_call;

static void destroy_layout(void *layout) {
  (void)belay_cublaslt.cublasLtMatrixLayoutDestroy(layout);
}

static belay_status create_layout(library_call *call, belay_cuda_product *p, int which) {
  const belay_matrix *x = belay_gemm_operand(&p->gemm, which);
  lines form;
  call->by_columns[which] = !as_lines(p, which, false, &form) && as_lines(p, which, true, &form);
  call->proxies[which] = x->data;
  const uint64_t spacing = (uint64_t)((form.pitch | form.step) * belay_dtype_size(x->dtype));
  call->alignments[which] = 1U << __builtin_ctzll((uintptr_t)x->data | spacing | 16);

  cublasLtMatrixLayout_t *layout = &call->layouts[which];
  BELAY_TRY(BELAY_LT(cublasLtMatrixLayoutCreate, layout, library_type(x->dtype),
                     (uint64_t)form.length, (uint64_t)form.count, form.pitch));
  BELAY_TRY(SET(MatrixLayout, *layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, int32_t,
                (int32_t)belay_cuda_product_count(p)));
  return SET(MatrixLayout, *layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t,
             form.step);
}

static belay_status describe_operation(const library_call *call, const void *bias,
                                       cublasLtMatmulDesc_t operation) {
  BELAY_TRY(SET(MatmulDesc, operation, CUBLASLT_MATMUL_DESC_TRANSA, int32_t,
                call->by_columns[B] ? CUBLAS_OP_T : CUBLAS_OP_N));
  BELAY_TRY(SET(MatmulDesc, operation, CUBLASLT_MATMUL_DESC_TRANSB, int32_t,
                call->by_columns[A] ? CUBLAS_OP_T : CUBLAS_OP_N));
  if (!bias) return BELAY_OK;
  BELAY_TRY(
      SET(MatmulDesc, operation, CUBLASLT_MATMUL_DESC_EPILOGUE, uint32_t, CUBLASLT_EPILOGUE_BIAS));
  return SET(MatmulDesc, operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, const void *, bias);
}

// It holds the address of the bias, so each launch has its own. These compute types allow no TF32.
static belay_status create_operation(const library_call *call, const void *bias,
                                     cublasLtMatmulDesc_t *out_operation) {
  BELAY_TRY(BELAY_LT(cublasLtMatmulDescCreate, out_operation,
                     call->sums == ACL_FLOAT ? CUBLAS_COMPUTE_32F : CUBLAS_COMPUTE_64F,
                     library_type(call->sums)));
  const belay_status status = describe_operation(call, bias, *out_operation);
  if (status != BELAY_OK) (void)belay_cublaslt.cublasLtMatmulDescDestroy(*out_operation);
  return status;
}

static belay_status describe_preference(const library_call *call,
                                        cublasLtMatmulPreference_t preference) {
  static const unsigned attributes[] = {[B] = CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES,
                                        [A] = CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
                                        [ADDEND] = CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES,
                                        [C] = CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES};
  for (int which = 0; which < BELAY_GEMM_OPERANDS; ++which)
    BELAY_TRY(
        SET(MatmulPreference, preference, attributes[which], uint32_t, call->alignments[which]));
  // The other schemes add the parts of a split sum in the result's type.
  BELAY_TRY(SET(MatmulPreference, preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, uint32_t,
                CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE));
  return SET(MatmulPreference, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t,
             MOST_WORKSPACE_BYTES);
}

// The heuristic has several ways to say that it has nothing, and none of them is a failure.
static bool find_algorithm(belay_cuda_builder *b, const library_call *call, bool with_bias,
                           cublasLtMatmulHeuristicResult_t *out_found) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the heuristic reads only its alignment
  const void *bias = with_bias ? (const void *)(uintptr_t)0x1010 : NULL;
  cublasLtMatmulDesc_t operation;
  cublasLtMatmulPreference_t preference;
  if (!belay_cuda_check(b, create_operation(call, bias, &operation))) return false;
  int count = 0;
  const belay_status status = BELAY_LT(cublasLtMatmulPreferenceCreate, &preference);
  if (belay_cuda_check(b, status) && belay_cuda_check(b, describe_preference(call, preference)) &&
      belay_cublaslt.cublasLtMatmulAlgoGetHeuristic(
          call->handle, operation, call->layouts[B], call->layouts[A], call->layouts[ADDEND],
          call->layouts[C], preference, 1, out_found, &count) != CUBLAS_STATUS_SUCCESS) {
    count = 0;
  }
  if (status == BELAY_OK) (void)belay_cublaslt.cublasLtMatmulPreferenceDestroy(preference);
  (void)belay_cublaslt.cublasLtMatmulDescDestroy(operation);
  return count > 0 && out_found->state == CUBLAS_STATUS_SUCCESS;
}

// A factor in the type of the sums.
typedef union factor {
  float narrow;
  _Alignas(16) double wide[2];
} factor;

static factor make_factor(const library_call *call, float value) {
  return call->sums == ACL_FLOAT ? (factor){.narrow = value} : (factor){.wide = {value}};
}

static float value_of(const belay_cuda_run *run, const belay_view *scalar) {
  belay_view bound = *scalar;
  bound.data = belay_cuda_address(run, scalar->data);
  return belay_view_present(scalar) ? (float)belay_view_f64(&bound) : 1;
}

static belay_status run_call(const void *context, const belay_cuda_run *run) {
  const library_call *call = context;
  const float given_alpha = value_of(run, &call->alpha);
  if (given_alpha == 0) return BELAY_OK;  // spread_addend has done it all
  const float given_beta = call->has_addend ? value_of(run, &call->beta) : 0;
  const void *bias = given_beta == 1 ? belay_cuda_address(run, call->bias) : NULL;
  const factor alpha = make_factor(call, given_alpha);
  const factor beta = make_factor(call, bias ? 0 : given_beta);
  cublasLtMatmulDesc_t operation;
  BELAY_TRY(create_operation(call, bias, &operation));
  const belay_status status = BELAY_LT(
      cublasLtMatmul, call->handle, operation, &alpha, belay_cuda_address(run, call->proxies[B]),
      call->layouts[B], belay_cuda_address(run, call->proxies[A]), call->layouts[A], &beta,
      belay_cuda_address(run, call->proxies[ADDEND]), call->layouts[ADDEND],
      belay_cuda_address(run, call->proxies[C]), call->layouts[C],
      bias ? &call->biased.algo : &call->plain.algo, belay_cuda_address(run, call->workspace),
      call->workspace_bytes, belay_cuda_stream(run));
  (void)belay_cublaslt.cublasLtMatmulDescDestroy(operation);
  return status;
}

// Null if cuBLASLt has no algorithm. Unless it can read the addend where that lies, it reads C.
static library_call *plan_call(belay_cuda_builder *b, belay_cuda_product *p) {
  library_call *call = belay_cuda_keep(b, 1, sizeof *call);
  if (!call ||
      !belay_cuda_check(b, belay_cublaslt_handle(belay_cuda_target(b)->ordinal, &call->handle)))
    return NULL;
  const belay_gemm *gemm = &p->gemm;
  const belay_view absent = {.dtype = ACL_DT_UNDEFINED};
  call->sums = belay_dtype_compute(gemm->c.dtype);
  call->alpha = p->alpha ? *p->alpha : absent;
  call->beta = p->beta ? *p->beta : absent;
  call->has_addend = gemm->addend.data != NULL;

  belay_cuda_product seen = *p;
  if (!call->has_addend || gemm->addend.dtype != gemm->c.dtype || !has_lines(p, ADDEND, false)) {
    seen.gemm.addend = gemm->c;
    memcpy(seen.batch.strides[ADDEND], p->batch.strides[C], sizeof p->batch.strides[C]);
  }
  for (int which = 0; which < BELAY_GEMM_OPERANDS; ++which) {
    const belay_status status = create_layout(call, &seen, which);
    if (call->layouts[which]) belay_cuda_defer(b, destroy_layout, call->layouts[which]);
    if (!belay_cuda_check(b, status)) return NULL;
  }
  if (!find_algorithm(b, call, false, &call->plain)) return NULL;
  call->workspace_bytes = call->plain.workspaceSize;
  if (call->proxies[ADDEND] == gemm->c.data && has_bias(p) &&
      find_algorithm(b, call, true, &call->biased)) {
    call->bias = gemm->addend.data;
    if (call->biased.workspaceSize > call->workspace_bytes)
      call->workspace_bytes = call->biased.workspaceSize;
  }
  if (call->workspace_bytes > 0)
    call->workspace = belay_cuda_scratch(b, (int64_t)call->workspace_bytes);
  return call;
}

// Alpha and beta are known only at the launch, so the kernel decides whether it is needed.
static void spread_addend(belay_cuda_builder *b, belay_cuda_product *p, bool is_bias) {
  const int64_t blocks =
      belay_min(p->gemm.m, 2 * (int64_t)belay_cuda_target(b)->multiprocessor_count);
  belay_cuda_product_begin(b, "spread_addend", "device/cuda/kernels/matmul/spread_addend.cuh", p,
                           NULL);
  belay_cuda_integer(b, "has_bias", is_bias);
  belay_cuda_launch(b, (belay_cuda_grid){{blocks}, 256, 0});
}

bool belay_cuda_multiply_by_library(belay_cuda_builder *b, belay_cuda_product p) {
  const belay_gemm *gemm = &p.gemm;
  // A copy's pitch is rounded up, and must fit too.
  const int64_t side = belay_max(belay_max(gemm->m, gemm->n), gemm->k);
  if (side > INT32_MAX - 8 || belay_cuda_product_count(&p) > INT32_MAX) return false;
  if (!has_lines(&p, C, false) && has_lines(&p, C, true)) belay_gemm_transpose(&p.gemm, &p.batch);
  belay_cuda_product given = p;
  relocate_misfits(b, &p);
  const library_call *call = plan_call(b, &p);
  if (!call) return false;

  if (gemm->a.data != given.gemm.a.data) belay_cuda_product_copy(b, &p, A, &given, A);
  if (gemm->b.data != given.gemm.b.data) belay_cuda_product_copy(b, &p, B, &given, B);
  if (!call->bias && call->has_addend && call->proxies[ADDEND] == gemm->c.data)
    belay_cuda_product_copy(b, &p, C, &p, ADDEND);
  if (p.alpha || (call->bias && p.beta)) spread_addend(b, &p, call->bias != NULL);
  belay_cuda_call(b, run_call, call);
  if (gemm->c.data != given.gemm.c.data) belay_cuda_product_copy(b, &given, C, &p, C);
  return true;
}
