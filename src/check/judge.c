#include "check/judge.h"

#include <errno.h>
#include <stdio.h>

#include "check/checker.h"
#include "check/report.h"
#include "check/symbols.h"

// A launch that waits while this many others are queued loses its stack.
enum { REMEMBERED_LAUNCHES = 1 << 16 };

static struct launch {
  uint64_t serial;
  belay_site site;
} launches[REMEMBERED_LAUNCHES];

static _Thread_local uint64_t running_serial;

void belay_judge_expect(uint64_t serial, belay_site site) {
  launches[serial % REMEMBERED_LAUNCHES] = (struct launch){serial, site};
}

void belay_judge_enter(uint64_t serial) { running_serial = serial; }

static belay_site origin(const char *call) {
  belay_checker_lock();
  const struct launch *launch = &launches[running_serial % REMEMBERED_LAUNCHES];
  belay_site site = launch->serial == running_serial ? launch->site : (belay_site){0};
  if (call) site = belay_site_here(belay_lasting_name(call));
  belay_checker_unlock();
  return site;
}

static void describe(belay_site site, char *out_text, size_t capacity_bytes) {
  belay_checker_lock();
  belay_frames frames;
  belay_stack_frames(site.stack, &frames);
  belay_frames_trim(&frames);
  const belay_frame *frame = belay_frames_location(&frames);
  if (frame && *frame->file)
    (void)snprintf(out_text, capacity_bytes, "%s at %s:%d", frame->function, frame->file,
                   frame->line);
  else if (frame)
    (void)snprintf(out_text, capacity_bytes, "%s in %s", *frame->function ? frame->function : "?",
                   frame->module);
  belay_checker_unlock();
}

BELAY_PRINTF(2, 0)
static void hear(const belay_concern *concern, const char *format, va_list arguments) {
  const int program_errno = errno;
  belay_finding finding = {.rule = concern->rule,
                           .self = {.site = concern->origin},
                           .fix = concern->fix,
                           .subject = concern->subject};
  if (!finding.self.site.call) finding.self.site.call = "a launch";
  for (size_t i = 0; i < BELAY_COUNT_OF(concern->lines); ++i) finding.lines[i] = concern->lines[i];
  belay_checker_lock();
  belay_report_with(&finding, format, arguments);
  belay_checker_unlock();
  errno = program_errno;
}

const belay_judge belay_checker_judge = {belay_rule_is_on, origin, describe, hear};
