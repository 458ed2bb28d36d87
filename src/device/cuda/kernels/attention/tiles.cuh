// Tiles of `element` in shared memory, and a warp's two products over them.
//
// A warp owns SLABS slabs of 16 rows. Its results lie in registers as the tensor cores leave them:
// in each group of 8 columns, lane 4g + t has columns 2t and 2t + 1 of the rows g and g + 8. With
// float elements, plain FMAs keep the same layout.
#pragma once

#include "device/cuda/kernels/attention/head.cuh"

constexpr int THREADS = WARPS * WARP;
constexpr int ROWS = WARPS * SLABS * 16;
constexpr int CHUNK = 16 / sizeof(element);
constexpr int PITCH = DEPTH + CHUNK;  // so that eight rows in a row lie in different banks

extern __shared__ uint4 shared_memory[];

// The tile that starts `row` rows into the block's shared memory.
__forceinline__ element *tile_at(int row) { return (element *)shared_memory + row * PITCH; }

template <int WIDTH>
struct fragments {
  float cells[SLABS][WIDTH / 8][4];
};

// Runs over a lane's cells, which have a `row` among the block's, and a `column`.
#define FOR_EACH_ROW(slab, side)                             \
  _Pragma("unroll") for (int slab = 0; slab < SLABS; ++slab) \
      _Pragma("unroll") for (int side = 0; side < 2; ++side)
#define FOR_EACH_COLUMN(group, i, WIDTH)                              \
  _Pragma("unroll") for (int group = 0; group < (WIDTH) / 8; ++group) \
      _Pragma("unroll") for (int i = 0; i < 2; ++i)
#define CELL(x) (x).cells[slab][group][2 * side + i]

__forceinline__ int first_own_row() { return threadIdx.x / WARP * SLABS * 16; }
__forceinline__ int row_of(int slab, int side) {
  return first_own_row() + slab * 16 + side * 8 + threadIdx.x % WARP / 4;
}
__forceinline__ int column_of(int group, int i) { return group * 8 + threadIdx.x % 4 * 2 + i; }

// A call with a triangle launches each kernel twice, and one of the two has nothing to do.
__forceinline__ bool is_for_other_triangle(const arguments &a) {
  return a.is_unusual && (*a.is_unusual != 0) != READS_TRIANGLE;
}

// ---- Loading

__forceinline__ uint32_t shared_address(const void *pointer) {
  return (uint32_t)__cvta_generic_to_shared(pointer);
}

// Starts to copy 16 bytes, or to write zeros, for which `from` may point anywhere.
__forceinline__ void copy_chunk(uint32_t to, const void *from, bool is_read) {
  asm volatile(
      "{ .reg .pred ignore; setp.eq.u32 ignore, %2, 0;"
      "  cp.async.cg.shared.global [%0], [%1], 16, ignore; }" ::"r"(to),
      "l"(from), "r"((uint32_t)is_read)
      : "memory");
}

// Starts to load COUNT rows from `first` on. Rows that `is_wanted` refuses, and elements past
// `depth`, become zeros.
template <int COUNT, bool PACKS, class Rows, class Filter>
__forceinline__ void load_tile(element *tile, const Rows &from, int64_t first, int depth,
                               Filter is_wanted) {
  typedef typename Rows::item T;
  constexpr int CHUNKS = DEPTH / CHUNK;
  if constexpr (PACKS && is_same<T, element> && CHUNKS <= THREADS) {
    // A thread keeps its column, so that a pass costs one addition to each address.
    constexpr int LINES = THREADS / CHUNKS;
    const int row = threadIdx.x / CHUNKS;
    const int column = threadIdx.x % CHUNKS * CHUNK;
    const uint32_t to = shared_address(tile + row * PITCH + column);
    const T *source = from.data + (first + row) * from.row_stride + column;
#pragma unroll
    for (int line = 0; line < COUNT; line += LINES, source += LINES * from.row_stride) {
      if (COUNT % LINES != 0 && row + line >= COUNT) break;
      const bool is_read = column < depth && is_wanted(row + line);
      copy_chunk(to + line * PITCH * sizeof(T),
                 !Rows::IS_EVEN && is_read ? &from(first + row + line, column) : source, is_read);
    }
  } else {
#pragma unroll 4
    for (int at = threadIdx.x; at < COUNT * DEPTH; at += THREADS) {
      const int row = at / DEPTH;
      const int column = at % DEPTH;
      tile[row * PITCH + column] = column < depth && is_wanted(row)
                                       ? convert<element>(from(first + row, column))
                                       : element();
    }
  }
}

// Accepts the rows, counted from `first`, that lie from `begin` up to `end`.
struct between {
  int begin;
  unsigned count;
  __forceinline__ between(int64_t first, int64_t from, int64_t to)
      : begin(clamped(from - first)), count(max(clamped(to - first) - begin, 0)) {}
  __forceinline__ bool operator()(int row) const { return (unsigned)(row - begin) < count; }
  static __forceinline__ int clamped(int64_t x) {
    return (int)min(max(x, (int64_t)0), (int64_t)INT32_MAX);
  }
};

// Waits for the block's loads, and for its reads of the tiles that the next loads will replace.
__forceinline__ void finish_loads() {
  asm volatile("cp.async.wait_all;" ::: "memory");
  __syncthreads();
}

// ---- Tensor cores

// Four blocks of 8 by 8. Lane i gives the address of row i % 8 of block i / 8.
template <bool TRANSPOSED>
__forceinline__ void load_blocks(uint32_t (&words)[4], const element *row) {
  if constexpr (TRANSPOSED)
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(shared_address(row)));
  else
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "r"(shared_address(row)));
}

__forceinline__ void multiply_add(float (&c)[4], const uint32_t (&x)[4], uint32_t y0, uint32_t y1) {
#define MMA(type)                                                            \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                 \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                       \
      : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(y0), "r"(y1))
  if constexpr (is_same<element, half>)
    MMA("f16");
  else
    MMA("bf16");
}

// Rounds two floats into one word, and leaves in them what that lost.
template <class T>
__forceinline__ uint32_t take_term(float &first, float &second) {
  uint32_t word;
  if constexpr (is_same<T, half>)
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(second), "f"(first));
  else
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(second), "f"(first));
  first -= widen(T{(uint16_t)word});
  second -= widen(T{(uint16_t)(word >> 16)});
  return word;
}

// ---- Products

// The warp's rows of `own`, times the transpose of the COLUMNS rows of `other`.
template <class T>
__forceinline__ fragments<COLUMNS> dot_rows(const T *own, const T *other) {
  fragments<COLUMNS> result = {};
  const int lane = threadIdx.x % WARP;
  if constexpr (is_narrow<T>) {
    own += (first_own_row() + lane % 16) * PITCH + lane / 16 * 8;
    other += (lane / 16 * 8 + lane % 8) * PITCH + lane / 8 % 2 * 8;
#pragma unroll
    for (int d = 0; d < DEPTH; d += 16) {
      uint32_t x[SLABS][4];
#pragma unroll
      for (int slab = 0; slab < SLABS; ++slab)
        load_blocks<false>(x[slab], own + slab * 16 * PITCH + d);
#pragma unroll
      for (int group = 0; group < COLUMNS / 8; group += 2) {
        uint32_t y[4];
        load_blocks<false>(y, other + group * 8 * PITCH + d);
#pragma unroll
        for (int slab = 0; slab < SLABS; ++slab) {
          multiply_add(result.cells[slab][group], x[slab], y[0], y[1]);
          multiply_add(result.cells[slab][group + 1], x[slab], y[2], y[3]);
        }
      }
    }
  } else {
#pragma unroll 1
    for (int d = 0; d < DEPTH; d += 4) FOR_EACH_COLUMN(group, i, COLUMNS) {
        const auto y = load_pack<4>(other + column_of(group, i) * PITCH + d);
        FOR_EACH_ROW(slab, side) {
          const auto x = load_pack<4>(own + row_of(slab, side) * PITCH + d);
          CELL(result) += fmaf(x[3], y[3], fmaf(x[2], y[2], fmaf(x[1], y[1], x[0] * y[0])));
        }
      }
  }
  return result;
}

// Adds `weights` times the COLUMNS rows of `other`.
template <class T>
__forceinline__ void add_rows(fragments<DEPTH> &sums, fragments<COLUMNS> weights, const T *other) {
  const int lane = threadIdx.x % WARP;
  if constexpr (is_narrow<T>) {
    other += lane % 16 * PITCH + lane / 16 * 8;
#pragma unroll
    for (int k = 0; k < COLUMNS / 8; k += 2) {
      uint32_t x[TERMS][SLABS][4];
#pragma unroll
      for (int term = 0; term < TERMS; ++term)
#pragma unroll
        for (int at = 0; at < 4 * SLABS; ++at) {
          float *pair = weights.cells[at / 4][k + at % 4 / 2] + at % 2 * 2;
          x[term][at / 4][at % 4] = take_term<T>(pair[0], pair[1]);
        }
#pragma unroll
      for (int group = 0; group < DEPTH / 8; group += 2) {
        uint32_t y[4];
        load_blocks<true>(y, other + k * 8 * PITCH + group * 8);
#pragma unroll
        for (int at = 0; at < TERMS * SLABS; ++at) {
          multiply_add(sums.cells[at % SLABS][group], x[at / SLABS][at % SLABS], y[0], y[1]);
          multiply_add(sums.cells[at % SLABS][group + 1], x[at / SLABS][at % SLABS], y[2], y[3]);
        }
      }
    }
  } else {
    // Each of the four lanes that share a row lends its weights in turn.
#pragma unroll 1
    for (int lender = 0; lender < 4; ++lender) FOR_EACH_COLUMN(k, j, COLUMNS) {
        const T *row = other + (k * 8 + lender * 2 + j) * PITCH;
        FOR_EACH_ROW(slab, side) {
          const float x = __shfl_sync(WHOLE_WARP, weights.cells[slab][k][2 * side + j], lender, 4);
          FOR_EACH_COLUMN(group, i, DEPTH) {
            CELL(sums) = fmaf(x, load_pack<2>(row + column_of(group, 0))[i], CELL(sums));
          }
        }
      }
  }
}

// Stores the rows below `rows` of `to`, from `first` on, each times `factor(slab, side)`.
template <bool PACKS, class T, class Factor>
__forceinline__ void store_rows(const matrix<T> &to, int64_t first, int64_t rows, int depth,
                                const fragments<DEPTH> &sums, Factor factor) {
  FOR_EACH_ROW(slab, side) {
    const int64_t row = first + row_of(slab, side);
    const float scale = factor(slab, side);
    if (row >= rows) continue;
    pack<T, 2> pair;
    FOR_EACH_COLUMN(group, i, DEPTH) {
      pair[i] = convert<T>(CELL(sums) * scale);
      if (column_of(group, i) >= depth) continue;
      if (!PACKS) to(row, column_of(group, i)) = pair[i];
      if (PACKS && i == 1) store_pack(to.data + row * to.row_stride + column_of(group, 0), pair);
    }
  }
}
