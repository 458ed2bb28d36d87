// Threads that diverge, meet and share: against plain loops on the host.
#include <math.h>
#include <stdlib.h>

#include "belay/half.h"
#include "harness.h"

// clang-format off
static const char reduction_source[] = SOURCE(
  KERNEL sum(const int *x, int n, long long *total) {
    __shared__ long long partial[32];
    long long mine = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
      mine += x[i];
    for (int step = 16; step; step /= 2) mine += __shfl_down_sync(~0u, mine, step);
    if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = mine;
    __syncthreads();
    if (threadIdx.x >= 32) return;
    mine = threadIdx.x < blockDim.x / 32 ? partial[threadIdx.x] : 0;
    for (int step = 16; step; step /= 2) mine += __shfl_xor_sync(~0u, mine, step);
    if (threadIdx.x == 7) atomicAdd((unsigned long long *)total, mine);
  });

// Compiled twice: here, and by NVRTC.
#define WANDER                                                             \
  unsigned wander(unsigned x) {                                            \
    unsigned history[8] = {0}, steps = 0;                                  \
    for (; x != 1; ++steps) {                                              \
      x = x % 2 ? 3 * x + 1 : x / 2;                                       \
      switch (x % 11) {                                                    \
        case 0: history[steps % 8] += x; break;                            \
        case 1: history[x % 8] ^= steps; continue;                         \
        case 2: for (unsigned i = 0; i < x % 5; ++i) history[i] += i; break; \
        case 3: history[1] *= 3; break;                                    \
        case 4: history[2] -= history[x % 7]; break;                       \
        case 5: if (steps > 70) return history[x % 8]; break;              \
        case 6: history[5] = history[3] / x; break;                        \
        case 7: history[6] >>= 1; break;                                   \
        case 8: history[7] |= x; break;                                    \
        case 9: history[4] += 9; break;                                    \
        default: break;                                                    \
      }                                                                    \
    }                                                                      \
    for (int i = 0; i < 8; ++i) steps = steps * 31 + history[i];           \
    return steps;                                                          \
  }
static WANDER

static const char walk_source[] = EXPANDED_SOURCE(
  struct table { char tag; unsigned starts[7]; };
  __device__ __noinline__ WANDER
  KERNEL walk(table t, unsigned *out) {
    const unsigned i = threadIdx.x, x = t.starts[i % 7] + i;
    out[i] = i % 3 ? wander(x) : wander(x + t.tag) + 1;
  });

static const char warp_source[] = SOURCE(
  KERNEL together(const int *x, int (*out)[12]) {
    __shared__ int board[64];
    const int i = threadIdx.x, v = x[i];
    int *o = out[i];
    o[0] = __shfl_sync(~0u, v, 11, 8);
    o[1] = __shfl_up_sync(~0u, v, 3, 16);
    o[2] = __shfl_down_sync(~0u, v, 3, 16);
    o[3] = __ballot_sync(~0u, v > 0);
    o[4] = __match_any_sync(~0u, v);
    o[5] = __reduce_min_sync(i & 16 ? 0xffff0000 : 0xffff, v);
    o[6] = __syncthreads_count(v > 0);
    o[7] = __syncthreads_and(v > -4) + 2 * __syncthreads_or(v > 9) + 4 * __syncthreads_and(i);
    o[8] = __all_sync(~0u, i < 40) + 2 * __any_sync(~0u, i == 40);
    o[9] = i % 2 ? __reduce_add_sync(0xaaaaaaaa, v) : __shfl_xor_sync(0x55555555, v, 2);
    if (v > 0) { board[i] = v; __syncwarp(); o[11] = 1; }
    else { o[11] = 2; board[i] = -v; __syncwarp(); }
    o[10] = board[i ^ 5];
  });

#define TOTALS \
  struct totals { double wide; float narrow; int least, greatest; unsigned turns, bits, swapped, halves; }
static const char atomic_source[] = "#include <cuda_fp16.h>\n" EXPANDED_SOURCE(
  TOTALS;
  KERNEL gather(totals *t) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    atomicAdd(&t->wide, 0.25 * i);
    atomicAdd(&t->narrow, 0.5f);
    atomicMin(&t->least, 40 - i);
    atomicMax(&t->greatest, 40 - i);
    atomicInc(&t->turns, 29);
    atomicOr(&t->bits, 1u << i % 20);
    for (unsigned seen = 0, old; (old = atomicCAS(&t->swapped, seen, seen + 3)) != seen;) seen = old;
    atomicAdd((__half2 *)&t->halves, __floats2half2_rn(1, -2));
  });

// A and B are row-major, arrive by cp.async, and become fragments by ldmatrix.
static const char product_source[] = SOURCE(
  __device__ unsigned shared(const void *p) { return __cvta_generic_to_shared(p); }
  KERNEL product(const short *a, const short *b, float (*c)[8], int wait) {
    __shared__ __align__(16) short sa[16][16], sb[16][8];
    const int lane = threadIdx.x;
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16; cp.async.commit_group;"
                 :: "r"(shared(&sa[0][0] + 8 * lane)), "l"(a + 8 * lane));
    asm volatile("cp.async.ca.shared.global [%0], [%1], 8, %2; cp.async.commit_group;"
                 :: "r"(shared(&sb[0][0] + 4 * lane)), "l"(b + 4 * lane), "r"(lane < 30 ? 8 : 0));
    if (wait) asm volatile("cp.async.wait_group 0;"); else asm volatile("cp.async.wait_group 1;");
    __syncwarp();
    unsigned x[4], y[2];
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])
                 : "r"(shared(&sa[lane % 16][lane / 16 * 8])));
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0,%1}, [%2];"
                 : "=r"(y[0]), "=r"(y[1]) : "r"(shared(sb[lane % 16])));
    float *top = &c[lane / 4][lane % 4 * 2], *bottom = top + 64;
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32" TYPES ".f32 "
                 "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
                 : "+f"(top[0]), "+f"(top[1]), "+f"(bottom[0]), "+f"(bottom[1])
                 : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(y[0]), "r"(y[1]));
  });
// clang-format on

static void reduction_with_shuffles_and_barriers(void **state) {
  (void)state;
  int x[5003], n = COUNT(x);
  long long expected = 0, found = 0;
  for (int i = 0; i < n; ++i) expected += x[i] = (int)test_random();
  CUdeviceptr in = harness_upload(x, sizeof x), out = harness_upload(&found, sizeof found);
  CUmodule module = harness_compile(reduction_source, NULL);
  assert_cuda(harness_run(module, "sum", 3, 160, ARGUMENTS(&in, &n, &out)));
  assert_cuda(cuMemcpyDtoH(&found, out, sizeof found));
  assert_int_equal(found, expected);
}

static void divergent_loops_and_calls(void **state) {
  (void)state;
  struct {
    char tag;
    unsigned starts[7];
  } table = {5, {1, 27, 97, 871, 6171, 703, 2}};
  const char *const options[] = {NULL, "-G"};
  for (size_t option = 0; option < COUNT(options); ++option) {
    unsigned found[77];
    CUdeviceptr out = harness_upload(NULL, sizeof found);
    CUmodule module = harness_compile(walk_source, options[option]);
    assert_cuda(harness_run(module, "walk", 1, COUNT(found), ARGUMENTS(&table, &out)));
    assert_cuda(cuMemcpyDtoH(found, out, sizeof found));
    for (unsigned i = 0; i < COUNT(found); ++i) {
      const unsigned x = table.starts[i % 7] + i;
      assert_int_equal(found[i], i % 3 ? wander(x) : wander(x + 5) + 1);
    }
  }
}

static void warp_operations(void **state) {
  (void)state;
  int x[64], found[64][12], positive = 0;
  for (int i = 0; i < 64; ++i) positive += (x[i] = (int)test_random_integer(-3, 3)) > 0;
  CUdeviceptr in = harness_upload(x, sizeof x), out = harness_upload(NULL, sizeof found);
  CUmodule module = harness_compile(warp_source, NULL);
  assert_cuda(harness_run(module, "together", 1, 64, ARGUMENTS(&in, &out)));
  assert_cuda(cuMemcpyDtoH(found, out, sizeof found));
  for (int i = 0; i < 64; ++i) {
    unsigned ballot = 0, same = 0;
    int least = x[i], odd_sum = 0;
    for (int j = i & 32; j < (i & 32) + 32; ++j) {
      ballot |= (unsigned)(x[j] > 0) << j % 32;
      same |= (unsigned)(x[j] == x[i]) << j % 32;
      if (j / 16 == i / 16 && x[j] < least) least = x[j];
      odd_sum += j % 2 * x[j];
    }
    const int *o = found[i];
    assert_int_equal(o[0], x[i / 8 * 8 + 3]);
    assert_int_equal(o[1], x[i % 16 < 3 ? i : i - 3]);
    assert_int_equal(o[2], x[i % 16 > 12 ? i : i + 3]);
    assert_int_equal(o[3], (int)ballot);
    assert_int_equal(o[4], (int)same);
    assert_int_equal(o[5], least);
    assert_int_equal(o[6], positive);
    assert_int_equal(o[7], 1);
    assert_int_equal(o[8], i < 32 ? 1 : 2);
    assert_int_equal(o[9], i % 2 ? odd_sum : x[i ^ 2]);
    assert_int_equal(o[10], abs(x[i ^ 5]));
    assert_int_equal(o[11], x[i] > 0 ? 1 : 2);
  }
}

static void atomics(void **state) {
  (void)state;
  TOTALS t = {0};
  CUdeviceptr totals = harness_upload(&t, sizeof t);
  assert_cuda(
      harness_run(harness_compile(atomic_source, NULL), "gather", 2, 50, ARGUMENTS(&totals)));
  assert_cuda(cuMemcpyDtoH(&t, totals, sizeof t));
  assert_true(t.wide == 0.25 * 4950 && t.narrow == 50 && t.least == -59 && t.greatest == 40);
  assert_true(t.turns == 10 && t.bits == 0xfffff && t.swapped == 300);
  assert_true(belay_f16_to_f32(t.halves) == 100 && belay_f16_to_f32(t.halves >> 16) == -200);
}

static void check_product(const char *types, uint16_t (*narrow)(float)) {
  CUmodule module = harness_compile(product_source, types);
  float values[384], c[128], found[128];
  uint16_t halves[384];
  for (int i = 0; i < 384; ++i) {
    halves[i] = narrow(values[i] = (float)test_random_integer(-20, 20));
    c[i % 128] = (float)i;
  }
  // B's last row is filled with zeros, and must not be read.
  CUdeviceptr a = harness_upload(halves, 512), b = harness_upload(halves + 256, 240);
  for (int wait = 0; wait < 2; ++wait) {
    CUdeviceptr out = harness_upload(c, sizeof c);
    assert_cuda(harness_run(module, "product", 1, 32, ARGUMENTS(&a, &b, &out, &wait)));
    assert_cuda(cuMemcpyDtoH(found, out, sizeof found));
    for (int i = 0; i < 128; ++i) {
      float expected = c[i];
      for (int k = 0; k < 15; ++k) expected += values[i / 8 * 16 + k] * values[256 + 8 * k + i % 8];
      assert_true(wait ? found[i] == expected : isnan(found[i]));
    }
  }
}

static void matrix_product_needs_its_wait(void **state) {
  (void)state;
  check_product("-DTYPES=\".f16.f16\"", belay_f32_to_f16);
  check_product("-DTYPES=\".bf16.bf16\"", belay_f32_to_bf16);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      CUDA_TEST(reduction_with_shuffles_and_barriers), CUDA_TEST(divergent_loops_and_calls),
      CUDA_TEST(warp_operations), CUDA_TEST(atomics), CUDA_TEST(matrix_product_needs_its_wait)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
