// Compiles the kernels in BELAY_CUDA_CACHE to machine code for sm_80 and sm_90, which needs no GPU:
// all, or the first of each file and a seeded share of BELAY_TEST_FRACTION squared. Fails if a file
// with a kernel is not among them.
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/cuda/disk_cache.h"
#include "support/test.h"

enum { ANY_DRIVER = 1000000, SIMULATED_CAPABILITY = 99 };

// A source ends by including its kernel's file.
static int file_of(const char *source) {
  for (int i = 0; i < belay_cuda_file_count; ++i) {
    const char *name = strstr(source, belay_cuda_file_names[i]);
    if (name && strcmp(name + strlen(belay_cuda_file_names[i]), "\"\n") == 0) return i;
  }
  return -1;
}

static bool compiles(const char *key, const char *source, int32_t capability) {
  belay_bytes image = {0};
  const bool is_built = belay_cuda_compile(source, capability, &image) == BELAY_OK;
  const bool is_code = is_built && memcmp(image.data, "\177ELF", 4) == 0;
  if (!is_code) printf("%s, sm_%d: %s\n", key, capability, is_built ? "no ELF" : belay_message());
  belay_bytes_deinit(&image);
  return is_code;
}

// The formulas and the operators' cases are a share already, but the other tests make thousands.
static bool is_chosen(void) {
  const bool is_in_share = test_is_in_share();
  return is_in_share && test_is_in_share();
}

// Entries that an earlier version of belay left have another key now.
static bool visit(const char *key, long *counts) {
  belay_cuda_entry entry;
  if (!belay_cuda_cache_read(key, &entry)) return true;
  const int file = file_of(entry.source);
  bool is_good = true;
  if (file >= 0 && (counts[file] == 0 || is_chosen()) &&
      strcmp(belay_cuda_key_of(entry.source, SIMULATED_CAPABILITY).text, key) == 0) {
    ++counts[file];
    is_good = compiles(key, entry.source, 80) && compiles(key, entry.source, 90);
  }
  belay_bytes_deinit(&entry.storage);
  return is_good;
}

int main(void) {
  const char *folder = getenv("BELAY_CUDA_CACHE");
  struct dirent **names = NULL;
  const int name_count = folder ? scandir(folder, &names, NULL, alphasort) : -1;
  if (name_count < 0 || belay_cuda_cache_configure() || belay_cuda_compiler_load(ANY_DRIVER)) {
    printf("%s\n", name_count < 0 ? "BELAY_CUDA_CACHE must name a folder" : belay_message());
    return EXIT_FAILURE;
  }
  long *counts = calloc((size_t)belay_cuda_file_count, sizeof *counts);
  bool is_good = true;
  for (int i = 0; i < name_count; ++i) {
    is_good = visit(names[i]->d_name, counts) && is_good;
    free(names[i]);
  }
  for (int i = 0; i < belay_cuda_file_count; ++i) {
    if (!strstr(belay_cuda_file_texts[i], "\nKERNEL(")) continue;
    printf("%5ld of %s%s\n", counts[i], belay_cuda_file_names[i],
           counts[i] > 0 ? "" : ": no test reaches it");
    is_good = is_good && counts[i] > 0;
  }
  free(counts);
  free(names);
  return is_good ? EXIT_SUCCESS : EXIT_FAILURE;
}
