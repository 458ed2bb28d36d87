// Compiled kernels on disk, in the folder BELAY_CUDA_CACHE. Processes may share it.
//
// An entry is a file named by its key: a line with a checksum and the size of the source, the
// source with its terminator, and the image. One that is damaged, or of another format, is a miss.
#ifndef BELAY_DEVICE_CUDA_DISK_CACHE_H_
#define BELAY_DEVICE_CUDA_DISK_CACHE_H_

#include "device/cuda/compiler.h"

// Reads the setting. Not thread-safe, unlike the rest.
belay_status belay_cuda_cache_configure(void);

typedef struct belay_cuda_entry {
  belay_bytes storage;  // which the caller ends
  const char *source;
  const void *image;  // aligned for any type
} belay_cuda_entry;

bool belay_cuda_cache_read(const char *key, belay_cuda_entry *out_entry);

// A failure gets one warning, since the program can go on without the cache.
void belay_cuda_cache_write(const char *key, const char *source, const belay_bytes *image);

#endif  // BELAY_DEVICE_CUDA_DISK_CACHE_H_
