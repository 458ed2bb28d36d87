// The part of cuBLASLt that belay uses, as of CUDA 12.
#ifndef BELAY_DEVICE_CUDA_CUBLASLT_H_
#define BELAY_DEVICE_CUDA_CUBLASLT_H_

#include <stdint.h>

#include "device/cuda/driver.h"

#define BELAY_CUBLASLT_CONSTANTS(X)                 \
  X(CUBLAS_STATUS_SUCCESS, 0)                       \
  X(CUBLAS_STATUS_ALLOC_FAILED, 3)                  \
  X(CUBLAS_OP_N, 0)                                 \
  X(CUBLAS_OP_T, 1)                                 \
  X(CUBLAS_COMPUTE_32F, 68)                         \
  X(CUBLAS_COMPUTE_64F, 70)                         \
  X(CUDA_R_32F, 0)                                  \
  X(CUDA_R_64F, 1)                                  \
  X(CUDA_R_16F, 2)                                  \
  X(CUDA_C_64F, 5)                                  \
  X(CUDA_R_16BF, 14)                                \
  X(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 5)          \
  X(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 6) \
  X(CUBLASLT_MATMUL_DESC_TRANSA, 3)                 \
  X(CUBLASLT_MATMUL_DESC_TRANSB, 4)                 \
  X(CUBLASLT_MATMUL_DESC_EPILOGUE, 7)               \
  X(CUBLASLT_MATMUL_DESC_BIAS_POINTER, 8)           \
  X(CUBLASLT_EPILOGUE_BIAS, 4)                      \
  X(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 1)    \
  X(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, 3)  \
  X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 5)  \
  X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, 6)  \
  X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, 7)  \
  X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 8)  \
  X(CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, 2)

// NVIDIA's header, where a test has included it, gives the same.
#ifndef CUBLAS_VER_MAJOR
enum { BELAY_CUBLASLT_CONSTANTS(BELAY_CUDA_ENUMERATOR) };

typedef unsigned cublasStatus_t;
typedef struct cublasLtContext *cublasLtHandle_t;
typedef struct cublasLtMatrixLayout *cublasLtMatrixLayout_t;
typedef struct cublasLtMatmulDesc *cublasLtMatmulDesc_t;
typedef struct cublasLtMatmulPreference *cublasLtMatmulPreference_t;

typedef struct cublasLtMatmulAlgo_t {
  uint64_t data[8];
} cublasLtMatmulAlgo_t;

typedef struct cublasLtMatmulHeuristicResult_t {
  cublasLtMatmulAlgo_t algo;
  size_t workspaceSize;
  cublasStatus_t state;
  float wavesCount;
  int reserved[4];
} cublasLtMatmulHeuristicResult_t;
#endif

// clang-format off
#define BELAY_CUBLASLT_FUNCTIONS(X)                                                               \
  X(const char *, cublasLtGetStatusName, (cublasStatus_t))                                        \
  X(cublasStatus_t, cublasLtCreate, (cublasLtHandle_t *))                                         \
  X(cublasStatus_t, cublasLtMatrixLayoutCreate,                                                   \
    (cublasLtMatrixLayout_t *, unsigned, uint64_t, uint64_t, int64_t))                            \
  X(cublasStatus_t, cublasLtMatrixLayoutSetAttribute,                                             \
    (cublasLtMatrixLayout_t, unsigned, const void *, size_t))                                     \
  X(cublasStatus_t, cublasLtMatrixLayoutDestroy, (cublasLtMatrixLayout_t))                        \
  X(cublasStatus_t, cublasLtMatmulDescCreate, (cublasLtMatmulDesc_t *, unsigned, unsigned))       \
  X(cublasStatus_t, cublasLtMatmulDescSetAttribute,                                               \
    (cublasLtMatmulDesc_t, unsigned, const void *, size_t))                                       \
  X(cublasStatus_t, cublasLtMatmulDescDestroy, (cublasLtMatmulDesc_t))                            \
  X(cublasStatus_t, cublasLtMatmulPreferenceCreate, (cublasLtMatmulPreference_t *))               \
  X(cublasStatus_t, cublasLtMatmulPreferenceSetAttribute,                                         \
    (cublasLtMatmulPreference_t, unsigned, const void *, size_t))                                 \
  X(cublasStatus_t, cublasLtMatmulPreferenceDestroy, (cublasLtMatmulPreference_t))                \
  X(cublasStatus_t, cublasLtMatmulAlgoGetHeuristic,                                               \
    (cublasLtHandle_t, cublasLtMatmulDesc_t, cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,      \
     cublasLtMatrixLayout_t, cublasLtMatrixLayout_t, cublasLtMatmulPreference_t, int,             \
     cublasLtMatmulHeuristicResult_t *, int *))                                                   \
  X(cublasStatus_t, cublasLtMatmul,                                                               \
    (cublasLtHandle_t, cublasLtMatmulDesc_t, const void *, const void *, cublasLtMatrixLayout_t,  \
     const void *, cublasLtMatrixLayout_t, const void *, const void *, cublasLtMatrixLayout_t,    \
     void *, cublasLtMatrixLayout_t, const cublasLtMatmulAlgo_t *, void *, size_t, CUstream))
// clang-format on

typedef struct belay_cublaslt_table {
  BELAY_CUBLASLT_FUNCTIONS(BELAY_LIBRARY_MEMBER)
} belay_cublaslt_table;

// Filled in by belay_cublaslt_load.
extern belay_cublaslt_table belay_cublaslt;

belay_status belay_cublaslt_load(void);

// Loads the library if need be, and gives the handle for the current context, which is that of
// device `ordinal`. It lasts as long as the process, and all threads may use it at once.
belay_status belay_cublaslt_handle(int32_t ordinal, cublasLtHandle_t *out_handle);

belay_status belay_cublaslt_status(const char *name, cublasStatus_t result);

// Calls the library, and evaluates to a belay_status.
#define BELAY_LT(function, ...) \
  belay_cublaslt_status(#function, belay_cublaslt.function(__VA_ARGS__))

#endif  // BELAY_DEVICE_CUDA_CUBLASLT_H_
