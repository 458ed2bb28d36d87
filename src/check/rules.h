// The checker's rules, and the switches in BELAY_CHECK. Thread-safe.
#ifndef BELAY_CHECK_RULES_H_
#define BELAY_CHECK_RULES_H_

#include <stdbool.h>
#include <stddef.h>

#include "belay/status.h"
#include "device/rules.h"

typedef struct belay_rule_info {
  const char *name;
  const char *summary;
} belay_rule_info;

extern const belay_rule_info belay_rules[BELAY_SWITCH_COUNT];

// Which of the first `count` rules has the name in `length` bytes of `text`, in any case; or -1.
int belay_rule_find(const char *text, size_t length, int count);

// The first `count` names, with commas. Valid until the calling thread's next call.
const char *belay_rule_names(int count);

// Reads BELAY_CHECK. The switches have a bit each, and mean something only if `*out_is_on`.
belay_status belay_switches_read(bool *out_is_on, uint64_t *out_switches);

// Constant once the checker has started, and zero if it has not.
extern uint64_t belay_switches;

static inline bool belay_rule_is_on(belay_rule rule) { return belay_switches >> rule & 1; }

#endif  // BELAY_CHECK_RULES_H_
