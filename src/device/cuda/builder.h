// The state behind lower.h.
#ifndef BELAY_DEVICE_CUDA_BUILDER_H_
#define BELAY_DEVICE_CUDA_BUILDER_H_

#include "device/cuda/script.h"

// The kernel that is being described.
typedef struct belay_cuda_draft {
  const char *name;
  const char *file;
  belay_bytes source;   // up to the struct of arguments
  belay_bytes members;  // of that struct
  belay_bytes arguments;
  belay_bytes patches;
  bool has_guard;
  bool is_guarded;  // an earlier kernel may have faulted
} belay_cuda_draft;

struct belay_cuda_builder {
  const belay_program *program;
  belay_cuda_script *script;
  belay_status status;

  // Of the current task.
  int32_t task;
  bool is_declined;
  int64_t scratch_bytes;
  belay_cuda_draft draft;
};

static inline bool belay_cuda_is_on_host(const void *proxy) {
  const int32_t buffer = belay_cuda_proxy_buffer(proxy);
  return buffer == BELAY_BUFFER_VALUES || buffer == BELAY_BUFFER_CONSTANTS;
}

// Adds `size_bytes` bytes from `data`, or zeros if that is null. False if the builder has stopped.
bool belay_cuda_append(belay_cuda_builder *b, belay_bytes *bytes, const void *data,
                       size_t size_bytes);

void belay_cuda_add_step(belay_cuda_builder *b, belay_cuda_step step);

// Whether the kernel's declarations hold `text` already.
bool belay_cuda_has_written(const belay_cuda_builder *b, const char *text);

void belay_cuda_draft_deinit(belay_cuda_draft *draft);

#endif  // BELAY_DEVICE_CUDA_BUILDER_H_
