// Compiling kernels with NVRTC. This needs no GPU. Everything here is thread-safe.
#ifndef BELAY_DEVICE_CUDA_COMPILER_H_
#define BELAY_DEVICE_CUDA_COMPILER_H_

#include "base/bytes.h"
#include "belay/status.h"

// The files that kernels may include. tools/embed_kernels.py writes these, sorted by name. A digest
// covers the file and all that it includes.
extern const int belay_cuda_file_count;
extern const char *const belay_cuda_file_names[];
extern const char *const belay_cuda_file_texts[];
extern const uint64_t belay_cuda_file_digests[];

// Loads an NVRTC whose code a driver of that version, as cuDriverGetVersion gives it, can run. The
// calls below need this.
belay_status belay_cuda_compiler_load(int driver_version);

// A digest of everything that decides the result of a compile, in hexadecimal.
typedef struct belay_cuda_key {
  char text[33];
} belay_cuda_key;

belay_cuda_key belay_cuda_key_of(const char *source, int32_t capability);

// Gives machine code, or PTX for a GPU that is newer than the compiler. The caller ends the image.
belay_status belay_cuda_compile(const char *source, int32_t capability, belay_bytes *out_image);

#endif  // BELAY_DEVICE_CUDA_COMPILER_H_
