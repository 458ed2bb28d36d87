// The operators in which an element's place or turn depends on those before it.
#include "aclnnop/aclnn_embedding_bag.h"
#include "aclnnop/aclnn_embedding_dense_backward.h"
#include "aclnnop/aclnn_masked_scatter.h"
#include "aclnnop/aclnn_masked_select.h"
#include "aclnnop/aclnn_repeat_interleave.h"
#include "support/tensors.h"

enum { FAULT = 507035 };

// Terms of very different sizes, so that any other order of addition gives other bits.
static void an_embedding_gradient_adds_in_index_order(void **state) {
  (void)state;
  const int64_t counts[] = {9, 100, 2100}, widths[] = {8, 3, 4};
  for (size_t c = 0; c < BELAY_COUNT_OF(counts); ++c) {
    const int64_t width = widths[c];
    const test_tensor *index = test_input(ACL_INT64, DIMS(counts[c]), TEST_DENSE, 0, 5);
    test_tensor *grad = test_input(ACL_FLOAT, DIMS(counts[c], width), TEST_DENSE, -1, 1);
    for (int64_t i = 0; i < grad->numel; i += 5) grad->values[i] *= 4096;
    test_upload(grad);
    test_tensor *out = test_output(ACL_FLOAT, DIMS(7, width), TEST_DENSE);
    assert_ok(TEST_RUN(aclnnEmbeddingDenseBackward, grad->handle, index->handle, 7, -1, false,
                       out->handle));
    for (int64_t i = 0; i < grad->numel; ++i) {
      double *sum = &out->values[(int64_t)index->values[i / width] * width + i % width];
      *sum = (float)*sum + (float)grad->values[i];
    }
    assert_memory_equal(test_download(out), out->values, (size_t)out->numel * sizeof *out->values);
  }
}

static void masks_select_and_scatter_in_order(void **state) {
  (void)state;
  test_tensor *x = test_input(ACL_FLOAT16, DIMS(37, 31), TEST_PERMUTED, -9, 9);
  test_tensor *mask = test_output(ACL_BOOL, x->shape, TEST_DENSE);
  for (int64_t i = 0; i < mask->numel; ++i) mask->values[i] = i < 3 || test_random() % 3 == 0;
  test_upload(mask);
  test_tensor *selected = test_input(ACL_FLOAT16, DIMS(x->numel), TEST_DENSE, 10, 20);
  const test_tensor *source = test_input(ACL_FLOAT16, DIMS(x->numel), TEST_DENSE, 30, 40);
  const test_tensor *few = test_input(ACL_FLOAT16, DIMS(2), TEST_DENSE, 50, 60);
  assert_ok(TEST_RUN(aclnnMaskedSelect, x->handle, mask->handle, selected->handle));
  assert_ok(TEST_RUN(aclnnInplaceMaskedScatter, x->handle, mask->handle, source->handle));
  assert_fails(TEST_RUN(aclnnInplaceMaskedScatter, x->handle, mask->handle, few->handle), FAULT,
               "source has only 2");
  for (int64_t i = 0, count = 0; i < x->numel; ++i) {
    if (mask->values[i] == 0) continue;
    selected->values[count] = x->values[i];
    x->values[i] = source->values[count++];
  }
  test_check(selected, 0);
  test_check(x, 0);
}

static void positions_repeat_by_their_counts(void **state) {
  (void)state;
  test_tensor *counts = test_input(ACL_INT64, DIMS(70), TEST_GAPPED, 0, 3);
  int64_t total = 0;
  for (int64_t i = 0; i < counts->numel; ++i) total += (int64_t)counts->values[i];
  test_tensor *out = test_output(ACL_INT64, DIMS(total), TEST_DENSE);
  assert_ok(TEST_RUN(aclnnRepeatInterleaveTensor, counts->handle, total, out->handle));
  for (int64_t i = 0, at = 0; i < counts->numel; ++i)
    for (int64_t k = 0; k < (int64_t)counts->values[i]; ++k) out->values[at++] = (double)i;

  counts->values[40] += 1;
  test_upload(counts);
  assert_fails(TEST_RUN(aclnnRepeatInterleaveTensor, counts->handle, total, out->handle), FAULT,
               "repeats adds up to");
  counts->values[40] = -2;
  test_upload(counts);
  assert_fails(TEST_RUN(aclnnRepeatInterleaveTensor, counts->handle, total, out->handle), FAULT,
               "repeats holds -2");
  test_check(out, 0);
}

static void bags_sum_their_rows(void **state) {
  (void)state;
  enum { WIDTH = 5, PADDING = 2 };
  const test_tensor *table = test_input(ACL_FLOAT, DIMS(6, WIDTH), TEST_PERMUTED, -1, 1);
  const test_tensor *index = test_input(ACL_INT64, DIMS(9), TEST_DENSE, 0, 5);
  test_tensor *offsets = test_input_values(ACL_INT64, DIMS(3), TEST_DENSE, (double[]){0, 4, 4});
  test_tensor *out = test_output(ACL_FLOAT, DIMS(3, WIDTH), TEST_DENSE);
  aclTensor *bag_of = test_output(ACL_INT64, DIMS(9), TEST_DENSE)->handle;
  aclTensor *sizes = test_output(ACL_INT64, DIMS(3), TEST_DENSE)->handle;
  aclTensor *max_rows = test_output(ACL_INT64, DIMS(3), TEST_DENSE)->handle;
  for (int is_bad = 0; is_bad < 2; ++is_bad) {
    offsets->values[2] = is_bad ? 3 : 4;
    test_upload(offsets);
    const int status =
        TEST_RUN(aclnnEmbeddingBag, table->handle, index->handle, offsets->handle, false, 0, false,
                 NULL, false, PADDING, out->handle, bag_of, sizes, max_rows);
    if (is_bad)
      assert_fails(status, FAULT, "offsets[2] is 3, but must be from 4 to 9");
    else
      assert_ok(status);
  }
  for (int64_t i = 0; i < index->numel; ++i)
    for (int64_t k = 0, row = (int64_t)index->values[i]; row != PADDING && k < WIDTH; ++k)
      out->values[(i < 4 ? 0 : 2) * WIDTH + k] += table->values[row * WIDTH + k];
  test_check(out, 0);
}

int main(void) {
  const struct CMUnitTest cases[] = {TEST_CASE(an_embedding_gradient_adds_in_index_order),
                                     TEST_CASE(masks_select_and_scatter_in_order),
                                     TEST_CASE(positions_repeat_by_their_counts),
                                     TEST_CASE(bags_sum_their_rows)};
  return TEST_MAIN(cases);
}
