#include "device/cuda/modules.h"

#include <string.h>

#include "base/futex.h"
#include "base/log.h"
#include "base/table.h"
#include "device/cuda/disk_cache.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static belay_table functions;  // by a hash of the GPU and the source

static belay_status load_module(const belay_gpu *gpu, const char *name, const char *source,
                                CUmodule *out_module) {
  const belay_cuda_key key = belay_cuda_key_of(source, gpu->properties.capability);
  belay_cuda_entry entry;
  if (!belay_cuda_cache_read(key.text, &entry)) {
    const int64_t start_ns = belay_now_ns();
    BELAY_TRY(belay_cuda_compile(source, gpu->properties.capability, &entry.storage));
    belay_log(ACL_INFO, "compiled %s as %s in %.0f ms", name, key.text,
              (double)(belay_now_ns() - start_ns) / 1e6);
    belay_cuda_cache_write(key.text, source, &entry.storage);
    entry.image = entry.storage.data;
  }
  const belay_status status = BELAY_CU(cuModuleLoadData, out_module, entry.image);
  belay_bytes_deinit(&entry.storage);
  return status;
}

static belay_status load_function(const belay_gpu *gpu, const char *name, const char *source,
                                  CUfunction *out_function) {
  CUmodule module = NULL;
  int static_bytes = 0;
  BELAY_TRY(load_module(gpu, name, source, &module));
  BELAY_TRY(BELAY_CU(cuModuleGetFunction, out_function, module, name));
  BELAY_TRY(BELAY_CU(cuFuncGetAttribute, &static_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
                     *out_function));
  return BELAY_CU(cuFuncSetAttribute, *out_function,
                  CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                  (int)gpu->properties.shared_bytes - static_bytes);
}

// The lock is not held during a compile, so two threads may both make one kernel.
belay_status belay_cuda_function(const belay_gpu *gpu, const char *name, const char *source,
                                 CUfunction *out_function) {
  const uint64_t hash = belay_hash_word(belay_hash_bytes(0, source, strlen(source)),
                                        (uint64_t)gpu->properties.ordinal);
  pthread_mutex_lock(&mutex);
  *out_function = belay_table_get(&functions, hash);
  pthread_mutex_unlock(&mutex);
  if (*out_function) return BELAY_OK;
  BELAY_TRY(load_function(gpu, name, source, out_function));
  pthread_mutex_lock(&mutex);
  const bool is_kept = belay_table_put(&functions, hash, *out_function);
  pthread_mutex_unlock(&mutex);
  return is_kept ? BELAY_OK : belay_fail(BELAY_OUT_OF_MEMORY, "out of host memory for a kernel");
}
