// The checker's rules, and the switches in BELAY_CHECK. Thread-safe.
#ifndef BELAY_CHECK_RULES_H_
#define BELAY_CHECK_RULES_H_

#include <stdbool.h>
#include <stddef.h>

#include "belay/status.h"

typedef enum belay_rule {
  BELAY_RULE_OUT_OF_BOUNDS,
  BELAY_RULE_USE_AFTER_FREE,
  BELAY_RULE_OVERLAP,
  BELAY_RULE_WORKSPACE,
  BELAY_RULE_STREAM_RACE,
  BELAY_RULE_HOST_RACE,
  BELAY_RULE_MISSING_SYNC,
  BELAY_RULE_UNINITIALIZED,
  BELAY_RULE_WRONG_MEMORY,
  BELAY_RULE_EXECUTOR_REUSE,
  BELAY_RULE_BETWEEN_PHASES,
  BELAY_RULE_DOUBLE_DESTROY,
  BELAY_RULE_WRONG_CONTEXT,
  BELAY_RULE_CAPTURE,
  BELAY_RULE_LEAK,
  BELAY_RULE_NAN,
  BELAY_RULE_COUNT,

  // These are switched like rules, but report nothing.
  BELAY_SWITCH_DELAY = BELAY_RULE_COUNT,
  BELAY_SWITCH_POISON,
  BELAY_SWITCH_TOKEN,
  BELAY_SWITCH_COUNT
} belay_rule;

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
belay_status belay_switches_read(bool *out_is_on, uint32_t *out_switches);

// Constant once the checker has started, and zero if it has not.
extern uint32_t belay_switches;

static inline bool belay_rule_is_on(belay_rule rule) { return belay_switches >> rule & 1; }

#endif  // BELAY_CHECK_RULES_H_
