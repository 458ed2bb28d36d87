#include <malloc.h>
#include <string.h>

#include "belay/parallel.h"
#include "support/threads.h"

static void test_live_blocks_keep_their_contents(void **state) {
  (void)state;
  unsigned char *blocks[8];
  size_t sizes[8];
  int depth = 0;
  for (int step = 0; step < 600; ++step) {
    if (depth == 8 || (depth > 0 && test_random() % 4 == 0)) {
      depth = (int)test_random_integer(0, depth - 1);
      belay_scratch_pop(blocks[depth]);
    } else {
      sizes[depth] = (size_t)test_random_integer(0, 1 << test_random_integer(0, 20));
      blocks[depth] = belay_scratch_push(sizes[depth]);
      assert_true(blocks[depth] && (uintptr_t)blocks[depth] % 64 == 0);
      memset(blocks[depth], depth, sizes[depth]);
      ++depth;
    }
    for (int i = 0; i < depth; ++i)
      assert_true(sizes[i] == 0 || (blocks[i][0] == i && blocks[i][sizes[i] - 1] == i));
  }
  belay_scratch_pop(depth > 0 ? blocks[0] : NULL);
}

static void test_memory_is_reused(void **state) {
  (void)state;
  void *first = belay_scratch_push(3 << 20);
  void *second = belay_scratch_push(9 << 20);
  belay_scratch_pop(first);
  assert_ptr_equal(belay_scratch_push(3 << 20), first);
  assert_ptr_equal(belay_scratch_push(9 << 20), second);
  belay_scratch_pop(first);
}

static void test_an_impossible_size_is_refused(void **state) {
  (void)state;
  assert_null(belay_scratch_push(SIZE_MAX - 8));
  assert_non_null(strstr(belay_message(), "scratch"));
}

static void *use_scratch(void *index) {
  (void)index;
  return belay_scratch_push(100) && belay_scratch_push(64 << 20) ? NULL : "no memory";
}

static void test_a_threads_stack_ends_with_it(void **state) {
  (void)state;
  const size_t before_bytes = mallinfo2().hblkhd;
  test_on_threads(4, use_scratch);
  assert_true(mallinfo2().hblkhd <= before_bytes);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_live_blocks_keep_their_contents),
      cmocka_unit_test(test_memory_is_reused),
      cmocka_unit_test(test_an_impossible_size_is_refused),
      cmocka_unit_test(test_a_threads_stack_ends_with_it),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
