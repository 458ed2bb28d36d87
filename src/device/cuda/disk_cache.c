#include "device/cuda/disk_cache.h"

#include <inttypes.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/arith.h"
#include "base/output.h"
#include "base/settings.h"
#include "base/table.h"

// Both numbers have a fixed width, so the source starts at a known place.
#define FORMAT_NAME "// belay kernel 1 "
#define HEADING_FORMAT FORMAT_NAME "%016" PRIx64 " %012zu\n"
enum { HEADING_BYTES = 48, SIZE_COLUMN = 35, MAX_ENTRY_BYTES = 256 << 20 };

static char folder[PATH_MAX];  // empty if there is none

belay_status belay_cuda_cache_configure(void) {
  bool is_on = true;
  // Anything that is not a flag is a path.
  if (belay_setting_flag("BELAY_CUDA_CACHE", true, &is_on) != BELAY_OK)
    return belay_setting_path("BELAY_CUDA_CACHE", BELAY_PATH_OUTPUT_FOLDER, folder);
  const char *root = getenv("XDG_CACHE_HOME");
  const bool has_root = root && *root == '/';
  if (!has_root) root = getenv("HOME");
  if (!is_on || !root || *root != '/' ||
      snprintf(folder, PATH_MAX, "%s/%sbelay/cuda", root, has_root ? "" : ".cache/") >= PATH_MAX)
    *folder = '\0';
  return BELAY_OK;
}

static size_t image_offset(size_t source_bytes) {
  return (size_t)belay_round_up((int64_t)(HEADING_BYTES + source_bytes), alignof(max_align_t));
}

static void write_heading(char heading[HEADING_BYTES + 1], const char *key, const char *source,
                          size_t source_bytes, const void *image, size_t image_bytes) {
  uint64_t checksum = belay_hash_bytes(0, key, strlen(key));
  checksum = belay_hash_bytes(checksum, source, source_bytes);
  checksum = belay_hash_bytes(checksum, image, image_bytes);
  (void)snprintf(heading, HEADING_BYTES + 1, HEADING_FORMAT, checksum,
                 source_bytes % MAX_ENTRY_BYTES);
}

static bool read_file(const char *key, belay_bytes *bytes) {
  char path[PATH_MAX];
  struct stat found;
  if (!*folder || snprintf(path, sizeof path, "%s/%s", folder, key) >= PATH_MAX ||
      stat(path, &found) != 0 || !S_ISREG(found.st_mode) || found.st_size <= HEADING_BYTES ||
      found.st_size > MAX_ENTRY_BYTES || !belay_bytes_extend(bytes, (size_t)found.st_size))
    return false;
  FILE *file = fopen(path, "re");
  const bool is_read = file && fread(bytes->data, 1, bytes->size, file) == bytes->size;
  if (file) (void)fclose(file);
  return is_read;
}

static bool parse(const char *key, belay_cuda_entry *entry) {
  const char *text = entry->storage.data;
  char heading[HEADING_BYTES + 1] = "";
  memcpy(heading, text, HEADING_BYTES);
  const size_t source_bytes = strtoull(heading + SIZE_COLUMN, NULL, 10) % MAX_ENTRY_BYTES;
  const size_t offset = image_offset(source_bytes);
  if (offset >= entry->storage.size) return false;
  entry->source = text + HEADING_BYTES;
  entry->image = text + offset;
  write_heading(heading, key, entry->source, source_bytes, entry->image,
                entry->storage.size - offset);
  return memcmp(heading, text, HEADING_BYTES) == 0;
}

bool belay_cuda_cache_read(const char *key, belay_cuda_entry *out_entry) {
  *out_entry = (belay_cuda_entry){0};
  if (read_file(key, &out_entry->storage) && parse(key, out_entry)) return true;
  belay_bytes_deinit(&out_entry->storage);
  return false;
}

// A failure shows when the entry is written.
static void make_folders(void) {
  char path[PATH_MAX];
  memcpy(path, folder, sizeof path);
  for (char *slash = path; (slash = strchr(slash + 1, '/')) != NULL; *slash = '/') {
    *slash = '\0';
    (void)mkdir(path, 0777);
  }
  (void)mkdir(path, 0777);
}

static belay_status write_entry(const char *key, const char *source, const belay_bytes *image) {
  const size_t source_bytes = strlen(source) + 1;
  char heading[HEADING_BYTES + 1];
  write_heading(heading, key, source, source_bytes, image->data, image->size);
  make_folders();
  belay_output output;
  BELAY_TRY(belay_output_begin(folder, key, &output));
  (void)fprintf(output.file, "%s%s", heading, source);
  for (size_t at = HEADING_BYTES + source_bytes - 1; at < image_offset(source_bytes); ++at)
    (void)fputc('\0', output.file);
  (void)fwrite(image->data, 1, image->size, output.file);
  return belay_output_commit(&output);
}

void belay_cuda_cache_write(const char *key, const char *source, const belay_bytes *image) {
  static atomic_bool has_warned;
  if (*folder && write_entry(key, source, image) != BELAY_OK)
    belay_output_warn_once("kernels will not be cached; see BELAY_CUDA_CACHE", &has_warned);
}
