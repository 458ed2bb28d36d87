// Choosing a chip in a test, and collecting its findings.
#ifndef BELAY_TESTS_EXECUTOR_CHIP_FINDINGS_H_
#define BELAY_TESTS_EXECUTOR_CHIP_FINDINGS_H_

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/chip.h"
#include "support/test.h"

static int finding_count;
static char findings[4 * BELAY_MESSAGE_CAPACITY];

static inline void note(const belay_chip_finding *finding) {
  const size_t used = strlen(findings);
  (void)snprintf(findings + used, sizeof findings - used, "%s\n", finding->sentence);
  ++finding_count;
}

static inline void use_chip(const char *name, const char *limits) {
  setenv("BELAY_SOC", name, 1);
  setenv("BELAY_CHIP_LIMITS", limits, 1);
  assert_ok(belay_chip_configure());
  belay_chip_listen(note);
  finding_count = 0;
  *findings = '\0';
}

static inline void assert_findings(int count, const char *fragment) {
  if (finding_count != count || !strstr(findings, fragment))
    fail_msg("expected %d with \"%s\", but the findings are:\n%s", count, fragment, findings);
}

#endif  // BELAY_TESTS_EXECUTOR_CHIP_FINDINGS_H_
