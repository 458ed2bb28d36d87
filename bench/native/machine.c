// The machine's limits, measured with no code of belay's. This is compiled for the machine itself.
#include <omp.h>
#include <stdio.h>
#include <sys/mman.h>

#include "bench.h"

#if defined(__AVX512F__)
#define WIDEST_BITS 512
#elif defined(__AVX2__)
#define WIDEST_BITS 256
#else
#define WIDEST_BITS 128
#endif

// More independent sums than the latency of an FMA times the units that do them.
enum { SUMS = 12, PIECES_PER_THREAD = 32 };

// Enough that the threads end together.
static int piece_count(void) { return PIECES_PER_THREAD * omp_get_max_threads(); }

static volatile float sink = 0.5F;

#define DEFINE_FMA(name, bits)                                                                     \
  static float name(int64_t flops) {                                                               \
    typedef float vector __attribute__((vector_size((bits) / 8)));                                 \
    const vector factor = (vector){0} + sink;                                                      \
    vector sums[SUMS];                                                                             \
    _Pragma("GCC unroll 12") for (int i = 0; i < SUMS; ++i) sums[i] = factor * (float)i;           \
    for (; flops > 0; flops -= 2 * SUMS * (bits) / 32) {                                           \
      _Pragma("GCC unroll 12") for (int i = 0; i < SUMS; ++i) sums[i] = sums[i] * factor + factor; \
    }                                                                                              \
    _Pragma("GCC unroll 12") for (int i = 1; i < SUMS; ++i) sums[0] += sums[i];                    \
    return sums[0][0] + sums[0][(bits) / 32 - 1];                                                  \
  }
DEFINE_FMA(fma_widest, WIDEST_BITS)
DEFINE_FMA(fma_256, 256)

int64_t bench_fma(int64_t widest_bits, int64_t flops, int64_t count) {
  const int pieces = piece_count();
  float total = 0;
#pragma omp parallel for schedule(dynamic) reduction(+ : total)
  for (int piece = 0; piece < pieces; ++piece)
    total += (widest_bits < WIDEST_BITS ? fma_256 : fma_widest)(flops * count / pieces);
  return total > 0;
}

typedef uint64_t line __attribute__((vector_size(WIDEST_BITS / 8)));

// Several streams keep more reads in flight than one does.
static uint64_t read_piece(const line *from, int64_t count, int64_t ahead_bytes) {
  const int64_t quarter = count / 4;
  line sum = {0};
  for (int64_t i = 0; i < quarter; ++i) {
    if (ahead_bytes) {
      _Pragma("GCC unroll 4") for (int j = 0; j < 4; ++j) __builtin_prefetch(
          (const void *)((uintptr_t)&from[j * quarter + i] + (uintptr_t)ahead_bytes));
    }
    sum += (from[i] + from[quarter + i]) + (from[2 * quarter + i] + from[3 * quarter + i]);
  }
  uint64_t total = 0;
  for (int i = 0; i < WIDEST_BITS / 64; ++i) total += sum[i];
  return total;
}

int64_t bench_read(int64_t size_bytes, int64_t ahead_bytes, int64_t count) {
  static line *block;
  static int64_t block_bytes;
  const int64_t lines = size_bytes / (int64_t)sizeof(line);
  if (block_bytes != size_bytes) {
    if (block) munmap(block, (size_t)block_bytes);
    block =
        mmap(NULL, (size_t)size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED) {
      perror("bench_read");
      return -1;
    }
    (void)madvise(block, (size_t)size_bytes, MADV_HUGEPAGE);
    for (int64_t i = 0; i < lines; ++i) block[i] = (line){(uint64_t)i};
    block_bytes = size_bytes;
  }
  const int pieces = piece_count();
  uint64_t total = 0;
  for (; count > 0; --count) {
#pragma omp parallel for schedule(dynamic) reduction(+ : total)
    for (int piece = 0; piece < pieces; ++piece)
      total += read_piece(block + piece * (lines / pieces), lines / pieces, ahead_bytes);
  }
  return total > 0;
}
