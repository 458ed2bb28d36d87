#include <ftw.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/host.h"
#include "base/settings.h"
#include "support/test.h"

static char folder[] = "/tmp/belay-host-XXXXXX";

static void write_file(const char *path, const char *text) {
  FILE *file = fopen(path, "w");
  assert_non_null(file);
  assert_true(fputs(text, file) >= 0 && fclose(file) == 0);
}

static void test_version_2_takes_the_tightest_ancestor(void **state) {
  (void)state;
  assert_true(mkdir("pod", 0700) == 0 && mkdir("pod/box", 0700) == 0);
  write_file("member", "0::/pod/box\n");
  write_file("pod/box/cpu.max", "max 100000\n");
  write_file("pod/cpu.max", "250000 100000\n");
  write_file("pod/box/memory.max", "1048576\n");
  write_file("pod/memory.max", "max\n");
  const belay_host_limits limits = belay_host_read_limits("member", ".");
  assert_int_equal(limits.core_count, 3);
  assert_int_equal(limits.memory_bytes, 1048576);
}

static void test_version_1_is_found_at_a_containers_root(void **state) {
  (void)state;
  assert_int_equal(mkdir("cpu,cpuacct", 0700), 0);
  write_file("member", "junk\n5:pids:/x\n4:cpu,cpuacct:/docker/abc\n");
  write_file("cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  write_file("cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  assert_int_equal(belay_host_read_limits("member", ".").core_count, 1);
  write_file("cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  assert_true(belay_host_read_limits("member", ".").core_count == INT64_MAX);
  assert_true(belay_host_read_limits("absent", ".").memory_bytes == INT64_MAX);
}

static void test_the_largest_cache_is_found(void **state) {
  (void)state;
  assert_int_equal(belay_host_read_cache_bytes("."), 0);
  assert_true(mkdir("index0", 0700) == 0 && mkdir("index2", 0700) == 0);
  write_file("index0/size", "64K\n");
  write_file("index2/size", "32768K\n");
  assert_int_equal(belay_host_read_cache_bytes("."), 32 << 20);
}

static void test_the_affinity_mask_limits_the_cores(void **state) {
  (void)state;
  cpu_set_t mask;
  CPU_ZERO(&mask);
  CPU_SET(sched_getcpu(), &mask);
  assert_int_equal(sched_setaffinity(0, sizeof mask, &mask), 0);
  assert_int_equal(belay_host_core_count(), 1);
}

static void test_sizes_take_units(void **state) {
  (void)state;
  static const struct {
    const char *text;
    int64_t size_bytes;  // 0 for a wrong text
  } cases[] = {{"", 7},
               {"12", 12},
               {"12b", 12},
               {" 3k ", 3072},
               {"2MB", 2 << 20},
               {"4 GiB", INT64_C(4) << 30},
               {"1t", INT64_C(1) << 40},
               {"0", 0},
               {"-1G", 0},
               {"G", 0},
               {"1.5G", 0},
               {"2X", 0},
               {"2iB", 0},
               {"2Gi", 0},
               {"99999999T", 0}};
  for (size_t i = 0; i < BELAY_COUNT_OF(cases); ++i) {
    int64_t size_bytes = 0;
    setenv("SIZE", cases[i].text, 1);
    if (cases[i].size_bytes == 0) {
      assert_fails(belay_setting_size("SIZE", 7, &size_bytes), 107000, "such as 512M");
    } else {
      assert_ok(belay_setting_size("SIZE", 7, &size_bytes));
      assert_int_equal(size_bytes, cases[i].size_bytes);
    }
  }
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
  (void)status;
  (void)type;
  (void)walk;
  return remove(path);
}

int main(void) {
  if (!mkdtemp(folder) || chdir(folder) != 0) return 1;
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_version_2_takes_the_tightest_ancestor),
      cmocka_unit_test(test_version_1_is_found_at_a_containers_root),
      cmocka_unit_test(test_the_largest_cache_is_found),
      cmocka_unit_test(test_the_affinity_mask_limits_the_cores),
      cmocka_unit_test(test_sizes_take_units),
  };
  const int failures = cmocka_run_group_tests(tests, NULL, NULL);
  return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) != 0 || failures;
}
