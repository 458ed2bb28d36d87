// The disk cache of compiled kernels, which needs no GPU.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "device/cuda/disk_cache.h"
#include "support/test.h"

static char folder[] = "/tmp/belay-kernels-XXXXXX";
static char image_bytes[] = "an\0image";
static const belay_bytes image = {image_bytes, sizeof image_bytes, 0};

static const char *path_of(const char *name) {
  static char path[256];
  (void)snprintf(path, sizeof path, "%s/%s", folder, name);
  return path;
}

static bool is_cached(const char *key) {
  belay_cuda_entry entry;
  if (!belay_cuda_cache_read(key, &entry)) return false;
  assert_string_equal(entry.source, "a source");
  assert_memory_equal(entry.image, image_bytes, sizeof image_bytes);
  belay_bytes_deinit(&entry.storage);
  return true;
}

static void configure(const char *value) {
  setenv("BELAY_CUDA_CACHE", value, 1);
  assert_ok(belay_cuda_cache_configure());
}

static void rewrite(const char *key, const char *bytes, size_t size_bytes) {
  FILE *file = fopen(path_of(key), "w");
  assert_int_equal(fwrite(bytes, 1, size_bytes, file), size_bytes);
  assert_int_equal(fclose(file), 0);
}

static void any_damage_is_a_miss(void **state) {
  (void)state;
  configure(folder);
  assert_false(is_cached("key"));
  belay_cuda_cache_write("key", "a source", &image);
  assert_true(is_cached("key"));
  char bytes[256] = "";
  FILE *file = fopen(path_of("key"), "r");
  const size_t size_bytes = fread(bytes, 1, sizeof bytes, file);
  (void)fclose(file);
  for (size_t size = 0; size <= size_bytes + 1; ++size) {
    rewrite("key", bytes, size);
    assert_int_equal(is_cached("key"), size == size_bytes);
  }
  const size_t padding = 48 + sizeof "a source";
  for (size_t i = 0; i < size_bytes; ++i) {
    bytes[i] ^= 4;
    rewrite("key", bytes, size_bytes);
    bytes[i] ^= 4;
    assert_int_equal(is_cached("key"), i >= padding && i < size_bytes - sizeof image_bytes);
  }
  rewrite("other", bytes, size_bytes);
  assert_false(is_cached("other"));
  belay_cuda_cache_write("key", "a source", &image);
  assert_true(is_cached("key"));
  assert_int_equal(unlink(path_of("key")) | unlink(path_of("other")), 0);
}

static void the_setting_is_a_flag_or_a_folder(void **state) {
  (void)state;
  setenv("XDG_CACHE_HOME", folder, 1);
  configure(" Off ");
  belay_cuda_cache_write("key", "a source", &image);
  configure("");
  assert_false(is_cached("key"));
  belay_cuda_cache_write("key", "a source", &image);
  assert_true(is_cached("key"));
  assert_int_equal(unlink(path_of("belay/cuda/key")), 0);
  assert_int_equal(rmdir(path_of("belay/cuda")) || rmdir(path_of("belay")), 0);
  setenv("BELAY_CUDA_CACHE", "/nonexistent/kernels", 1);
  assert_fails(belay_cuda_cache_configure(), 107000, "BELAY_CUDA_CACHE");
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(any_damage_is_a_miss),
                                     cmocka_unit_test(the_setting_is_a_flag_or_a_folder)};
  return !mkdtemp(folder) || cmocka_run_group_tests(tests, NULL, NULL) || rmdir(folder);
}
