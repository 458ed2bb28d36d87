// Every family gives the same bits when the lines of its operands lie gigabytes apart, which no
// 32-bit stride or offset can express. Only the pages that hold a line are ever touched.
#include <inttypes.h>
#include <sys/mman.h>

#include "soak/families.h"

static void compare_with_near_lines(int64_t pitch_bytes) {
  const size_t size_bytes = (size_t)pitch_bytes * SLOT_COUNT * FAMILY_LINES;
  void *far_memory = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (far_memory == MAP_FAILED) skip();
  (void)madvise(far_memory, size_bytes, MADV_NOHUGEPAGE);
  void *near_memory = test_allocate_device((size_t)FAMILY_LINE_BYTES * SLOT_COUNT * FAMILY_LINES);
  for (int i = 0; i < 2 * family_count(); ++i) {
    frame near = family_frame(near_memory, FAMILY_LINE_BYTES, i % 2);
    frame far = family_frame(far_memory, pitch_bytes, i % 2);
    uint64_t expected = 0, actual = 0;
    assert_ok(family_run(&near, i / 2, test_stream(), 1, &expected));
    assert_ok(family_run(&far, i / 2, test_stream(), 1, &actual));
    if (actual != expected || actual == family_blank_hash())
      fail_msg("%s is wrong with %s %" PRId64 " bytes apart", far.name, i % 2 ? "columns" : "rows",
               pitch_bytes);
  }
  munmap(far_memory, size_bytes);
}

// The stride fits in 32 bits, but a vector's worth of them does not.
static void offsets_past_2_to_the_32(void **state) {
  (void)state;
  compare_with_near_lines((INT64_C(1) << 31) - 8192);
}

static void strides_past_2_to_the_32(void **state) {
  (void)state;
#if defined(TEST_IS_EMULATED)
  print_message("skipped: qemu-user needs over 10 GB to keep track of a mapping of 2 TB\n");
  skip();
#endif
  compare_with_near_lines((INT64_C(1) << 34) + 8192);
}

int main(int argc, char **argv) {
  soak_read_arguments(argc, argv);
  const struct CMUnitTest cases[] = {TEST_CASE(offsets_past_2_to_the_32),
                                     TEST_CASE(strides_past_2_to_the_32)};
  return TEST_MAIN(cases);
}
