#include "check/rules.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/settings.h"

#define USUAL_SWITCHES (((1U << BELAY_SWITCH_COUNT) - 1) & ~(1U << BELAY_RULE_NAN))

uint32_t belay_switches;

const belay_rule_info belay_rules[BELAY_SWITCH_COUNT] = {
    [BELAY_RULE_OUT_OF_BOUNDS] = {"out-of-bounds", "A view or a copy reaches past its allocation."},
    [BELAY_RULE_USE_AFTER_FREE] =
        {"use-after-free",
         "Something is used after its end, or memory is freed while queued work uses it."},
    [BELAY_RULE_OVERLAP] =
        {"overlap",
         "An output overlaps itself, or another operand other than element for element."},
    [BELAY_RULE_WORKSPACE] =
        {"workspace",
         "A workspace is null, too small, on top of an operand, or in use on another stream."},
    [BELAY_RULE_STREAM_RACE] =
        {"stream-race", "Two streams touch the same bytes, one writing, and nothing orders them."},
    [BELAY_RULE_HOST_RACE] = {"host-race",
                              "A pinned buffer changes before its queued upload has run."},
    [BELAY_RULE_MISSING_SYNC] = {"missing-sync",
                                 "A blocking copy touches memory that queued work has yet to use."},
    [BELAY_RULE_UNINITIALIZED] = {"uninitialized",
                                  "An operator reads device memory that nothing wrote."},
    [BELAY_RULE_WRONG_MEMORY] = {"wrong-memory",
                                 "Host memory is given as device memory, or the reverse."},
    [BELAY_RULE_EXECUTOR_REUSE] = {"executor-reuse", "An executor is used after its end."},
    [BELAY_RULE_BETWEEN_PHASES] = {"between-phases",
                                   "A tensor's raw address is read or set between the two phases."},
    [BELAY_RULE_DOUBLE_DESTROY] = {"double-destroy", "A handle is destroyed twice."},
    [BELAY_RULE_WRONG_CONTEXT] = {"wrong-context",
                                  "A thread has no device, or uses something of another device."},
    [BELAY_RULE_CAPTURE] = {"capture", "A wait or a blocking copy happens during graph capture."},
    [BELAY_RULE_LEAK] = {"leak", "A handle or memory is left at exit."},
    [BELAY_RULE_NAN] = {"nan", "An operator makes NaN or infinity from finite inputs."},
    [BELAY_SWITCH_DELAY] = {"delay", "Work runs as late as the API allows."},
    [BELAY_SWITCH_POISON] = {"poison", "Memory that has no value yet holds a pattern."},
    [BELAY_SWITCH_TOKEN] = {"token", "Every operator asks for some workspace."},
};

int belay_rule_find(const char *text, size_t length, int count) {
  for (int rule = 0; rule < count; ++rule)
    if (belay_is_word(text, length, belay_rules[rule].name)) return rule;
  return -1;
}

const char *belay_rule_names(int count) {
  static _Thread_local char names[320];
  size_t used = 0;
  for (int rule = 0; rule < count && used < sizeof names; ++rule)
    used += (size_t)snprintf(names + used, sizeof names - used, "%s%s", rule ? ", " : "",
                             belay_rules[rule].name);
  return names;
}

static bool apply(const char *word, size_t length, bool *is_on, uint32_t *switches) {
  for (size_t i = 0; belay_flag_words[i]; ++i) {
    if (!belay_is_word(word, length, belay_flag_words[i])) continue;
    *is_on = i % 2 == 1;
    return true;
  }
  *is_on = true;
  const size_t prefix = length > 3 && strncasecmp(word, "no-", 3) == 0 ? 3 : 0;
  const int rule = belay_rule_find(word + prefix, length - prefix, BELAY_SWITCH_COUNT);
  if (rule >= 0)
    *switches = prefix ? *switches & ~(1U << rule) : *switches | 1U << rule;
  else if (belay_is_word(word, length, "none"))
    *switches &= ~((1U << BELAY_RULE_COUNT) - 1);
  else
    return false;
  return true;
}

belay_status belay_switches_read(bool *out_is_on, uint32_t *out_switches) {
  static const char separators[] = ", \t\r\n";
  *out_is_on = false;
  *out_switches = USUAL_SWITCHES;
  const char *text = getenv("BELAY_CHECK");
  while (text && *(text += strspn(text, separators))) {
    const size_t length = strcspn(text, separators);
    if (!apply(text, length, out_is_on, out_switches))
      return belay_fail(
          BELAY_RT_INVALID_ARGUMENT,
          "BELAY_CHECK has \"%.*s\", but each of its words must be 0, 1, none, or one "
          "of these with or without no- in front: %s",
          (int)(length < 100 ? length : 100), text, belay_rule_names(BELAY_SWITCH_COUNT));
    text += length;
  }
  return BELAY_OK;
}
