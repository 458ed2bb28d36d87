// The functions that bench/cases/native.py calls. Each repeats its work `count` times, waits for
// it, and gives a negative number if it failed, having printed why.
#ifndef BELAY_BENCH_NATIVE_BENCH_H_
#define BELAY_BENCH_NATIVE_BENCH_H_

#include <stdint.h>

#ifdef __cplusplus
#define BENCH_API extern "C" __attribute__((visibility("default")))
#else
#define BENCH_API __attribute__((visibility("default")))
#endif

enum { BENCH_ADD_ELEMENTS = 8 };

// `flops` operations in fused multiply-adds, on all threads and the widest vectors up to the limit.
BENCH_API int64_t bench_fma(int64_t widest_bits, int64_t flops, int64_t count);

// Reads a block of memory on all threads. It prefetches unless `ahead_bytes` is zero.
BENCH_API int64_t bench_read(int64_t size_bytes, int64_t ahead_bytes, int64_t count);

// A small add: through both phases or a repeatable executor, and through PyTorch's C++ API.
BENCH_API int64_t bench_add(int64_t repeats, int64_t count);
BENCH_API int64_t bench_aten_add(int64_t count);

// A new aclTensor of random values, which lasts for the process. A transposed one has rank 2.
BENCH_API int64_t bench_tensor(int64_t dtype, int64_t is_transposed, int64_t rank, int64_t d0,
                               int64_t d1, int64_t d2, int64_t d3);

typedef enum bench_work {
  BENCH_ADD,
  BENCH_SUM,
  BENCH_COPY,
  BENCH_SOFTMAX,
  BENCH_PRODUCT,
  BENCH_ATTENTION,
} bench_work;

// Both phases of an operator. `tensors` is the address of an array of its inputs and outputs.
BENCH_API int64_t bench_operator(int64_t work, int64_t tensors, int64_t count);

// The same work, an add or a product, by an Ascend C kernel.
BENCH_API int64_t bench_kernel(int64_t work, int64_t tensors, int64_t count);

// Phase one of a random graph, with an empty cache.
BENCH_API int64_t bench_plan(int64_t nodes, int64_t count);

// The process's calls of malloc and its kin so far, if their library was preloaded.
BENCH_API int64_t bench_allocations(void);

#endif  // BELAY_BENCH_NATIVE_BENCH_H_
