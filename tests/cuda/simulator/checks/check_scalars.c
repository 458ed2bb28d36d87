// Integer, rounding and 16-bit instructions, on random bits and edges. The reference is the host's
// own arithmetic, or a definition written out.
#include <fenv.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "belay/half.h"
#include "harness.h"

__extension__ typedef __int128 int128;
enum { POINTS = 1024 };

static float f(uint64_t bits) { return belay_f32_from_bits(bits); }
static double d(uint64_t bits) { return *(double *)memcpy(&(double){0}, &bits, sizeof bits); }
static double h(uint64_t bits) { return belay_f16_to_f32(bits); }
static double bf(uint64_t bits) { return belay_bf16_to_f32(bits); }
static uint64_t of_f(float x) { return isnan(x) ? 0x7fffffff : belay_f32_bits(x); }
static uint64_t of_d(double x) { return isnan(x) ? 0 : *(uint64_t *)memcpy(&(uint64_t){0}, &x, 8); }
static float ftz(float x) { return fpclassify(x) == FP_SUBNORMAL ? copysignf(0, x) : x; }

// Rounds in the current mode to so many bits, by scaling to an integer.
static double to_bits(double x, int bits, int least_exponent, double greatest) {
  if (!isfinite(x) || x == 0) return x;
  const int exponent = (ilogb(x) < least_exponent ? least_exponent : ilogb(x)) - bits + 1;
  const double rounded = ldexp(nearbyint(ldexp(x, -exponent)), exponent);
  if (fabs(rounded) <= greatest) return rounded;
  const int mode = fegetround();
  return copysign(
      mode == FE_TONEAREST || mode == (x < 0 ? FE_DOWNWARD : FE_UPWARD) ? INFINITY : greatest, x);
}
static uint64_t of_h(double x) {
  return isnan(x) ? 0x7fff : belay_f64_to_f16(to_bits(x, 11, -14, 65504));
}
static uint64_t of_bf(double x) {
  return isnan(x) ? 0x7fff : belay_f64_to_bf16(to_bits(x, 8, -126, 0x1.fep127));
}

static int64_t clamp(double x, double low, double high) {
  return isnan(x) ? 0 : (int64_t)fmin(fmax(x, low), high);
}

static uint64_t reverse(uint32_t x) {
  return x ? (uint64_t)(x & 1) << 31 | reverse(x >> 1) >> 1 : 0;
}

static uint64_t pick_bytes(uint32_t a, uint32_t b, uint32_t selectors) {
  const uint32_t words[] = {a, b};
  uint32_t result = 0;
  for (int i = 0; i < 4; ++i)
    result |= (uint32_t)((const uint8_t *)words)[selectors >> 4 * i & 7] << 8 * i;
  return result;
}

static uint64_t dot(uint64_t a, uint64_t b, uint32_t sum) {
  for (int i = 0; i < 32; i += 8) sum += (int8_t)(a >> i) * (int8_t)(b >> i);
  return sum;
}

// clang-format off
static const char prelude[] = "#include <cuda_fp16.h>\n#include <cuda_bf16.h>\n" SOURCE(
  typedef unsigned long long uint64_t; typedef long long int64_t; typedef __int128 int128;
  typedef unsigned uint32_t; typedef unsigned short uint16_t; typedef signed char int8_t;
  __device__ float f(uint64_t a) { return __uint_as_float(a); }
  __device__ double d(uint64_t a) { return __longlong_as_double(a); }
  __device__ __half h(uint64_t a) { return __ushort_as_half(a); }
  __device__ __nv_bfloat16 bf(uint64_t a) { return __ushort_as_bfloat16(a); }
  __device__ __half2 h2(uint64_t a) { return __halves2half2(h(a), h(a >> 16)); }
  __device__ uint64_t bits(float x) { return __float_as_uint(x); }
  __device__ uint64_t bits(double x) { return isnan(x) ? 0 : __double_as_longlong(x); }
  __device__ uint64_t bits(__half x) { return __half_as_ushort(x); }
  __device__ uint64_t bits(__nv_bfloat16 x) { return __bfloat16_as_ushort(x); }
  __device__ uint64_t bits(__half2 x) { return bits(x.x) | bits(x.y) << 16; }
  __device__ uint32_t lop3(uint32_t a, uint32_t b, uint32_t c) {
    asm("lop3.b32 %0, %0, %1, %2, 0xca;" : "+r"(a) : "r"(b), "r"(c)); return a; }
  __device__ float add_ftz(float a, float b) {
    asm("add.ftz.f32 %0, %0, %1;" : "+f"(a) : "f"(b)); return a; }
  __device__ int field(int a, int b, int c) {
    asm("bfe.s32 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c)); return a; });

#define SAME(X, expression) X(TONEAREST, expression, expression)
#define ROUNDED(X, device, arguments, host)                                         \
  X(TONEAREST, device##_rn arguments, host) X(TOWARDZERO, device##_rz arguments, host) \
  X(DOWNWARD, device##_rd arguments, host) X(UPWARD, device##_ru arguments, host)
#define BITS(X, mode, device, host) X(mode, bits(device), host)
#define ROUNDED_BITS(X, device, arguments, host)                                    \
  BITS(X, TONEAREST, device##_rn arguments, host) BITS(X, TOWARDZERO, device##_rz arguments, host) \
  BITS(X, DOWNWARD, device##_rd arguments, host) BITS(X, UPWARD, device##_ru arguments, host)

// The rounding mode of the host, the device's expression, and the host's.
#define CASES(X)                                                                                  \
  SAME(X, a * b + c) SAME(X, a / (b | 1)) SAME(X, (int64_t)(a | 1) % (int64_t)(b | 2))            \
  SAME(X, (int)(a | 1) / (int)(b | 1)) SAME(X, (short)a / (short)(b | 1)) SAME(X, (int)a % 7)     \
  SAME(X, (int64_t)(int)a * (int)b) SAME(X, (int64_t)a >> b % 64) SAME(X, (short)a >> b % 16)     \
  SAME(X, (int8_t)a < (short)b) SAME(X, (int64_t)a < (int64_t)b ? a : c)                          \
  SAME(X, (int128)(int64_t)a * (int64_t)b >> 64) SAME(X, (((int128)(a / 4) << 64 | b) + c) >> 40) \
  SAME(X, (((int128)(a / 4) << 64 | b) - c) >> 40) SAME(X, a << 13 | a >> 51)                     \
  SAME(X, f(a) < f(b)) SAME(X, !(d(a) >= d(b))) SAME(X, f(a) != f(b))                             \
  X(TONEAREST, __umulhi(a, b), (a & ~0U) * (b & ~0U) >> 32)                                       \
  X(TONEAREST, __popcll(a) + 99 * __clz(b),                                                       \
    __builtin_popcountll(a) + 99 * ((uint32_t)b ? __builtin_clz(b) : 32))                         \
  X(TONEAREST, __ffsll(a), __builtin_ffsll(a)) X(TONEAREST, __brev(a), reverse(a))                \
  X(TONEAREST, __byte_perm(a, b, c), pick_bytes(a, b, c))                                         \
  X(TONEAREST, __funnelshift_l(a, b, c), (b << 32 | (uint32_t)a) << c % 32 >> 32)                 \
  X(TONEAREST, (uint32_t)__dp4a((int)a, (int)b, (int)c), dot(a, b, c))                            \
  X(TONEAREST, lop3(a, b, c), (uint32_t)((a & b) | (~a & c)))                                     \
  X(TONEAREST, field(a, b % 16, c % 16 + 1),                                                      \
    (int)((uint32_t)a << (31 - b % 16 - c % 16)) >> (31 - c % 16))                                \
  ROUNDED_BITS(X, __fadd, (f(a), f(b)), of_f(f(a) + f(b)))                                        \
  ROUNDED_BITS(X, __fmaf, (f(a), f(b), f(c)), of_f(fmaf(f(a), f(b), f(c))))                       \
  ROUNDED_BITS(X, __fdiv, (f(a), f(b)), of_f(f(a) / f(b)))                                        \
  ROUNDED_BITS(X, __dmul, (d(a), d(b)), of_d(d(a) * d(b)))                                        \
  ROUNDED_BITS(X, __dsqrt, (d(a)), of_d(sqrt(d(a))))                                              \
  ROUNDED_BITS(X, __ll2float, (a), of_f((float)(long double)(int64_t)a))                          \
  ROUNDED_BITS(X, __uint2float, (a), of_f((float)(int64_t)(uint32_t)a))                           \
  ROUNDED_BITS(X, __ull2double, (a), of_d(fabs((double)(long double)a)))                          \
  ROUNDED_BITS(X, __float2half, (f(a)), of_h(f(a)))                                               \
  ROUNDED_BITS(X, __int2half, (a), of_h((int)a))                                                  \
  ROUNDED_BITS(X, __float2bfloat16, (f(a)), of_bf(f(a)))                                          \
  ROUNDED(X, __float2int, (f(a)), clamp(nearbyintf(f(a)), INT32_MIN, INT32_MAX))                  \
  ROUNDED(X, __float2uint, (f(a)), clamp(nearbyintf(f(a)), 0, UINT32_MAX))                        \
  ROUNDED(X, __half2short, (h(a)), clamp(nearbyint(h(a)), INT16_MIN, INT16_MAX))                  \
  BITS(X, TONEAREST, add_ftz(f(a), f(b)), of_f(ftz(ftz(f(a)) + ftz(f(b)))))                       \
  BITS(X, TONEAREST, __saturatef(f(a)), of_f(f(a) > 0 ? fminf(f(a), 1) : 0))                      \
  BITS(X, TONEAREST, __double2half(d(a)), of_h(d(a)))                                             \
  BITS(X, TONEAREST, __hfma(h(a), h(b), h(c)), of_h(fma(h(a), h(b), h(c))))                       \
  BITS(X, TONEAREST, __hmul(bf(a), bf(b)), of_bf(bf(a) * bf(b)))                                  \
  BITS(X, TONEAREST, __hadd2(h2(a), h2(b)), of_h(h(a) + h(b)) | of_h(h(a >> 16) + h(b >> 16)) << 16) \
  BITS(X, TONEAREST, __floats2half2_rn(f(a), f(b)), of_h(f(a)) | of_h(f(b)) << 16)                \
  BITS(X, TONEAREST, __hlt2(h2(a), h2(b)), (h(a) < h(b)) * 0x3c00 + (h(a >> 16) < h(b >> 16)) * 0x3c000000) \
  X(TONEAREST, __hgeu(bf(a), bf(b)), !(bf(a) < bf(b)))

#define STATEMENT(mode, device, host) "*out++ = " #device ";\n"
static const char kernel[] =
  "KERNEL all(const uint64_t (*in)[3], uint64_t *out, int count) {"
  "  const int i = blockIdx.x * blockDim.x + threadIdx.x;"
  "  const uint64_t a = in[i][0], b = in[i][1], c = in[i][2];"
  "  out += i * count;" CASES(STATEMENT) "}";
// clang-format on

#define NAME(mode, device, host) #device,
static const char *const names[] = {CASES(NAME)};

// The volatile accesses keep each expression between its changes of mode.
static void evaluate(const volatile uint64_t in[3], volatile uint64_t *out) {
  uint64_t a, b, c;
#define EVALUATE(mode, device, host) \
  fesetround(FE_##mode);             \
  a = in[0], b = in[1], c = in[2];   \
  *out++ = (uint64_t)(host);
  CASES(EVALUATE)
  fesetround(FE_TONEAREST);
}

// Raw bits; an edge; a float or a double of a size that integers and halves can hold.
static uint64_t draw(void) {
  static const uint64_t edges[] = {
      0,          1,          -1,         0x80000000,         0x7f800000, 0x7c00,
      0x477ff000, 0x4f000000, 0x40200000, 0x8000000000000000, 0x007fffff, 0xcf000000};
  const double sized = ldexp(test_random_real(-1, 1), (int)test_random_integer(-26, 34));
  const uint64_t choices[] = {test_random(), edges[test_random() % COUNT(edges)], of_f(sized),
                              of_d(sized)};
  return choices[test_random() % COUNT(choices)];
}

static void instructions_agree_with_the_host(void **state) {
  (void)state;
  static uint64_t in[POINTS][3], found[POINTS][COUNT(names)];
  for (int i = 0; i < 3 * POINTS; ++i) in[i / 3][i % 3] = draw();
  static char source[sizeof prelude + sizeof kernel];
  snprintf(source, sizeof source, "%s%s", prelude, kernel);
  CUdeviceptr inputs = harness_upload(in, sizeof in), out = harness_upload(NULL, sizeof found);
  assert_cuda(harness_run(harness_compile(source, "--device-int128"), "all", POINTS / 64, 64,
                          ARGUMENTS(&inputs, &out, &(int){COUNT(names)})));
  assert_cuda(cuMemcpyDtoH(found, out, sizeof found));
  for (int i = 0; i < POINTS; ++i) {
    uint64_t expected[COUNT(names)];
    evaluate(in[i], expected);
    for (size_t j = 0; j < COUNT(names); ++j)
      if (found[i][j] != expected[j])
        fail_msg("%s of %#jx, %#jx, %#jx is %#jx, not %#jx", names[j], in[i][0], in[i][1], in[i][2],
                 found[i][j], expected[j]);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {CUDA_TEST(instructions_agree_with_the_host)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
