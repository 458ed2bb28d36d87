#include "check/rules.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/settings.h"

#define BIT(rule) (UINT64_C(1) << (rule))
#define USUAL_SWITCHES \
  ((BIT(BELAY_SWITCH_COUNT) - 1) & ~BIT(BELAY_RULE_NAN) & ~BIT(BELAY_SWITCH_CLIENTS))
#define INFO(constant, name, summary) {name, summary},

_Static_assert(BELAY_SWITCH_COUNT < 64, "each switch has a bit");

uint64_t belay_switches;

const belay_rule_info belay_rules[BELAY_SWITCH_COUNT] = {
    BELAY_RULES(INFO)  //
        [BELAY_SWITCH_DELAY] = {"delay", "Work runs as late as the API allows."},
    [BELAY_SWITCH_POISON] = {"poison", "Memory that has no value yet holds a pattern."},
    [BELAY_SWITCH_GUARD] = {"guard", "Pages that the host must not touch are protected."},
    [BELAY_SWITCH_LEAST_WORKSPACE] = {"token", "Every operator asks for some workspace."},
    [BELAY_SWITCH_CLIENTS] = {"clients", "Known clients' own findings are reported too."},
};

int belay_rule_find(const char *text, size_t length, int count) {
  for (int rule = 0; rule < count; ++rule)
    if (belay_is_word(text, length, belay_rules[rule].name)) return rule;
  return -1;
}

const char *belay_rule_names(int count) {
  static _Thread_local char names[768];
  size_t used = 0;
  for (int rule = 0; rule < count && used < sizeof names; ++rule)
    used += (size_t)snprintf(names + used, sizeof names - used, "%s%s", rule ? ", " : "",
                             belay_rules[rule].name);
  return names;
}

static bool apply(const char *word, size_t length, bool *is_on, uint64_t *switches) {
  for (size_t i = 0; belay_flag_words[i]; ++i) {
    if (!belay_is_word(word, length, belay_flag_words[i])) continue;
    *is_on = i % 2 == 1;
    return true;
  }
  *is_on = true;
  const size_t prefix = length > 3 && strncasecmp(word, "no-", 3) == 0 ? 3 : 0;
  const int rule = belay_rule_find(word + prefix, length - prefix, BELAY_SWITCH_COUNT);
  if (rule >= 0)
    *switches = prefix ? *switches & ~BIT(rule) : *switches | BIT(rule);
  else if (belay_is_word(word, length, "none"))
    *switches &= ~(BIT(BELAY_RULE_COUNT) - 1);
  else
    return false;
  return true;
}

belay_status belay_switches_read(bool *out_is_on, uint64_t *out_switches) {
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
