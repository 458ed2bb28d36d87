#include "device/cuda/cudnn.h"

#include <pthread.h>

#include "device/backend.h"
#include "device/cuda/cublaslt.h"

belay_cudnn_table belay_cudnn;

static belay_library library = {
    .title = "cuDNN 9",
    .remedy =
        "Convolution needs it: install cuDNN 9 for your version of CUDA, and put its folder in "
        "LD_LIBRARY_PATH",
    .files = (const char *const[]){"libcudnn.so.9", NULL},
    .symbols = (const char *const[]){BELAY_CUDNN_FUNCTIONS(BELAY_LIBRARY_SYMBOL) NULL},
    .table = &belay_cudnn,
};

static struct {
  pthread_mutex_t mutex;
  cudnnHandle_t handle;
} devices[BELAY_MAX_DEVICES];

static void init_mutexes(void) {
  for (int i = 0; i < BELAY_MAX_DEVICES; ++i) pthread_mutex_init(&devices[i].mutex, NULL);
}

belay_status belay_cudnn_status(const char *name, cudnnStatus_t result) {
  if (result == CUDNN_STATUS_SUCCESS) return BELAY_OK;
  const bool lacks_memory = result == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
  return belay_fail(lacks_memory ? BELAY_OUT_OF_MEMORY : BELAY_RT_INTERNAL, "%s gave %s (%u)", name,
                    belay_cudnn.cudnnGetErrorString(result), result);
}

belay_status belay_cudnn_open(int32_t ordinal) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, init_mutexes);
  // Some of cuDNN's engines ask for cuBLASLt by name, and do not look in CUDA_HOME.
  if (!library.is_loaded) (void)belay_cublaslt_load();
  BELAY_TRY(belay_cuda_load(&library));
  cudnnHandle_t handle = belay_cudnn_acquire(ordinal);
  const belay_status status = handle ? BELAY_OK : BELAY_DNN(cudnnCreate, &handle);
  if (status == BELAY_OK) devices[ordinal].handle = handle;
  belay_cudnn_release(ordinal);
  return status;
}

cudnnHandle_t belay_cudnn_acquire(int32_t ordinal) {
  pthread_mutex_lock(&devices[ordinal].mutex);
  return devices[ordinal].handle;
}

void belay_cudnn_release(int32_t ordinal) { pthread_mutex_unlock(&devices[ordinal].mutex); }
