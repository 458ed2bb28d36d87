#include "trace/journal.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/fork.h"
#include "base/json.h"
#include "base/output.h"
#include "base/spinlock.h"
#include "trace/trace_file.h"

enum {
  JOURNAL_BYTES = 128 << 10,
  MAX_TEXT_BYTES = 511,
  MAX_QUOTED_BYTES = 6 * MAX_TEXT_BYTES + 3,
  MAX_EVENT_BYTES = 2 * MAX_QUOTED_BYTES + 512,
  EIGHT_DIGITS = 100000000,
  PID_BITS = 22,  // Linux allows no more
};

// Text that one event after another repeats, and the number that it was made for.
typedef struct fragment {
  uint64_t number;
  size_t length;
  char text[48];
} fragment;

struct belay_journal {
  belay_journal *next;
  belay_open_spans spans;
  int32_t thread_id;
  belay_spinlock lock;  // for the rest, since other threads flush the text
  fragment places[2];   // process and track: the thread's own, and the stream that it last ran
  fragment time;        // the leading digits of the latest time
  size_t used_bytes;
  char text[JOURNAL_BYTES];
};

// Locks are taken in the order of the list's, a journal's, the file's.
static struct {
  pthread_mutex_t list_mutex;
  belay_journal *first;
  pthread_mutex_t file_mutex;
  belay_trace_file file;
  pthread_key_t key;
  uint64_t process_id;  // 0 until the journals have started
  atomic_bool writes_at_once;
  atomic_bool has_failed;
} journals = {.list_mutex = PTHREAD_MUTEX_INITIALIZER, .file_mutex = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local belay_journal *current;

// ---- Formatting. Each function gives the end of what it wrote.

#define PUT(at, literal) ((char *)mempcpy(at, literal, sizeof(literal) - 1))

// Gives the end of the fragment, but writes all of its array, which takes no branch.
static inline char *put_fragment(char *at, const fragment *repeated) {
  memcpy(at, repeated->text, sizeof repeated->text);
  return at + repeated->length;
}

// The eight decimal digits of `value`, the first in the lowest byte. Each step halves the lanes,
// dividing all of them with one multiplication.
static inline uint64_t eight_digits(uint32_t value) {
  const uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
  const uint64_t hundreds = (fours * 10486 >> 20) & 0x0000007f0000007f;
  const uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
  const uint64_t tens = (twos * 103 >> 10) & 0x000f000f000f000f;
  return tens | (twos - 10 * tens) << 8;
}

// Writes eight bytes, of which the digits after the first `skipped` count.
static inline char *put_digits(char *at, uint64_t digits, int skipped) {
  const uint64_t text = (digits | 0x3030303030303030) >> 8 * skipped;
  memcpy(at, &text, sizeof text);
  return at + 8 - skipped;
}

static char *put_number(char *at, uint64_t value) {
  uint32_t groups[2];
  int count = 0;
  for (; value >= EIGHT_DIGITS; value /= EIGHT_DIGITS)
    groups[count++] = (uint32_t)(value % EIGHT_DIGITS);
  const uint64_t first = eight_digits((uint32_t)value);
  at = put_digits(at, first, first ? __builtin_ctzll(first) / 8 : 7);
  while (count > 0) at = put_digits(at, eight_digits(groups[--count]), 0);
  return at;
}

// Eight digits of nanoseconds, as microseconds with a point.
static inline char *put_fraction(char *at, uint64_t digits, int skipped) {
  return put_digits(PUT(put_digits(at, digits, skipped) - 3, "."), digits, 5);
}

// `high` remembers the digits before the last eight, which change ten times a second.
static inline char *put_microseconds(char *at, int64_t time_ns, fragment *high) {
  const uint64_t tenths = (uint64_t)time_ns / EIGHT_DIGITS;
  const uint64_t digits = eight_digits((uint32_t)((uint64_t)time_ns % EIGHT_DIGITS));
  if (tenths == 0) return put_fraction(at, digits, __builtin_ctzll(digits | 1ULL << 32) / 8);
  if (BELAY_UNLIKELY(high->number != tenths)) {
    high->number = tenths;
    high->length = (size_t)(put_number(high->text, tenths) - high->text);
  }
  return put_fraction(put_fragment(at, high), digits, 0);
}

static inline char *put_place(char *at, int32_t track, fragment *place) {
  if (BELAY_UNLIKELY(place->number != (uint64_t)track)) {
    place->number = (uint64_t)track;
    char *end = put_number(PUT(place->text, ",\"pid\":"), journals.process_id);
    place->length = (size_t)(put_number(PUT(end, ",\"tid\":"), place->number) - place->text);
  }
  return put_fragment(at, place);
}

__attribute__((cold)) static char *put_escaped(char *at, const char *text) {
  char cut[MAX_TEXT_BYTES + 1] = "";
  memcpy(cut, text, strnlen(text, MAX_TEXT_BYTES));
  json_t *string = belay_json_text(cut);
  const size_t length = string ? json_dumpb(string, at, MAX_QUOTED_BYTES, JSON_ENCODE_ANY) : 0;
  json_decref(string);
  return length > 0 ? at + length : PUT(at, "\"?\"");
}

// Nearly every name is plain ASCII, and is copied. Building and writing a value for each event
// would cost more than most launches do.
static char *put_text(char *at, const char *text) {
  typedef int8_t bytes __attribute__((vector_size(16)));
  typedef uint64_t words __attribute__((vector_size(16)));
  const size_t length = strnlen(text, MAX_TEXT_BYTES);
  char *start = PUT(at, "\"");
  memset(mempcpy(start, text, length), ' ', sizeof(bytes));
  bytes special = {0};
  for (size_t i = 0; i < length; i += sizeof(bytes)) {
    bytes chunk;
    memcpy(&chunk, start + i, sizeof chunk);
    special |= (chunk < ' ') | (chunk == '"') | (chunk == '\\');  // those past ASCII are negative
  }
  if (BELAY_UNLIKELY(((words)special)[0] | ((words)special)[1])) return put_escaped(at, text);
  return PUT(start + length, "\"");
}

static inline char *put_key(char *at, const char *key) {
  return PUT(stpcpy(PUT(at, "\""), key), "\":");
}

static char *put_event(char *at, const belay_event *event, belay_journal *journal) {
  at = PUT(at, ",\n{\"ph\":\"");
  *at++ = event->phase;
  at = put_text(PUT(at, "\",\"name\":"), event->name);
  const bool is_own = event->track == BELAY_OWN_TRACK;
  at = put_place(at, is_own ? journal->thread_id : event->track, &journal->places[!is_own]);
  if (event->phase != 'M')
    at = put_microseconds(PUT(at, ",\"ts\":"), event->time_ns, &journal->time);
  if (event->phase == 'X')
    at = put_microseconds(PUT(at, ",\"dur\":"), event->duration_ns, &journal->time);
  if (event->phase == 'i') at = PUT(at, ",\"s\":\"t\"");
  if (event->flow) {
    // The processes of a run share the numbers of arrows.
    at = put_number(PUT(at, ",\"bind_id\":"), event->flow << PID_BITS | journals.process_id);
    at = event->starts_flow ? PUT(at, ",\"flow_out\":true") : PUT(at, ",\"flow_in\":true");
  }
  if (!event->text_key && !event->number_key) return PUT(at, "}");
  at = PUT(at, ",\"args\":{");
  if (event->text_key) at = put_text(put_key(at, event->text_key), event->text);
  if (event->text_key && event->number_key) at = PUT(at, ",");
  if (event->number_key) at = put_number(put_key(at, event->number_key), event->number);
  return PUT(at, "}}");
}

// ---- Writing

// Needs the journal's lock. After one failure the trace stays as it is, rather than having holes.
static void flush(belay_journal *journal) {
  if (journal->used_bytes == 0) return;
  const int saved_errno = errno;
  pthread_mutex_lock(&journals.file_mutex);
  if (!journals.has_failed &&
      belay_trace_file_append(&journals.file, journal->text, journal->used_bytes) != BELAY_OK)
    belay_output_warn_once("trace", &journals.has_failed);
  pthread_mutex_unlock(&journals.file_mutex);
  journal->used_bytes = 0;
  errno = saved_errno;
}

void belay_journal_add(belay_journal *journal, const belay_event *event) {
  belay_spinlock_acquire(&journal->lock);
  const char *end = put_event(journal->text + journal->used_bytes, event, journal);
  journal->used_bytes = (size_t)(end - journal->text);
  // Kernels evict the journal, and the next lock would wait for stores that miss the cache.
  for (int ahead = 128; ahead <= 256; ahead += 64) __builtin_prefetch(end + ahead, 1);
  if (journal->used_bytes > JOURNAL_BYTES - MAX_EVENT_BYTES ||
      atomic_load_explicit(&journals.writes_at_once, memory_order_relaxed))
    flush(journal);
  belay_spinlock_release(&journal->lock);
}

void belay_journals_flush(bool is_last) {
  if (is_last) journals.writes_at_once = true;
  pthread_mutex_lock(&journals.list_mutex);
  for (belay_journal *journal = journals.first; journal; journal = journal->next) {
    belay_spinlock_acquire(&journal->lock);
    flush(journal);
    belay_spinlock_release(&journal->lock);
  }
  pthread_mutex_unlock(&journals.list_mutex);
}

// ---- Threads and forks

static void add_name(belay_journal *journal, const char *kind, const char *name) {
  belay_journal_add(journal,
                    &(belay_event){.phase = 'M', .name = kind, .text_key = "name", .text = name});
}

__attribute__((cold)) static belay_journal *create_journal(void) {
  belay_journal *journal = calloc(1, sizeof *journal);
  if (!journal) return NULL;
  journal->thread_id = gettid();
  pthread_mutex_lock(&journals.list_mutex);
  const bool is_first = !journals.first;
  journal->next = journals.first;
  journals.first = current = journal;
  pthread_mutex_unlock(&journals.list_mutex);
  (void)pthread_setspecific(journals.key, journal);

  char name[16] = "";
  (void)prctl(PR_GET_NAME, name);
  if (is_first) add_name(journal, "process_name", program_invocation_short_name);
  add_name(journal, "thread_name", name);
  return journal;
}

belay_journal *belay_journal_current(void) {
  return BELAY_LIKELY(current) ? current : create_journal();
}

belay_open_spans *belay_journal_spans(belay_journal *journal) { return &journal->spans; }

static void end_thread(void *journal) {
  pthread_mutex_lock(&journals.list_mutex);
  belay_journal **link = &journals.first;
  while (*link != journal) link = &(*link)->next;
  *link = (*link)->next;
  flush(journal);
  pthread_mutex_unlock(&journals.list_mutex);
  current = NULL;
  free(journal);
}

static void before_fork(void) {
  pthread_mutex_lock(&journals.list_mutex);
  pthread_mutex_lock(&journals.file_mutex);
}

static void after_fork(void) {
  pthread_mutex_unlock(&journals.file_mutex);
  pthread_mutex_unlock(&journals.list_mutex);
}

// The events in the journals are the parent's to write.
static void continue_in_child(void) {
  for (belay_journal *next = NULL; journals.first; journals.first = next) {
    next = journals.first->next;
    free(journals.first);
  }
  current = NULL;
  if (journals.process_id != 0) {
    (void)pthread_setspecific(journals.key, NULL);
    journals.process_id = (uint64_t)getpid();
    belay_trace_file_rejoin(&journals.file);
  }
  after_fork();
}

BELAY_AT_FORK(BELAY_RANK_RECORDER, before_fork, after_fork, continue_in_child)

bool belay_journals_start(const char *path, bool appends) {
  (void)snprintf(journals.file.path, sizeof journals.file.path, "%s", path);
  belay_status status = belay_trace_file_open(&journals.file, appends);
  if (status == BELAY_OK && pthread_key_create(&journals.key, end_thread) != 0)
    status = belay_fail(BELAY_OUT_OF_MEMORY, "cannot follow the process's threads");
  if (status == BELAY_OK)
    journals.process_id = (uint64_t)getpid();
  else
    belay_output_warn_once("trace", &journals.has_failed);
  return status == BELAY_OK;
}
