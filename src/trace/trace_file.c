#include "trace/trace_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/output.h"

enum {
  OPENING_BYTES = sizeof BELAY_TRACE_OPENING - 1,
  ENDING_BYTES = sizeof BELAY_TRACE_ENDING - 1,
};

// Advisory locks on these two bytes stand for writing to the file, and for having it open.
enum { WRITER_BYTE, MEMBER_BYTE };

static bool lock(const belay_trace_file *file, int command, short type, off_t byte) {
  struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
  while (fcntl(file->descriptor, command, &range) != 0)
    if (errno != EINTR) return false;
  return true;
}

static bool write_at(const belay_trace_file *file, const char *text, size_t size_bytes, off_t at) {
  while (size_bytes > 0) {
    const ssize_t written = pwrite(file->descriptor, text, size_bytes, at);
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) return false;
    text += written;
    at += written;
    size_bytes -= (size_t)written;
  }
  return true;
}

static bool end_at(const belay_trace_file *file, off_t at) {
  return ftruncate(file->descriptor, at) == 0 &&
         write_at(file, BELAY_TRACE_ENDING, ENDING_BYTES, at);
}

// Where the next event goes, or -1 if the file is no trace. Events are lines that all end in a
// comma but the last, so after a process that was killed in a write, they end at the last comma.
static off_t find_end(const belay_trace_file *file, off_t size_bytes) {
  char text[16 << 10];
  if (size_bytes < OPENING_BYTES + ENDING_BYTES) return -1;
  const off_t ending = size_bytes - ENDING_BYTES;
  if (pread(file->descriptor, text, ENDING_BYTES, ending) == ENDING_BYTES &&
      memcmp(text, BELAY_TRACE_ENDING, ENDING_BYTES) == 0)
    return ending;
  const off_t from = size_bytes > (off_t)sizeof text ? size_bytes - (off_t)sizeof text : 0;
  for (ssize_t i = pread(file->descriptor, text, sizeof text, from) - 2; i >= 0; --i)
    if (text[i] == ',' && text[i + 1] == '\n') return end_at(file, from + i) ? from + i : -1;
  return -1;
}

static bool start_afresh(const belay_trace_file *file) {
  return write_at(file, BELAY_TRACE_OPENING, OPENING_BYTES, 0) && end_at(file, OPENING_BYTES);
}

static bool starts_as_trace(const belay_trace_file *file) {
  char text[OPENING_BYTES];
  return pread(file->descriptor, text, OPENING_BYTES, 0) == OPENING_BYTES &&
         memcmp(text, BELAY_TRACE_OPENING, OPENING_BYTES) == 0;
}

belay_status belay_trace_file_open(belay_trace_file *file, bool appends) {
  file->descriptor = open(file->path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (file->descriptor < 0) return belay_output_refused(file->path);
  struct stat found = {0};
  file->is_open = lock(file, F_SETLKW, F_WRLCK, WRITER_BYTE) && !fstat(file->descriptor, &found);
  const bool is_alone = !appends && lock(file, F_SETLK, F_WRLCK, MEMBER_BYTE);
  if (file->is_open && (is_alone || !starts_as_trace(file))) file->is_open = start_afresh(file);
  if (!file->is_open) {
    const belay_status status = belay_output_refused(file->path);
    (void)close(file->descriptor);
    return status;
  }
  file->device = found.st_dev;
  file->inode = found.st_ino;
  belay_trace_file_rejoin(file);
  lock(file, F_SETLK, F_UNLCK, WRITER_BYTE);
  return BELAY_OK;
}

// A program that closes all descriptors may since have been given ours for a file of its own.
static bool is_still_open(const belay_trace_file *file) {
  struct stat found;
  return file->is_open && fstat(file->descriptor, &found) == 0 && found.st_dev == file->device &&
         found.st_ino == file->inode;
}

void belay_trace_file_rejoin(belay_trace_file *file) {
  if (is_still_open(file)) lock(file, F_SETLK, F_RDLCK, MEMBER_BYTE);
}

static belay_status append_locked(const belay_trace_file *file, char *events, size_t size_bytes) {
  off_t end = find_end(file, lseek(file->descriptor, 0, SEEK_END));
  if (end < 0 && !start_afresh(file)) return belay_output_refused(file->path);
  if (end < 0) end = OPENING_BYTES;
  const size_t comma_bytes = end == OPENING_BYTES;
  memcpy(events + size_bytes, BELAY_TRACE_ENDING, ENDING_BYTES);
  if (write_at(file, events + comma_bytes, size_bytes - comma_bytes + ENDING_BYTES, end))
    return BELAY_OK;
  const belay_status status = belay_output_refused(file->path);
  end_at(file, end);
  return status;
}

belay_status belay_trace_file_append(belay_trace_file *file, char *events, size_t size_bytes) {
  if (!is_still_open(file)) BELAY_TRY(belay_trace_file_open(file, true));
  if (!lock(file, F_SETLKW, F_WRLCK, WRITER_BYTE)) return belay_output_refused(file->path);
  const belay_status status = append_locked(file, events, size_bytes);
  lock(file, F_SETLK, F_UNLCK, WRITER_BYTE);
  return status;
}
