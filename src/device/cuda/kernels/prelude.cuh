// What every kernel starts with: element types, conversions, indexing and faults. NVRTC compiles
// with -default-device, so plain functions are device functions.
#include <stdint.h>

// The builder defines KERNEL_NAME, KERNEL_IS_HALTED and the struct of arguments.
struct arguments;
#define KERNEL(...)                                         \
  __forceinline__ void kernel_body(const arguments &a);     \
  extern "C" __global__ void __launch_bounds__(__VA_ARGS__) \
      KERNEL_NAME(const __grid_constant__ arguments a) {    \
    if (!(KERNEL_IS_HALTED)) kernel_body(a);                \
  }                                                         \
  __forceinline__ void kernel_body(const arguments &a)

// Shares the items below `count` among all threads of a grid of one dimension. Most threads have
// one item, and unrolling would cost each a division to count them.
#define FOR_EACH_ITEM(item, count)                                                        \
  _Pragma("unroll 1") for (int64_t item = (int64_t)blockIdx.x * blockDim.x + threadIdx.x; \
                           item < (count); item += (int64_t)gridDim.x * blockDim.x)

constexpr int WARP = 32;
constexpr unsigned WHOLE_WARP = 0xffffffff;

template <class A, class B>
constexpr bool is_same = false;
template <class A>
constexpr bool is_same<A, A> = true;

// ---- Elements

struct half {
  uint16_t bits;
};
struct bfloat {
  uint16_t bits;
};
struct truth {
  uint8_t byte;  // anything but zero is true
};
template <int SIZE>
struct alignas(SIZE) opaque {
  uint32_t words[SIZE / 4];
};

template <class T>
constexpr bool is_real = is_same<T, float> || is_same<T, double>;
template <class T>
constexpr bool is_narrow = is_same<T, half> || is_same<T, bfloat>;

// The type in which kernels compute on T, as belay_dtype_compute gives it.
template <class T, bool = is_narrow<T> || is_same<T, float>>
struct lane_of {
  typedef int64_t type;
};
template <class T>
struct lane_of<T, true> {
  typedef float type;
};
template <>
struct lane_of<double, false> {
  typedef double type;
};
template <class T>
using lane_t = typename lane_of<T>::type;

// Truncates to a float and sets its last bit if that lost any, so that a second rounding is right.
template <class T>
__forceinline__ float round_to_odd(T x) {
  float cut;
  if constexpr (is_same<T, double>)
    cut = __double2float_rz(x);
  else if constexpr (is_same<T, uint64_t>)
    cut = __ull2float_rz(x);
  else
    cut = __ll2float_rz(x);
  return __uint_as_float(__float_as_uint(cut) | ((T)cut != x));
}

// By the rules of belay_convert.
template <class To, class From>
__forceinline__ To convert(From x) {
  if constexpr (is_same<To, From>) {
    return x;
  } else if constexpr (is_same<From, half>) {
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
    return convert<To>(wide);
  } else if constexpr (is_same<From, bfloat>) {
    return convert<To>(__uint_as_float((uint32_t)x.bits << 16));
  } else if constexpr (is_same<From, truth>) {
    return convert<To>((uint8_t)(x.byte != 0));
  } else if constexpr (is_same<To, truth>) {
    return {x != 0};
  } else if constexpr (is_narrow<To> && !is_same<From, float>) {
    return convert<To>(sizeof x <= 2 ? (float)x : round_to_odd(x));
  } else if constexpr (is_same<To, half>) {
    half narrow;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(x));
    return narrow;
  } else if constexpr (is_same<To, bfloat>) {
    bfloat narrow;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(x));
    return narrow;
  } else if constexpr (is_real<From> && !is_real<To>) {
    if (is_same<To, uint64_t> && x >= (From)0x1p63) return (To)__double2ull_rz(x);
    return x != x ? 0 : (To)(is_same<From, float> ? __float2ll_rz(x) : __double2ll_rz(x));
  } else {
    return (To)x;
  }
}

template <class T>
__forceinline__ lane_t<T> widen(T x) {
  return convert<lane_t<T>>(x);
}

// x * y + sum, rounded once. The compiler is told never to fuse them by itself.
template <class T>
__forceinline__ T multiply_add(T x, T y, T sum) {
  if constexpr (is_real<T>)
    return fma(x, y, sum);
  else
    return x * y + sum;
}

// COUNT elements, which move in accesses of up to 16 bytes. COUNT is a power of two.
template <class T, int COUNT>
struct alignas(sizeof(T) * COUNT < 16 ? sizeof(T) * COUNT : 16) pack {
  T items[COUNT];
  __forceinline__ T &operator[](int i) { return items[i]; }
  __forceinline__ const T &operator[](int i) const { return items[i]; }
};

// Packs move as the built-in vectors.
template <int SIZE>
struct word_of {
  typedef uint4 type;
};
template <>
struct word_of<8> {
  typedef uint2 type;
};
template <>
struct word_of<4> {
  typedef uint32_t type;
};
template <>
struct word_of<2> {
  typedef uint16_t type;
};
template <>
struct word_of<1> {
  typedef uint8_t type;
};

template <int COUNT, class T>
__forceinline__ pack<T, COUNT> load_pack(const T *from) {
  typedef typename word_of<sizeof(T) * COUNT>::type word;
  constexpr int WORDS = sizeof(T) * COUNT / sizeof(word);
  word words[WORDS];
#pragma unroll
  for (int i = 0; i < WORDS; ++i) words[i] = ((const word *)from)[i];
  pack<T, COUNT> loaded;
  memcpy(&loaded, words, sizeof loaded);
  return loaded;
}

template <class Word>
__forceinline__ void store_word(Word *to, Word word) {
  *to = word;
}
// Written as an assignment, this is split into four stores in some kernels.
__forceinline__ void store_word(uint4 *to, uint4 word) {
  if (!__isGlobal(to)) return store_word<uint4>(to, word);
  asm volatile("st.global.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(__cvta_generic_to_global(to)),
               "r"(word.x), "r"(word.y), "r"(word.z), "r"(word.w)
               : "memory");
}

template <int COUNT, class T>
__forceinline__ void store_pack(T *to, const pack<T, COUNT> &stored) {
  typedef typename word_of<sizeof(T) * COUNT>::type word;
  constexpr int WORDS = sizeof(T) * COUNT / sizeof(word);
  word words[WORDS];
  memcpy(words, &stored, sizeof stored);
#pragma unroll
  for (int i = 0; i < WORDS; ++i) store_word((word *)to + i, words[i]);
}

// ---- Indexing

// Divides a number that is not negative by `size`, with a multiplication.
struct divider {
  int64_t size;
  uint64_t magic;
  int64_t shift;
  __forceinline__ int64_t quotient(int64_t n) const {
    return (int64_t)((__umul64hi(n, magic) + (uint64_t)n) >> (uint32_t)shift);
  }
  // Gives the remainder, and leaves the quotient in `n`.
  __forceinline__ int64_t take(int64_t &n) const {
    const int64_t whole = n;
    n = quotient(whole);
    return whole - n * size;
  }
};

template <int COUNT>
struct integers {
  int64_t items[COUNT > 0 ? COUNT : 1];
  __forceinline__ int64_t &operator[](int i) { return items[i]; }
  __forceinline__ const int64_t &operator[](int i) const { return items[i]; }
};

// The offset of `index` under the first COUNT of `strides`.
template <int COUNT, int STRIDES>
__forceinline__ int64_t offset_of(const integers<COUNT> &index, const integers<STRIDES> &strides) {
  int64_t offset = 0;
#pragma unroll
  for (int d = 0; d < COUNT; ++d) offset += index[d] * strides[d];
  return offset;
}

template <int RANK>
struct shape {
  divider dims[RANK > 0 ? RANK : 1];
  // The index of the element with row-major number `position`.
  __forceinline__ integers<RANK> index_of(int64_t position) const {
    integers<RANK> index;
#pragma unroll
    for (int d = RANK - 1; d > 0; --d) index[d] = dims[d].take(position);
    index[0] = position;
    return index;
  }
};

// ---- Faults

#include "device/cuda/fault_record.h"

// Of all the faults between two waits of the host, one is reported.
template <class Arguments, class... Values>
__noinline__ void raise_fault(const Arguments &a, Values... values) {
  a.halt->launch_number = a.launch_number;
  if (atomicExch(&a.halt->is_claimed, 1U) != 0) return;
  volatile belay_cuda_fault_record *record = a.fault_record;
  const int64_t all[BELAY_CUDA_FAULT_VALUES] = {(int64_t)values...};
#pragma unroll
  for (int i = 0; i < BELAY_CUDA_FAULT_VALUES; ++i) record->values[i] = all[i];
  __threadfence_system();
  record->site = a.fault_site;
}
