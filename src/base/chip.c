#include "base/chip.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "base/settings.h"

// The values of BELAY_SOC. The first is the default.
static const struct {
  const char *word;
  belay_chip chip;
  const char *soc_name;  // if that is not the word
} socs[] = {
    {"Ascend910B3", BELAY_CHIP_A2, NULL},
    {"Ascend910B1", BELAY_CHIP_A2, NULL},
    {"Ascend910B2", BELAY_CHIP_A2, NULL},
    {"Ascend910B2C", BELAY_CHIP_A2, NULL},
    {"Ascend910B4", BELAY_CHIP_A2, NULL},
    {"Ascend910B4-1", BELAY_CHIP_A2, NULL},
    {"Ascend910_9361", BELAY_CHIP_A3, NULL},
    {"Ascend910_9362", BELAY_CHIP_A3, NULL},
    {"Ascend910_9363", BELAY_CHIP_A3, NULL},
    {"Ascend910_9372", BELAY_CHIP_A3, NULL},
    {"Ascend910_9381", BELAY_CHIP_A3, NULL},
    {"Ascend910_9382", BELAY_CHIP_A3, NULL},
    {"Ascend910_9391", BELAY_CHIP_A3, NULL},
    {"Ascend910_9392", BELAY_CHIP_A3, NULL},
    {"Ascend910A", BELAY_CHIP_910A, NULL},
    {"Ascend910B", BELAY_CHIP_910A, NULL},  // with no digit after it, this is no A2
    {"Ascend910ProA", BELAY_CHIP_910A, NULL},
    {"Ascend910ProB", BELAY_CHIP_910A, NULL},
    {"Ascend910PremiumA", BELAY_CHIP_910A, NULL},
    {"Ascend310P1", BELAY_CHIP_310P, NULL},
    {"Ascend310P2", BELAY_CHIP_310P, NULL},
    {"Ascend310P3", BELAY_CHIP_310P, NULL},
    {"Ascend310P4", BELAY_CHIP_310P, NULL},
    {"Ascend310P5", BELAY_CHIP_310P, NULL},
    {"Ascend310P7", BELAY_CHIP_310P, NULL},
    {"Ascend310B1", BELAY_CHIP_310B, NULL},
    {"Ascend310B2", BELAY_CHIP_310B, NULL},
    {"Ascend310B3", BELAY_CHIP_310B, NULL},
    {"Ascend310B4", BELAY_CHIP_310B, NULL},
    {"Ascend950", BELAY_CHIP_950, NULL},
    {"910A", BELAY_CHIP_910A, "Ascend910A"},
    {"310P", BELAY_CHIP_310P, "Ascend310P3"},
    {"A2", BELAY_CHIP_A2, "Ascend910B3"},
    {"A3", BELAY_CHIP_A3, "Ascend910_9391"},
    {"310B", BELAY_CHIP_310B, "Ascend310B4"},
    {"950", BELAY_CHIP_950, "Ascend950"},
    {"all", BELAY_CHIP_A2, "Ascend910B3"},
};

enum {
  SOC_COUNT = BELAY_COUNT_OF(socs),
  SOC_ALL = SOC_COUNT - 1,
  SURVEYED_CHIPS = BELAY_ON_910A_310P | BELAY_ON_A2_A3,

  // The parts of belay_chip_settings.
  SOC_MASK = 0xff,
  IS_READ = 1 << 8,
  HAS_LIMITS = 1 << 9,

  NAMES_CAPACITY = sizeof "910A, 310P, A2, A3, 310B and 950",
};

atomic_uint_least32_t belay_chip_settings;

static void (*_Atomic current_listener)(const belay_chip_finding *finding);
static _Thread_local uint64_t finding_count;

const char *belay_chip_name(belay_chip chip) {
  static const char *const names[BELAY_CHIP_COUNT] = {"910A", "310P", "A2", "A3", "310B", "950"};
  return names[chip];
}

static belay_status find_soc(const char *name, const char *text, int *out_index) {
  const char *words[SOC_COUNT + 1] = {0};
  for (int i = 0; i < SOC_COUNT; ++i) words[i] = socs[i].word;
  return belay_choice_find(name, text, words, out_index);
}

belay_status belay_private_chips_find(const char *name, const char *text, belay_chips *out_chips) {
  int index = 0;
  BELAY_TRY(find_soc(name, text, &index));
  *out_chips = index == SOC_ALL ? SURVEYED_CHIPS : 1U << socs[index].chip;
  return BELAY_OK;
}

belay_status belay_chip_configure(void) {
  static const char name[] = "BELAY_SOC";
  bool has_limits = true;
  const belay_status limits_status = belay_setting_flag("BELAY_CHIP_LIMITS", true, &has_limits);
  int index = 0;
  const belay_status status =
      belay_setting_is_set(name) ? find_soc(name, getenv(name), &index) : BELAY_OK;
  belay_chip_settings = (uint32_t)index | IS_READ | (has_limits ? HAS_LIMITS : 0);
  return status != BELAY_OK ? status : limits_status;
}

belay_chip belay_chip_current(void) { return socs[belay_chip_key() & SOC_MASK].chip; }

const char *belay_chip_soc_name(void) {
  const uint32_t index = belay_chip_key() & SOC_MASK;
  return socs[index].soc_name ? socs[index].soc_name : socs[index].word;
}

int64_t belay_chip_value(belay_chip_fact fact) {
  return belay_chip_facts[fact].values[belay_chip_current()];
}

belay_chip_rule belay_chip_rule_needing(belay_chip_fact fact, int64_t amount, int32_t code) {
  const belay_fact *row = &belay_chip_facts[fact];
  belay_chips lacking = 0;
  for (int chip = 0; chip < BELAY_CHIP_COUNT; ++chip)
    if (row->values[chip] < amount) lacking |= 1U << chip;
  return (belay_chip_rule){.strong = row->strong & lacking,
                           .weak = row->weak & lacking,
                           .accepting = (row->strong | row->weak) & ~lacking,
                           .code = code,
                           .source = row->source};
}

belay_chips belay_chips_judged(void) {
  const uint32_t settings = belay_chip_key();
  if (!(settings & HAS_LIMITS)) return 0;
  if ((settings & SOC_MASK) == SOC_ALL && current_listener) return SURVEYED_CHIPS;
  return 1U << socs[settings & SOC_MASK].chip;
}

// "910A, 310P and A2".
static const char *list_names(belay_chips chips, char out_names[NAMES_CAPACITY]) {
  size_t used = 0;
  *out_names = '\0';
  for (int chip = 0; chip < BELAY_CHIP_COUNT; ++chip) {
    if (!(chips >> chip & 1)) continue;
    const char *joint = chips >> chip == 1 ? " and " : ", ";
    used += (size_t)snprintf(out_names + used, NAMES_CAPACITY - used, "%s%s", used ? joint : "",
                             belay_chip_name((belay_chip)chip));
  }
  return out_names;
}

static void write_sentence(const belay_chip_rule *rule, const char *clause, belay_chips chips,
                           const char *verb, char out_sentence[BELAY_MESSAGE_CAPACITY]) {
  const belay_chips accepting = rule->accepting & ~(rule->strong | rule->weak) & SURVEYED_CHIPS;
  char names[NAMES_CAPACITY];
  char others[NAMES_CAPACITY];
  (void)snprintf(
      out_sentence, BELAY_MESSAGE_CAPACITY, "%.600s. The %s %s this, according to %.200s. %s%s %s",
      clause, list_names(chips, names), verb, rule->source, accepting ? "The " : "No chip",
      list_names(accepting, others), accepting ? "would take it" : "is known to take it");
}

static void report(const belay_chip_rule *rule, const char *clause, belay_chips chips,
                   const char *verb) {
  void (*const listener)(const belay_chip_finding *) = current_listener;
  if (!chips || !listener) return;
  char sentence[BELAY_MESSAGE_CAPACITY];
  write_sentence(rule, clause, chips, verb, sentence);
  ++finding_count;
  listener(&(belay_chip_finding){.call = rule->call, .chips = chips, .sentence = sentence});
}

belay_status belay_chip_refuse(belay_chip_rule rule, const char *format, ...) {
  const belay_chips judged = belay_chips_judged();
  if (!(judged & (rule.strong | (current_listener ? rule.weak : 0)))) return BELAY_OK;
  char clause[BELAY_MESSAGE_CAPACITY];
  va_list arguments;
  va_start(arguments, format);
  if (vsnprintf(clause, sizeof clause, format, arguments) < 0) clause[0] = '\0';
  va_end(arguments);

  const belay_chips current = 1U << belay_chip_current();
  if (rule.strong & current) {
    char sentence[BELAY_MESSAGE_CAPACITY];
    write_sentence(&rule, clause, current, "refuses", sentence);
    return belay_fail(rule.code ? (belay_status)rule.code : BELAY_INVALID_ARGUMENT,
                      "%s. BELAY_CHIP_LIMITS=off lifts the chip's limits", sentence);
  }
  report(&rule, clause, rule.strong & judged, "would refuse");
  report(&rule, clause, rule.weak & ~rule.strong & judged,
         rule.is_silent ? "may silently miscompute" : "may refuse");
  return BELAY_OK;
}

void belay_chip_listen(void (*listener)(const belay_chip_finding *finding)) {
  current_listener = listener;
}

uint64_t belay_chip_finding_count(void) { return finding_count; }
