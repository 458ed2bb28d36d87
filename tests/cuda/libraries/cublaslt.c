// A stand-in for cuBLASLt: products in column order, with strided batches and the bias epilogue.
#include <complex.h>
#include <math.h>

#include "stand_in.h"

#pragma GCC visibility push(default)
#include <cublasLt.h>
#pragma GCC visibility pop

#define INVALID CUBLAS_STATUS_INVALID_VALUE
#define UNSUPPORTED CUBLAS_STATUS_NOT_SUPPORTED

enum { A, B, C, D, OPERANDS };

typedef struct layout {
  cudaDataType type;
  int64_t rows, columns, pitch;
  int32_t batch;
  int64_t step;
} layout;

typedef struct operation {
  cublasComputeType_t compute;
  cudaDataType scale;
  int32_t transposes[2];
  uint32_t epilogue;
  const void *bias;
} operation;

typedef struct preference {
  uint64_t workspace_bytes;
  uint32_t reductions;
  uint32_t alignments[OPERANDS];
} preference;

// An algorithm relies on all that the heuristic was promised.
typedef struct algorithm {
  uint32_t alignments[OPERANDS];
  uint32_t bias_alignment;
  uint32_t epilogue;
  bool has_workspace;
  bool rounds_halfway;  // as a split that adds in the result's type does
} algorithm;

struct cublasLtContext {
  CUcontext context;
};

// ---- Descriptors

const char *cublasLtGetStatusName(cublasStatus_t status) {
  return status == INVALID       ? "CUBLAS_STATUS_INVALID_VALUE"
         : status == UNSUPPORTED ? "CUBLAS_STATUS_NOT_SUPPORTED"
                                 : "a status of the stand-in";
}

static cublasStatus_t create(void *out_pointer, const void *value, size_t size_bytes) {
  void *object = malloc(size_bytes);
  if (!object) return CUBLAS_STATUS_ALLOC_FAILED;
  memcpy(object, value, size_bytes);
  memcpy(out_pointer, &object, sizeof object);
  return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t destroy(void *object) {
  free(object);
  return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t set(void *member, size_t member_bytes, const void *value, size_t size_bytes) {
  REQUIRE(value && size_bytes == member_bytes, INVALID);
  memcpy(member, value, size_bytes);
  return CUBLAS_STATUS_SUCCESS;
}

#define SET(member) set((void *)&(member), sizeof(member), buf, sizeInBytes)

cublasStatus_t cublasLtCreate(cublasLtHandle_t *lightHandle) {
  const struct cublasLtContext handle = {current_context()};
  REQUIRE(handle.context, CUBLAS_STATUS_NOT_INITIALIZED);
  return create(lightHandle, &handle, sizeof handle);
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *matLayout, cudaDataType type,
                                          uint64_t rows, uint64_t cols, int64_t ld) {
  return create(matLayout, &(layout){type, (int64_t)rows, (int64_t)cols, ld, 1, 0}, sizeof(layout));
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t matLayout,
                                                cublasLtMatrixLayoutAttribute_t attr,
                                                const void *buf, size_t sizeInBytes) {
  layout *self = (layout *)matLayout;
  if (attr == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT) return SET(self->batch);
  REQUIRE(attr == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, UNSUPPORTED);
  return SET(self->step);
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t matLayout) {
  return destroy(matLayout);
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *matmulDesc,
                                        cublasComputeType_t computeType, cudaDataType_t scaleType) {
  const operation value = {computeType, scaleType, .epilogue = CUBLASLT_EPILOGUE_DEFAULT};
  return create(matmulDesc, &value, sizeof value);
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t matmulDesc,
                                              cublasLtMatmulDescAttributes_t attr, const void *buf,
                                              size_t sizeInBytes) {
  operation *self = (operation *)matmulDesc;
  if (attr == CUBLASLT_MATMUL_DESC_TRANSA) return SET(self->transposes[A]);
  if (attr == CUBLASLT_MATMUL_DESC_TRANSB) return SET(self->transposes[B]);
  if (attr == CUBLASLT_MATMUL_DESC_EPILOGUE) return SET(self->epilogue);
  REQUIRE(attr == CUBLASLT_MATMUL_DESC_BIAS_POINTER, UNSUPPORTED);
  return SET(self->bias);
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t matmulDesc) {
  return destroy(matmulDesc);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *pref) {
  const preference value = {0, CUBLASLT_REDUCTION_SCHEME_MASK, {256, 256, 256, 256}};
  return create(pref, &value, sizeof value);
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t pref,
                                                    cublasLtMatmulPreferenceAttributes_t attr,
                                                    const void *buf, size_t sizeInBytes) {
  preference *self = (preference *)pref;
  if (attr == CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES) return SET(self->workspace_bytes);
  if (attr == CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK) return SET(self->reductions);
  const unsigned operand = attr - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES;
  REQUIRE(operand < OPERANDS, UNSUPPORTED);
  return SET(self->alignments[operand]);
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t pref) {
  return destroy(pref);
}

// ---- Elements

static int64_t size_of(cudaDataType type) {
  return type == CUDA_C_64F ? 16 : type == CUDA_R_64F ? 8 : type == CUDA_R_32F ? 4 : 2;
}

static int fraction_bits(cudaDataType narrow) { return narrow == CUDA_R_16F ? 10 : 7; }

// The exponent of a narrow type's largest numbers, which is also its bias.
static int top_exponent(cudaDataType narrow) { return narrow == CUDA_R_16F ? 15 : 127; }

static double complex load(cudaDataType type, const void *from, int64_t i) {
  if (type == CUDA_C_64F) return ((const double complex *)from)[i];
  if (type == CUDA_R_64F) return ((const double *)from)[i];
  if (type == CUDA_R_32F) return ((const float *)from)[i];
  const int bits = ((const uint16_t *)from)[i], places = fraction_bits(type),
            top = top_exponent(type);
  const int exponent = (bits & 0x7fff) >> places, fraction = bits & ((1 << places) - 1);
  double size = exponent ? ldexp(fraction + (1 << places), exponent - top - places)
                         : ldexp(fraction, 1 - top - places);
  if (exponent > 2 * top) size = fraction ? NAN : INFINITY;
  return bits & 0x8000 ? -size : size;
}

static uint16_t narrow_bits(cudaDataType type, double value) {
  const int places = fraction_bits(type), top = top_exponent(type);
  const int sign = signbit(value) ? 0x8000 : 0, infinity = (2 * top + 1) << places;
  if (isnan(value)) return 0x7fff;
  const int exponent = ilogb(value) < 1 - top ? 1 - top : ilogb(value);
  if (exponent > top) return (uint16_t)(sign | infinity);
  const int units = (int)nearbyint(ldexp(fabs(value), places - exponent));
  return (uint16_t)(sign | (((exponent + top - 1) << places) + units));
}

static void store(cudaDataType type, void *to, int64_t i, double complex value) {
  if (type == CUDA_C_64F)
    ((double complex *)to)[i] = value;
  else if (type == CUDA_R_64F)
    ((double *)to)[i] = creal(value);
  else if (type == CUDA_R_32F)
    ((float *)to)[i] = (float)creal(value);
  else
    ((uint16_t *)to)[i] = narrow_bits(type, (float)creal(value));
}

// ---- Products

typedef struct product {
  operation operation;
  layout layouts[OPERANDS];
  int64_t m, n, k;
  algorithm algorithm;
  const void *addresses[OPERANDS];
  void *workspace;
  double complex alpha, beta;
} product;

// The rows of the manual's table for operands that are neither integers nor of eight bits.
static bool types_agree(const product *p) {
  const cudaDataType inputs = p->layouts[A].type, result = p->layouts[D].type;
  if (p->layouts[B].type != inputs || p->layouts[C].type != result) return false;
  if (inputs == CUDA_R_64F || inputs == CUDA_C_64F)
    return p->operation.compute == CUBLAS_COMPUTE_64F && p->operation.scale == inputs &&
           result == inputs;
  return (inputs == CUDA_R_32F || inputs == CUDA_R_16F || inputs == CUDA_R_16BF) &&
         p->operation.compute == CUBLAS_COMPUTE_32F && p->operation.scale == CUDA_R_32F &&
         (result == inputs || result == CUDA_R_32F);
}

static cublasStatus_t describe(cublasLtHandle_t handle, cublasLtMatmulDesc_t description,
                               const cublasLtMatrixLayout_t layouts[OPERANDS], product *p) {
  REQUIRE(handle && handle->context == current_context(), CUBLAS_STATUS_NOT_INITIALIZED);
  p->operation = *(const operation *)description;
  for (int i = 0; i < OPERANDS; ++i) {
    const layout *x = memcpy(&p->layouts[i], layouts[i], sizeof *x);
    REQUIRE(x->rows > 0 && x->columns > 0 && x->pitch >= x->rows, INVALID);
    REQUIRE(x->pitch <= INT32_MAX && x->columns <= INT32_MAX && x->step >= 0, UNSUPPORTED);
    REQUIRE(x->batch > 0 && x->batch == p->layouts[A].batch, INVALID);
  }
  const layout *a = &p->layouts[A], *b = &p->layouts[B], *c = &p->layouts[C], *d = &p->layouts[D];
  const int32_t *transposes = p->operation.transposes;
  REQUIRE((unsigned)(transposes[A] | transposes[B]) <= CUBLAS_OP_T, UNSUPPORTED);
  p->m = transposes[A] ? a->columns : a->rows;
  p->k = transposes[A] ? a->rows : a->columns;
  p->n = transposes[B] ? b->rows : b->columns;
  REQUIRE(p->k == (transposes[B] ? b->columns : b->rows), INVALID);
  REQUIRE(c->rows == p->m && d->rows == p->m && c->columns == p->n && d->columns == p->n, INVALID);
  REQUIRE(d->batch == 1 || d->step > 0, INVALID);
  REQUIRE(types_agree(p), UNSUPPORTED);
  REQUIRE(p->operation.epilogue ==
              (p->operation.bias ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT),
          UNSUPPORTED);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t operationDesc, cublasLtMatrixLayout_t Adesc,
    cublasLtMatrixLayout_t Bdesc, cublasLtMatrixLayout_t Cdesc, cublasLtMatrixLayout_t Ddesc,
    cublasLtMatmulPreference_t pref, int requestedAlgoCount,
    cublasLtMatmulHeuristicResult_t heuristicResultsArray[], int *returnAlgoCount) {
  product p;
  // Callers take a refusal for "no algorithm" and fall back, which would hide their mistake.
  if (describe(lightHandle, operationDesc, (cublasLtMatrixLayout_t[]){Adesc, Bdesc, Cdesc, Ddesc},
               &p))
    abort();
  REQUIRE(requestedAlgoCount > 0, INVALID);
  // Some depths get no algorithm, so that the tests reach the fallback too.
  *returnAlgoCount = p.k % 26 != 13;
  if (*returnAlgoCount == 0) return UNSUPPORTED;
  const preference *wanted = (const preference *)pref;
  const uintptr_t bias = (uintptr_t)p.operation.bias | 256;
  algorithm chosen = {.bias_alignment = (uint32_t)(bias & -bias),
                      .epilogue = p.operation.epilogue,
                      .has_workspace = wanted->workspace_bytes >= WORKSPACE_BYTES && p.k > 16,
                      .rounds_halfway = (wanted->reductions &
                                         ~(unsigned)CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE) != 0};
  memcpy(chosen.alignments, wanted->alignments, sizeof chosen.alignments);
  heuristicResultsArray[0] = (cublasLtMatmulHeuristicResult_t){
      .workspaceSize = chosen.has_workspace ? WORKSPACE_BYTES : 0};
  memcpy(&heuristicResultsArray[0].algo, &chosen, sizeof chosen);
  return CUBLAS_STATUS_SUCCESS;
}

// Reads `count` lines of the depth from matrix `number` of A or B.
static void read_lines(const product *p, int which, const void *from, int64_t number, int64_t count,
                       double complex *to) {
  const layout *x = &p->layouts[which];
  const bool is_dense = p->operation.transposes[which] == (which == A);
  for (int64_t i = 0; i < count; ++i) {
    for (int64_t d = 0; d < p->k; ++d)
      *to++ =
          load(x->type, from, number * x->step + (is_dense ? i * x->pitch + d : d * x->pitch + i));
  }
}

// Real types stay clear of complex arithmetic, in which an infinity would bring a NaN.
static double complex dot(cudaDataType type, const double complex *x, const double complex *y,
                          int64_t count) {
  double complex sum = 0;
  for (int64_t i = 0; i < count; ++i)
    sum += type == CUDA_C_64F ? x[i] * y[i] : creal(x[i]) * creal(y[i]);
  return sum;
}

static void multiply_one(const product *p, void *const data[OPERANDS], const void *bias,
                         int64_t number, double complex *lines) {
  const layout *c = &p->layouts[C], *d = &p->layouts[D];
  const int64_t half = p->algorithm.rounds_halfway ? p->k / 2 : 0;
  read_lines(p, A, data[A], number, p->m, lines);
  read_lines(p, B, data[B], number, p->n, lines + p->m * p->k);
  for (int64_t j = 0; j < p->n; ++j) {
    for (int64_t i = 0; i < p->m; ++i) {
      const double complex *x = lines + i * p->k, *y = lines + (p->m + j) * p->k;
      double complex *early = &lines[(p->m + p->n) * p->k];
      store(d->type, early, 0, dot(d->type, x, y, half));
      const double complex sum =
          load(d->type, early, 0) + dot(d->type, x + half, y + half, p->k - half);
      double complex value = dot(d->type, &p->alpha, &sum, 1);
      if (p->beta != 0) {
        const double complex old = load(c->type, data[C], number * c->step + j * c->pitch + i);
        value += dot(d->type, &p->beta, &old, 1);
      }
      if (bias) value += load(d->type, bias, i);
      store(d->type, data[D], number * d->step + j * d->pitch + i, value);
    }
  }
}

static CUresult multiply(const void *arguments) {
  const product *p = arguments;
  void *data[OPERANDS];
  for (int i = 0; i < OPERANDS; ++i) {
    const layout *x = &p->layouts[i];
    const int64_t count = (x->batch - 1) * x->step + (x->columns - 1) * x->pitch + x->rows;
    data[i] =
        reach(p->addresses[i], count * size_of(x->type), i == D, "a matrix of cublasLtMatmul");
    if (!data[i]) return CUDA_ERROR_ILLEGAL_ADDRESS;
  }
  const void *bias = p->operation.bias;
  if (bias &&
      !(bias = reach(bias, p->m * size_of(p->layouts[D].type), false, "cublasLtMatmul's bias")))
    return CUDA_ERROR_ILLEGAL_ADDRESS;
  if (p->algorithm.has_workspace && !use_workspace(p->workspace)) return CUDA_ERROR_ILLEGAL_ADDRESS;
  double complex *lines = malloc((size_t)((p->m + p->n) * p->k + 1) * sizeof *lines);
  if (!lines) return CUDA_ERROR_OUT_OF_MEMORY;
  for (int64_t number = 0; number < p->layouts[D].batch; ++number)
    multiply_one(p, data, bias, number, lines);
  free(lines);
  return CUDA_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t computeDesc,
                              const void *alpha, const void *a, cublasLtMatrixLayout_t Adesc,
                              const void *b, cublasLtMatrixLayout_t Bdesc, const void *beta,
                              const void *c, cublasLtMatrixLayout_t Cdesc, void *d,
                              cublasLtMatrixLayout_t Ddesc, const cublasLtMatmulAlgo_t *algo,
                              void *workspace, size_t workspaceSizeInBytes, cudaStream_t stream) {
  product p = {.addresses = {a, b, c, d}, .workspace = workspace};
  const cublasStatus_t status = describe(
      lightHandle, computeDesc, (cublasLtMatrixLayout_t[]){Adesc, Bdesc, Cdesc, Ddesc}, &p);
  if (status) return status;
  REQUIRE(algo && alpha && beta, INVALID);
  memcpy(&p.algorithm, algo, sizeof p.algorithm);
  REQUIRE(p.algorithm.epilogue == p.operation.epilogue, UNSUPPORTED);
  REQUIRE((uintptr_t)p.operation.bias % p.algorithm.bias_alignment == 0, UNSUPPORTED);
  for (int i = 0; i < OPERANDS; ++i) {
    const uintptr_t step_bytes = (uintptr_t)(p.layouts[i].step * size_of(p.layouts[i].type));
    REQUIRE(((uintptr_t)p.addresses[i] | step_bytes) % p.algorithm.alignments[i] == 0, UNSUPPORTED);
  }
  REQUIRE(c != d ||
              (p.layouts[C].pitch == p.layouts[D].pitch && p.layouts[C].step == p.layouts[D].step),
          UNSUPPORTED);
  REQUIRE((uintptr_t)workspace % 256 == 0, INVALID);
  REQUIRE(!p.algorithm.has_workspace || workspaceSizeInBytes >= WORKSPACE_BYTES, INVALID);
  p.alpha = load(p.operation.scale, alpha, 0);
  p.beta = load(p.operation.scale, beta, 0);
  return cuda_sim_launch(stream, multiply, &p, sizeof p) ? CUBLAS_STATUS_EXECUTION_FAILED
                                                         : CUBLAS_STATUS_SUCCESS;
}
