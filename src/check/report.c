#include "check/report.h"

#include <ctype.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/output.h"
#include "base/settings.h"
#include "base/table.h"
#include "check/sarif.h"
#include "check/suppressions.h"

enum {
  MAX_PRINTED = 1000,
  MAX_REMEMBERED = 1 << 16,
  MAX_PRINTED_FRAMES = 16,
  MAX_PARTIES = 3,
  MAX_LINES = 2
};
enum { REPORTED = 1, SUPPRESSED, OF_A_CLIENT };

static belay_suppression *suppressions, *of_clients;
static char sarif_path[PATH_MAX];
static char tally_path[PATH_MAX];

static struct tallies {
  belay_table verdicts;
  uint64_t findings[BELAY_RULE_COUNT];
  uint64_t places[BELAY_RULE_COUNT];
  uint64_t suppressed;
  uint64_t of_clients;
  uint64_t printed;
  bool has_stopped;
} seen;

belay_status belay_reports_configure(bool apply) {
  char path[PATH_MAX];
  belay_suppression *list = NULL;
  const char *tally = getenv(BELAY_TALLY_VARIABLE);
  if (apply) (void)snprintf(tally_path, sizeof tally_path, "%s", tally ? tally : "");
  BELAY_TRY(belay_setting_path("BELAY_CHECK_SARIF", BELAY_PATH_REGULAR_FILE, path));
  BELAY_TRY(belay_suppressions_read(&list));
  if (!apply) {
    belay_suppressions_destroy(list);
    return BELAY_OK;
  }
  suppressions = list;
  memcpy(sarif_path, path, strlen(path) + 1);
  // `belay run` has made the log, for all of the program's processes.
  return *path && !tally ? belay_sarif_create(path) : BELAY_OK;
}

void belay_reports_leave_out_clients(void) {
  static const char *const files[] = {"llama-cpp.supp", "torch-npu.supp", "vllm-ascend.supp"};
  Dl_info library;
  const char *slash = dladdr(sarif_path, &library) ? strrchr(library.dli_fname, '/') : NULL;
  for (size_t i = 0; slash && i < BELAY_COUNT_OF(files); ++i) {
    char path[PATH_MAX];
    const int length = snprintf(path, sizeof path, "%.*s/../share/belay/%s",
                                (int)(slash - library.dli_fname), library.dli_fname, files[i]);
    // A program that is linked with belay's objects has no toolkit around it.
    if (length < PATH_MAX && access(path, F_OK) == 0 &&
        belay_suppressions_add(path, &of_clients) != BELAY_OK)
      (void)fprintf(stderr, "belay check: %s\n", belay_message());
  }
}

// ---- Printing

static void print_plainly(FILE *file, const char *text) {
  for (; *text; ++text) (void)fputc(iscntrl((unsigned char)*text) ? '?' : *text, file);
}

static void print_access(FILE *file, const belay_access *access) {
  const belay_view *view = &access->view;
  if (access->tensor && belay_view_present(&access->tensor->view)) view = &access->tensor->view;
  (void)fputs("    ", file);
  print_plainly(file, access->name);
  if (access->tensor)
    (void)fprintf(file, ": %s %s, strides %s, in", belay_dtype_name(view->dtype),
                  belay_dims_text(view->dims, view->rank).text,
                  belay_dims_text(view->strides, view->rank).text);
  else if (view->dims[0] > 1)
    (void)fprintf(file, ": %" PRId64 " rows of %" PRId64 " bytes, %" PRId64 " apart, in",
                  view->dims[0], view->dims[1], view->strides[0]);
  else
    (void)fputc(':', file);
  (void)fprintf(file, " the %zu bytes [%#" PRIxPTR ", %#" PRIxPTR ")\n",
                belay_range_bytes(access->range), access->range.begin, access->range.end);
}

static void print_frames(FILE *file, const belay_frames *frames) {
  if (frames->count == 0) (void)fputs("    (no stack was recorded)\n", file);
  const belay_frame *location = belay_frames_location(frames);
  for (int i = 0; i < frames->count; ++i) {
    const belay_frame *frame = frames->items[i];
    if (i >= MAX_PRINTED_FRAMES && frame != location) continue;
    (void)fprintf(file, "    #%d %.200s", i, *frame->function ? frame->function : "?");
    if (*frame->file)
      (void)fprintf(file, " at %s:%d\n", frame->file, frame->line);
    else
      (void)fprintf(file, " in %s+%#" PRIxPTR "\n", frame->module, frame->offset);
  }
}

// The parties of a finding that have a call, with their stacks looked up.
typedef struct cast {
  int count;
  const belay_party *parties[MAX_PARTIES];
  belay_frames frames[MAX_PARTIES];
} cast;

// Text for standard error. A single write keeps that of several processes apart.
typedef struct draft {
  FILE *buffer;
  char *text;
  size_t size_bytes;
} draft;

static FILE *draft_open(draft *d) {
  *d = (draft){0};
  d->buffer = open_memstream(&d->text, &d->size_bytes);
  return d->buffer ? d->buffer : stderr;
}

static void add_to_tally(const char *text, size_t size_bytes) {
  const int file = open(tally_path, O_WRONLY | O_APPEND | O_CLOEXEC);
  if (file < 0 || write(file, text, size_bytes) <= 0)
    (void)fprintf(stderr, "belay check: the exit status will not tell of this finding: %s\n",
                  strerror(errno));
  if (file >= 0) close(file);
}

static void draft_send(draft *d, bool is_finding) {
  const bool is_whole = d->buffer && belay_output_close_text(d->buffer, &d->text);
  static const char lost[] = "belay: unknown: no memory was left for the report\n";
  if (is_finding && *tally_path)
    add_to_tally(is_whole ? d->text : lost, is_whole ? d->size_bytes : sizeof lost - 1);
  if (is_whole) (void)fwrite(d->text, 1, d->size_bytes, stderr);
  free(d->text);
}

void belay_reports_stop(const char *cause) {
  char line[BELAY_MESSAGE_CAPACITY + 64];
  (void)snprintf(line, sizeof line, "belay: unchecked: the checker has stopped: %s\n", cause);
  if (*tally_path) add_to_tally(line, strlen(line));
  (void)fputs(line, stderr);
  seen.has_stopped = true;
}

// With a block or a write missing from the books, a correct program would be blamed.
static bool has_stopped(void) {
  if (!seen.has_stopped && belay_ranges_have_lost_one()) belay_reports_stop("out of memory");
  return seen.has_stopped;
}

static void print(const belay_finding *finding, const cast *all, const char *headline) {
  draft report;
  FILE *file = draft_open(&report);
  belay_text titles[MAX_PARTIES];
  belay_sarif_stack stacks[MAX_LINES + MAX_PARTIES];
  int stack_count = 0;
  (void)fprintf(file, "belay: %s: ", belay_rules[finding->rule].name);
  print_plainly(file, headline);
  (void)fputc('\n', file);
  belay_frame places[MAX_LINES];
  belay_frames lines[MAX_LINES];
  for (int i = 0; i < MAX_LINES; ++i) {
    const belay_source_line *line = &finding->lines[i];
    if (!line->file) continue;
    const char *role = line->role ? line->role : "in the kernel";
    places[i] =
        (belay_frame){.function = (char *)role, .file = (char *)line->file, .line = line->line};
    lines[i] = (belay_frames){1, {&places[i]}};
    stacks[stack_count++] = (belay_sarif_stack){role, &lines[i]};
    (void)fprintf(file, "  %s at ", role);
    print_plainly(file, line->file);
    (void)fprintf(file, ":%d\n", line->line);
  }
  for (int i = 0; i < all->count; ++i) {
    const belay_party *party = all->parties[i];
    (void)snprintf(titles[i].text, sizeof titles[i].text, "%s %s", party->role ? party->role : "in",
                   party->site.call);
    stacks[stack_count++] = (belay_sarif_stack){titles[i].text, &all->frames[i]};
    (void)fputs("  ", file);
    print_plainly(file, titles[i].text);
    (void)fputc('\n', file);
    if (party->access) print_access(file, party->access);
    if (i == 0 && finding->second_access) print_access(file, finding->second_access);
    print_frames(file, &all->frames[i]);
  }
  (void)fprintf(file, "  fix: %s\n", finding->fix);
  draft_send(&report, true);

  char message[2 * BELAY_MESSAGE_CAPACITY];
  (void)snprintf(message, sizeof message, "%s. %s", headline, finding->fix);
  if (*sarif_path && !belay_sarif_add(sarif_path, finding->rule, message, stacks, stack_count)) {
    (void)fprintf(stderr, "belay check: cannot add to \"%s\": %s\n", sarif_path, strerror(errno));
    *sarif_path = '\0';
  }
  (void)fflush(stderr);
}

// ---- Judging

static const char *last_part(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

static uintptr_t judge(const belay_finding *finding, const cast *all) {
  const char *names[2 + MAX_LINES + MAX_PARTIES * (2 + 3 * BELAY_MAX_FRAMES)];
  size_t count = 0;
  if (finding->subject) names[count++] = finding->subject;
  for (int i = 0; i < MAX_LINES; ++i)
    if (finding->lines[i].file) names[count++] = last_part(finding->lines[i].file);
  if (finding->second_access) names[count++] = finding->second_access->name;
  for (int i = 0; i < all->count; ++i) {
    names[count++] = all->parties[i]->site.call;
    if (all->parties[i]->access) names[count++] = all->parties[i]->access->name;
    for (int k = 0; k < all->frames[i].count; ++k) {
      const belay_frame *frame = all->frames[i].items[k];
      names[count++] = frame->function;
      names[count++] = last_part(frame->file);
      names[count++] = last_part(frame->module);
    }
  }
  if (belay_suppressions_match(suppressions, finding->rule, names, count)) return SUPPRESSED;
  return belay_suppressions_match(of_clients, finding->rule, names, count) ? OF_A_CLIENT : REPORTED;
}

// The members of a list count as one argument.
static uint64_t hash_access(uint64_t key, const belay_access *access) {
  return access ? belay_hash_bytes(key, access->name, strcspn(access->name, "[")) : key;
}

static uint64_t identify(const belay_finding *finding, const cast *all, const char *format) {
  uint64_t key = belay_hash_word(finding->rule, (uintptr_t)format);
  if (finding->subject) key = belay_hash_bytes(key, finding->subject, strlen(finding->subject));
  for (const belay_source_line *line = finding->lines; line < finding->lines + MAX_LINES; ++line)
    if (line->file)
      key = belay_hash_bytes(belay_hash_word(key, (uint64_t)line->line), line->file,
                             strlen(line->file));
  for (int i = 0; i < all->count; ++i) {
    const belay_party *party = all->parties[i];
    key = belay_hash_word(key, (uintptr_t)party->site.stack);
    key = belay_hash_bytes(key, party->site.call, strlen(party->site.call));
    key = hash_access(key, party->access);
  }
  return hash_access(key, finding->second_access);
}

bool belay_report_with(const belay_finding *finding, const char *format, va_list arguments) {
  if (!belay_rule_is_on(finding->rule) || has_stopped()) return false;
  cast all;
  all.count = 1;
  all.parties[0] = &finding->self;
  for (size_t i = 0; i < BELAY_COUNT_OF(finding->others); ++i)
    if (finding->others[i].site.call) all.parties[all.count++] = &finding->others[i];

  const uint64_t key = identify(finding, &all, format);
  uintptr_t verdict = (uintptr_t)belay_table_get(&seen.verdicts, key);
  const bool is_new = verdict == 0;
  if (is_new) {
    for (int i = 0; i < all.count; ++i)
      belay_stack_frames(all.parties[i]->site.stack, &all.frames[i]);
    verdict = judge(finding, &all);
    if (seen.verdicts.count < MAX_REMEMBERED) belay_table_put(&seen.verdicts, key, (void *)verdict);
  }
  seen.suppressed += verdict == SUPPRESSED;
  seen.of_clients += verdict == OF_A_CLIENT;
  seen.findings[finding->rule] += verdict == REPORTED;
  if (verdict != REPORTED || !is_new) return verdict == REPORTED;

  ++seen.places[finding->rule];
  if (seen.printed++ >= MAX_PRINTED) return true;
  char headline[BELAY_MESSAGE_CAPACITY];
  (void)vsnprintf(headline, sizeof headline, format, arguments);
  for (int i = 0; i < all.count; ++i) belay_frames_trim(&all.frames[i]);
  print(finding, &all, headline);
  return true;
}

bool belay_report(const belay_finding *finding, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const bool counts = belay_report_with(finding, format, arguments);
  va_end(arguments);
  return counts;
}

uint64_t belay_report_count(belay_rule rule) { return seen.findings[rule]; }

static const char *plural(uint64_t count) { return count == 1 ? "" : "s"; }

void belay_reports_summarize(void) {
  uint64_t total = 0;
  for (int rule = 0; rule < BELAY_RULE_COUNT; ++rule) total += seen.findings[rule];
  const bool is_partial = has_stopped();
  draft summary;
  FILE *file = draft_open(&summary);
  if (total == 0)
    (void)fputs("belay check: no findings", file);
  else
    (void)fprintf(file, "belay check: %" PRIu64 " finding%s", total, plural(total));
  if (seen.suppressed > 0) (void)fprintf(file, ", %" PRIu64 " suppressed", seen.suppressed);
  if (seen.of_clients > 0)
    (void)fprintf(file, ", %" PRIu64 " left out as a client's own (--check=clients shows them)",
                  seen.of_clients);
  if (seen.printed > MAX_PRINTED)
    (void)fprintf(file, "; only the first %d places are shown", MAX_PRINTED);
  if (is_partial) (void)fputs("; it stopped early", file);
  (void)fputc('\n', file);
  for (int rule = 0; rule < BELAY_RULE_COUNT; ++rule)
    if (seen.findings[rule] > 0)
      (void)fprintf(file, "  %-15s %" PRIu64 " in %" PRIu64 " place%s\n", belay_rules[rule].name,
                    seen.findings[rule], seen.places[rule], plural(seen.places[rule]));
  draft_send(&summary, false);
}

void belay_reports_repeat(void) {
  if (seen.printed > 0) belay_table_deinit(&seen.verdicts, NULL);
  seen.printed = 0;
}

void belay_reports_forget(void) {
  belay_table_deinit(&seen.verdicts, NULL);
  seen = (struct tallies){0};
}
