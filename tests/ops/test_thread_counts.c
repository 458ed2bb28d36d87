// Results have the same bits on 1, 2 and 5 threads. A process cannot change its thread count, so
// each count gets a child, which draws the same inputs and leaves its results in shared memory.
#include <string.h>
#include <sys/mman.h>

#include "aclnnop/aclnn_batch_norm.h"
#include "aclnnop/aclnn_convolution.h"
#include "aclnnop/aclnn_convolution_backward.h"
#include "aclnnop/aclnn_flash_attention_score.h"
#include "aclnnop/aclnn_layer_norm.h"
#include "aclnnop/aclnn_mm.h"
#include "aclnnop/aclnn_normal.h"
#include "aclnnop/aclnn_reduce_sum.h"
#include "aclnnop/aclnn_rms_norm.h"
#include "aclnnop/aclnn_softmax.h"
#include "aclnnop/aclnn_uniform.h"
#include "belay/parallel.h"
#include "support/tensors.h"
#include "support/threads.h"

enum { MOST_VALUES = 1 << 20 };

typedef struct results {
  int64_t count;
  double values[MOST_VALUES];
} results;

static const char *thread_count;
static void (*work)(void);
static results *kept;

static aclTensor *input(test_dims shape) {
  return test_input(ACL_FLOAT, shape, TEST_DENSE, -1, 1)->handle;
}

static test_tensor *output(test_dims shape) { return test_output(ACL_FLOAT, shape, TEST_DENSE); }

static void keep(const test_tensor *y) {
  assert_true(kept->count + y->numel <= MOST_VALUES);
  memcpy(kept->values + kept->count, test_download(y), (size_t)y->numel * sizeof(double));
  kept->count += y->numel;
}

static void sums(void) {
  aclTensor *x = input(DIMS(3, 331, 409));
  const test_dims dims[] = {DIMS(0, 1, 2), DIMS(2), DIMS(1), DIMS(0, 2)};
  const test_dims shapes[] = {NO_DIMS, DIMS(3, 331), DIMS(3, 409), DIMS(331)};
  for (size_t i = 0; i < BELAY_COUNT_OF(dims); ++i) {
    test_tensor *y = output(shapes[i]);
    assert_ok(TEST_RUN(aclnnReduceSum, x, test_ints(dims[i]), false, ACL_FLOAT, y->handle));
    keep(y);
  }
}

static void products(void) {
  static const int64_t sizes[][3] = {{131, 701, 157}, {1, 1100, 403}, {3, 20011, 5}};
  for (size_t i = 0; i < 2 * BELAY_COUNT_OF(sizes); ++i) {
    const int64_t m = sizes[i / 2][0], k = sizes[i / 2][1], n = sizes[i / 2][2];
    test_tensor *b = test_input(ACL_FLOAT, DIMS(k, n), i % 2 ? TEST_PERMUTED : TEST_DENSE, -1, 1);
    test_tensor *y = output(DIMS(m, n));
    assert_ok(TEST_RUN(aclnnMm, input(DIMS(m, k)), b->handle, y->handle, 0));
    keep(y);
  }
}

static void attention(void) {
  enum { HEADS = 3, KEYS = 700, WIDTH = 32 };
  static const int64_t queries[] = {1, 150};
  aclTensor *k = input(DIMS(1, HEADS, KEYS, WIDTH)), *v = input(DIMS(1, HEADS, KEYS, WIDTH));
  for (size_t i = 0; i < BELAY_COUNT_OF(queries); ++i) {
    const test_dims statistics = DIMS(1, HEADS, queries[i], 8);
    test_tensor *y = output(DIMS(1, HEADS, queries[i], WIDTH));
    assert_ok(TEST_RUN(aclnnFlashAttentionScore, input(y->shape), k, v, NULL, NULL, NULL, NULL,
                       NULL, 0.2, 1, INT32_MAX, INT32_MAX, HEADS, "BNSD", 0, 0,
                       output(statistics)->handle, output(statistics)->handle, NULL, y->handle));
    keep(y);
  }
}

static void convolve(test_dims images, int64_t taps) {
  const int64_t channels = images.dims[1];
  aclTensor *x = input(images);
  aclIntArray *ones = test_ints(DIMS(1, 1));
  aclIntArray *pads = test_ints(DIMS(taps / 2, taps / 2));
  aclBoolArray *wanted = aclCreateBoolArray((bool[]){true, true, false}, 3);
  for (int64_t groups = 1; groups <= channels; groups *= channels) {
    test_tensor *y = output(images), *dx = output(images);
    test_tensor *dw = output(DIMS(channels, channels / groups, taps, taps));
    aclTensor *w = input(dw->shape);
    assert_ok(TEST_RUN(aclnnConvolution, x, w, NULL, ones, pads, ones, false, NULL, groups,
                       y->handle, 0));
    assert_ok(TEST_RUN(aclnnConvolutionBackward, y->handle, x, w, NULL, ones, pads, ones, false,
                       NULL, groups, wanted, 0, dx->handle, dw->handle, NULL));
    keep(y);
    keep(dx);
    keep(dw);
  }
  assert_ok(aclDestroyBoolArray(wanted));
}

static void convolutions(void) {
  convolve(DIMS(3, 24, 29, 31), 3);
  convolve(DIMS(2, 64, 11, 13), 3);
  convolve(DIMS(1, 170, 9, 14), 1);
}

static void norms(void) {
  const test_dims shapes[] = {DIMS(301, 333), DIMS(2, 50021)};
  for (size_t i = 0; i < BELAY_COUNT_OF(shapes); ++i) {
    const test_dims row = DIMS(shapes[i].dims[1]);
    aclTensor *x = input(shapes[i]), *w = input(row);
    test_tensor *y = output(shapes[i]);
    assert_ok(TEST_RUN(aclnnSoftmax, x, -1, y->handle));
    keep(y);
    assert_ok(TEST_RUN(aclnnLayerNorm, x, test_ints(row), w, w, 1e-5, y->handle, NULL, NULL));
    keep(y);
    assert_ok(TEST_RUN(aclnnRmsNorm, x, w, 1e-5, y->handle, NULL));
    keep(y);
    assert_ok(
        TEST_RUN(aclnnBatchNorm, x, w, w, NULL, NULL, true, 0.1, 1e-5, y->handle, NULL, NULL));
    keep(y);
  }
}

static void random_numbers(void) {
  test_tensor *y = output(DIMS(301, 701));
  assert_ok(TEST_RUN(aclnnInplaceUniform, y->handle, 0, 1, 7, 12));
  keep(y);
  assert_ok(TEST_RUN(aclnnInplaceNormal, y->handle, 0, 1, 7, 12));
  keep(y);
}

static bool run_work(void) {
  // A failed assertion must end the child, and not go on to the parent's next test.
  setenv("CMOCKA_TEST_ABORT", "1", 1);
  setenv("BELAY_THREADS", thread_count, 1);
  assert_ok(test_start(NULL));
  work();
  return belay_thread_count() == strtol(thread_count, NULL, 10);
}

static void compare_thread_counts(void **state) {
  static const char *const counts[] = {"1", "2", "5"};
  const size_t size = BELAY_COUNT_OF(counts) * sizeof(results);
  results *all = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  assert_true(all != MAP_FAILED);
  work = *(void (**)(void)) * state;
  for (size_t i = 0; i < BELAY_COUNT_OF(counts); ++i) {
    thread_count = counts[i];
    kept = &all[i];
    test_in_child(run_work);
    assert_true(kept->count > 0);
    assert_int_equal(kept->count, all->count);
    assert_memory_equal(kept->values, all->values, (size_t)kept->count * sizeof(double));
  }
  munmap(all, size);
}

#define SAME_BITS(function)                                                                      \
  {                                                                                              \
    .name = #function, .test_func = compare_thread_counts, .initial_state = (void (*[])(void)) { \
      function                                                                                   \
    }                                                                                            \
  }

int main(void) {
  const struct CMUnitTest tests[] = {SAME_BITS(sums),      SAME_BITS(products),
                                     SAME_BITS(attention), SAME_BITS(convolutions),
                                     SAME_BITS(norms),     SAME_BITS(random_numbers)};
  return test_isa_is_missing() ? 77 : cmocka_run_group_tests(tests, NULL, NULL);
}
