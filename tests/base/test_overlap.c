// belay_views_overlap, against marking every byte.
#include <string.h>

#include "base/overlap.h"
#include "support/test.h"

enum { RANK = 3, BYTES = 8192 };

static unsigned char marks[BYTES];

static belay_view random_view(int64_t *dims, int64_t *strides) {
  static const aclDataType dtypes[] = {ACL_UINT8, ACL_FLOAT16, ACL_FLOAT, ACL_DOUBLE};
  for (int d = 0; d < RANK; ++d) {
    dims[d] = test_random_integer(test_random() % 50 ? 1 : 0, 4);
    strides[d] = test_random_integer(-8, 24);
  }
  return (belay_view){marks + test_random_integer(1024, 1200),
                      dims,
                      strides,
                      belay_dims_product(dims, RANK),
                      RANK,
                      dtypes[test_random() % BELAY_COUNT_OF(dtypes)]};
}

static void mark(const belay_view *view, unsigned char bit) {
  const int64_t size = belay_dtype_size(view->dtype);
  const belay_extent extent = belay_view_extent(view);
  for (int64_t i = 0; i < view->numel; ++i) {
    int64_t offset = 0;
    for (int64_t d = 0, rest = i; d < RANK; rest /= view->dims[d++])
      offset += rest % view->dims[d] * view->strides[d] * size;
    assert_true(offset >= extent.begin && offset + size <= extent.end);
    for (int64_t byte = 0; byte < size; ++byte) ((unsigned char *)view->data)[offset + byte] |= bit;
  }
}

static void overlap_is_exact_on_small_views(void **state) {
  (void)state;
  for (int trial = 0; trial < 20000; ++trial) {
    int64_t numbers[4][RANK];
    const belay_view a = random_view(numbers[0], numbers[1]);
    const belay_view b = random_view(numbers[2], numbers[3]);
    memset(marks, 0, sizeof marks);
    mark(&a, 1);
    mark(&b, 2);
    assert_int_equal(belay_views_overlap(&a, &b), memchr(marks, 3, sizeof marks) != NULL);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(overlap_is_exact_on_small_views)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
