// Findings: suppressing, counting and printing them.
#ifndef BELAY_CHECK_REPORT_H_
#define BELAY_CHECK_REPORT_H_

#include <stdarg.h>

#include "check/rules.h"
#include "check/work.h"

// `belay run` or the pytest plugin names a file in this variable, to which each process adds its
// reports.
#define BELAY_TALLY_VARIABLE "BELAY_CHECK_TALLY"

typedef struct belay_party {
  const char *role;  // what its call did, as in "allocated by"; null for the one at fault
  belay_site site;
  const belay_access *access;  // optional
} belay_party;

typedef struct belay_finding {
  belay_rule rule;
  belay_party self;
  belay_party others[2];              // those that have a call
  const char *fix;                    // a sentence
  const belay_access *second_access;  // optional: of the party at fault
  const char *subject;                // optional, as in a belay_concern
  belay_source_line lines[2];         // likewise
} belay_finding;

static inline belay_party belay_party_of(const char *role, const belay_work *work,
                                         const belay_access *access) {
  return (belay_party){role, work->site, access};
}

// Reads the settings of the reports. With `apply`, keeps them. Needs no lock.
belay_status belay_reports_configure(bool apply);

// Reads the toolkit's lists of clients' own findings. Needs no lock while the checker starts.
void belay_reports_leave_out_clients(void);

// Prints the finding under a headline, unless its rule is off, it is suppressed or it is a repeat.
// Says whether it counts as one.
bool belay_report(const belay_finding *finding, const char *format, ...) BELAY_PRINTF(2, 3);
bool belay_report_with(const belay_finding *finding, const char *format, va_list arguments)
    BELAY_PRINTF(2, 0);

// Says that the rest of the program goes unchecked. That fails the run as a finding does, and
// allocates nothing.
void belay_reports_stop(const char *cause);

// The findings of a rule so far, with repeats.
uint64_t belay_report_count(belay_rule rule);

void belay_reports_summarize(void);

// Makes the next repeat of each finding count as new.
void belay_reports_repeat(void);

// In the child of a fork, which has findings of its own.
void belay_reports_forget(void);

#endif  // BELAY_CHECK_REPORT_H_
