// A kernel may follow pointers that no task names, so a launch opens every guard, and a correct
// program never depends on the signal handler. Closing is rationed by a count of commands, which
// keeps its cost in proportion to the work and its verdicts free of timing.
#include "check/guards.h"

#include <inttypes.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <unistd.h>

#include "check/checker.h"
#include "check/faults.h"
#include "check/memory.h"
#include "check/report.h"
#include "runtime/runtime.h"

// Each guard can cost the process two of its 65,530 mappings.
enum { MAX_GUARDS = 8192 };
// A command earns one credit. Closing a guard costs this much for it, and for each MiB up to a GiB.
enum { CLOSING_CREDITS = 16, MAX_CHARGED_MIB = 1024, MAX_CREDITS = 1 << 17 };

typedef struct guard {
  belay_range pages;
  belay_range bytes;
  belay_site site;
  uint64_t serial;
  bool is_download;
  bool is_closed;
  bool was_reported;
  TAILQ_ENTRY(guard) link;
} guard;

static belay_ranges guards = {.entry_bytes = sizeof(guard)};
static TAILQ_HEAD(guard_list, guard) open_guards = TAILQ_HEAD_INITIALIZER(open_guards),
                                     closed_guards = TAILQ_HEAD_INITIALIZER(closed_guards);
static uintptr_t page_bytes;
static int unnumbered_count;
static bool is_stopped;
static bool are_blocks_rounded;

// A command raises the first and then reads the second, and closing does the reverse. So either the
// command waits for the lock and opens, or nothing is closed.
static atomic_int running_count;
static atomic_int closed_count;
static atomic_int_least64_t credits = MAX_CREDITS;

size_t belay_guards_start(void) {
  page_bytes = belay_rule_is_on(BELAY_SWITCH_GUARD) ? (uintptr_t)getpagesize() : 0;
  return page_bytes;
}

// ---- Opening and closing

static void open_guard(guard *self) {
  if (!self->is_closed) return;
  (void)mprotect((void *)self->pages.begin, belay_range_bytes(self->pages), PROT_READ | PROT_WRITE);
  self->is_closed = false;
  TAILQ_REMOVE(&closed_guards, self, link);
  TAILQ_INSERT_TAIL(&open_guards, self, link);
  --closed_count;
}

static bool close_guard(guard *self) {
  ++closed_count;
  self->is_closed = running_count == 0 && mprotect((void *)self->pages.begin,
                                                   belay_range_bytes(self->pages), PROT_NONE) == 0;
  if (!self->is_closed) {
    --closed_count;
    return false;
  }
  TAILQ_REMOVE(&open_guards, self, link);
  TAILQ_INSERT_TAIL(&closed_guards, self, link);
  return true;
}

void belay_guards_open(belay_range range) {
  for (guard *each = belay_ranges_first(&guards, range); each;
       each = belay_ranges_next(range, each))
    open_guard(each);
}

static void open_all(void) {
  while (!TAILQ_EMPTY(&closed_guards)) open_guard(TAILQ_FIRST(&closed_guards));
}

static bool claim(const belay_page_fault *fault);

static bool can_close(void) {
  return !is_stopped && running_count == 0 && belay_faults_watch(claim);
}

static int64_t cost_of(const guard *self) {
  return CLOSING_CREDITS *
         (1 + belay_min((int64_t)(belay_range_bytes(self->pages) >> 20), MAX_CHARGED_MIB));
}

void belay_guards_close(void) {
  if (credits > MAX_CREDITS) credits = MAX_CREDITS;
  guard *next = TAILQ_FIRST(&open_guards);
  if (!next || cost_of(next) > credits || !can_close()) return;
  for (; next && cost_of(next) <= credits && close_guard(next); next = TAILQ_FIRST(&open_guards))
    credits -= cost_of(next);
}

// ---- Commands

static bool touches_memory(const belay_command *command) {
  return belay_command_is_work(command) || (belay_command_has_word(command) && !command->word.own);
}

static void open_rows(const void *address, size_t pitch_bytes, const belay_copy_command *copy) {
  belay_guards_open(belay_range_at(address, (copy->row_count - 1) * pitch_bytes + copy->row_bytes));
}

void belay_guards_enter(const belay_command *command) {
  if (!page_bytes || !touches_memory(command)) return;
  ++running_count;
  if (closed_count == 0) return;
  belay_checker_lock();
  if (command->kind == BELAY_COMMAND_COPY) {
    open_rows(command->copy.destination, command->copy.destination_pitch_bytes, &command->copy);
    open_rows(command->copy.source, command->copy.source_pitch_bytes, &command->copy);
  } else if (command->kind == BELAY_COMMAND_FILL) {
    belay_guards_open(belay_range_at(command->fill.destination, command->fill.size_bytes));
  } else {
    open_all();
  }
  belay_checker_unlock();
}

void belay_guards_leave(const belay_command *command) {
  if (!page_bytes || !touches_memory(command)) return;
  ++credits;
  --running_count;
  if (command->stream) return;
  belay_checker_lock();
  belay_guards_close();
  belay_checker_unlock();
}

// ---- The life of a guard

static bool is_unnumbered(const guard *self) { return self->is_download && self->serial == 0; }

static void remove_guard(guard *self) {
  unnumbered_count -= is_unnumbered(self);
  open_guard(self);
  TAILQ_REMOVE(&open_guards, self, link);
  belay_ranges_erase(&guards, self->pages);
}

void belay_guards_remove(belay_range range) {
  for (guard *each = NULL; (each = belay_ranges_first(&guards, range)) != NULL;) remove_guard(each);
}

static void add(guard wanted, belay_rule rule) {
  if (!page_bytes || !belay_rule_is_on(rule) || !belay_runtime.backend->shares_host_memory) return;
  wanted.pages.begin += -wanted.pages.begin % page_bytes;
  wanted.pages.end -= wanted.pages.end % page_bytes;
  if (wanted.pages.begin >= wanted.pages.end) return;
  belay_guards_remove(wanted.pages);
  guard *added = guards.count < MAX_GUARDS ? belay_ranges_put(&guards, &wanted) : NULL;
  if (!added) return;
  unnumbered_count += is_unnumbered(added);
  TAILQ_INSERT_TAIL(&open_guards, added, link);
  if (can_close()) (void)close_guard(added);
}

// A block has the rest of its last page to itself.
static belay_range with_last_page(belay_range bytes) {
  return (belay_range){bytes.begin, bytes.end + page_bytes - 1};
}

void belay_guards_add_device(belay_range bytes, belay_site site) {
  add((guard){with_last_page(bytes), bytes, .site = site}, BELAY_RULE_WRONG_MEMORY);
}

void belay_guards_add_download(belay_range bytes, belay_site site, uint64_t serial) {
  const belay_region *block = belay_regions_find_block(bytes.begin);
  if (!belay_rule_is_on(BELAY_SWITCH_DELAY) || !block || block->kind != BELAY_MEMORY_PINNED ||
      block->is_borrowed || block->is_shared || block->freed.call ||
      !belay_range_holds(block->range, bytes))
    return;
  // A download that was announced is still the same one when it reaches belay.
  guard *announced = belay_ranges_first(&guards, bytes);
  if (announced && is_unnumbered(announced) && serial != 0) {
    const bool was_reported = announced->was_reported;
    site = announced->site;
    remove_guard(announced);
    if (was_reported) return;
  }
  const bool ends_block = bytes.end == block->range.end ||
                          (are_blocks_rounded && bytes.begin == block->range.begin &&
                           2 * belay_range_bytes(bytes) > belay_range_bytes(block->range));
  add((guard){ends_block ? with_last_page(bytes) : bytes, bytes, site, serial, .is_download = true},
      BELAY_RULE_MISSING_SYNC);
}

void belay_guards_end_download(belay_range bytes, uint64_t serial) {
  guard *found = belay_ranges_first(&guards, bytes);
  if (found && found->is_download && found->serial == serial) remove_guard(found);
}

void belay_guards_expect_rounded_blocks(void) { are_blocks_rounded = true; }

static void end_downloads(bool also_numbered) {
  for (guard *each = belay_ranges_first(&guards, BELAY_EVERYWHERE), *next = NULL; each;
       each = next) {
    next = belay_ranges_next(BELAY_EVERYWHERE, each);
    if (is_unnumbered(each) || (each->is_download && also_numbered)) remove_guard(each);
  }
}

void belay_guards_end_unnumbered_downloads(void) {
  if (unnumbered_count > 0) end_downloads(false);
}

// Queued work is lost.
void belay_guards_inherit(void) {
  running_count = 0;
  end_downloads(true);
}

void belay_guards_stop(void) {
  is_stopped = true;
  open_all();
}

// ---- Faults

typedef struct trespass {
  const guard *guard;
  const belay_page_fault *fault;
  belay_site site;
} trespass;

static void *report(void *context) {
  const trespass *self = context;
  const guard *at = self->guard;
  const size_t offset = self->fault->address - at->bytes.begin;
  if (at->is_download)
    belay_report(&(belay_finding){BELAY_RULE_MISSING_SYNC,
                                  {.site = self->site},
                                  {{.role = "against", .site = at->site}},
                                  .fix = "Wait for the stream, or for an event recorded after the "
                                         "copy, before using the buffer."},
                 "host code %s byte %zu of a download, but nothing has waited for that",
                 self->fault->verb, offset);
  else
    belay_report(&(belay_finding){BELAY_RULE_WRONG_MEMORY,
                                  {.site = self->site},
                                  {{.role = "allocated by", .site = at->site}},
                                  .fix = "Copy it with aclrtMemcpy: on an NPU, a device's address "
                                         "means nothing to the host."},
                 "host code %s device memory, at byte %zu of the %zu at %#" PRIxPTR,
                 self->fault->verb, offset, belay_range_bytes(at->bytes), at->bytes.begin);
  return NULL;
}

static bool claim(const belay_page_fault *fault) {
  static _Thread_local uintptr_t retried;
  const bool is_own = belay_checker_is_held();
  if (!is_own) belay_checker_lock();
  guard *found = belay_ranges_find(&guards, fault->address);
  if (found) open_guard(found);
  if (found && !is_own && (!found->is_download || fault->address < found->bytes.end)) {
    // Looking up lines takes more stack than a signal handler may have.
    trespass self = {found, fault, belay_site_of_fault("host code", fault->instruction)};
    found->was_reported = true;
    pthread_t thread;
    if (pthread_create(&thread, NULL, report, &self) == 0) (void)pthread_join(thread, NULL);
  }
  // Its guard may have ended since the fault, so an access to one of belay's blocks gets two tries.
  const bool is_retried =
      !found && fault->address != retried && belay_regions_find_block(fault->address);
  retried = is_retried ? fault->address : 0;
  if (!is_own) belay_checker_unlock();
  return found || is_retried;
}
