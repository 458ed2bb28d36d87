#include "device/cuda/cublaslt.h"

#include <pthread.h>

#include "device/backend.h"

belay_cublaslt_table belay_cublaslt;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static belay_library library = {
    .title = "cuBLASLt",
    .remedy = "Install cuBLAS for CUDA 12 or 13, and put its folder in LD_LIBRARY_PATH",
    .symbols = (const char *const[]){BELAY_CUBLASLT_FUNCTIONS(BELAY_LIBRARY_SYMBOL) NULL},
    .table = &belay_cublaslt,
};

belay_status belay_cublaslt_status(const char *name, cublasStatus_t result) {
  if (result == CUBLAS_STATUS_SUCCESS) return BELAY_OK;
  return belay_fail(result == CUBLAS_STATUS_ALLOC_FAILED ? BELAY_OUT_OF_MEMORY : BELAY_RT_INTERNAL,
                    "%s gave %s (%u)", name, belay_cublaslt.cublasLtGetStatusName(result), result);
}

belay_status belay_cublaslt_load(void) {
  static const char *const files[] = {"libcublasLt.so.13", "libcublasLt.so.12", NULL};
  if (library.is_loaded) return BELAY_OK;
  int driver_version = 0;
  BELAY_TRY(BELAY_CU(cuDriverGetVersion, &driver_version));
  pthread_mutex_lock(&mutex);
  library.files = belay_cuda_files_for(driver_version, files);
  const belay_status status = belay_cuda_load(&library);
  pthread_mutex_unlock(&mutex);
  return status;
}

belay_status belay_cublaslt_handle(int32_t ordinal, cublasLtHandle_t *out_handle) {
  static cublasLtHandle_t handles[BELAY_MAX_DEVICES];
  BELAY_TRY(belay_cublaslt_load());
  pthread_mutex_lock(&mutex);
  *out_handle = handles[ordinal];
  const belay_status status = *out_handle ? BELAY_OK : BELAY_LT(cublasLtCreate, out_handle);
  if (status == BELAY_OK) handles[ordinal] = *out_handle;
  pthread_mutex_unlock(&mutex);
  return status;
}
