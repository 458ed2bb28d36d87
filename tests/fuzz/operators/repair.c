// Reads a refusal as a programmer would, and does what it says.
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/arith.h"
#include "fuzz/operators/mutate.h"

static bool starts_word(const char *at) { return !isalnum((unsigned char)at[-1]); }

// The item whose name, such as "self" or "tensors[2]", `text` starts with; or -1.
static int32_t item_named(const fuzz_call *call, const char *text) {
  for (int32_t i = 0; i < call->count; ++i) {
    if (!fuzz_read_word(&text, call->op->params[call->items[i].param].name)) continue;
    int64_t member = 0;
    const bool names_member = fuzz_read_word(&text, "[") && fuzz_read_integer(&text, &member) &&
                              member < fuzz_member_count(call, i);
    return names_member ? i + 1 + (int32_t)member : i;
  }
  return -1;
}

// Mostly the first that is named.
static int32_t choose_item(fuzz_dice *dice, const fuzz_call *call, const char *sentence) {
  int32_t chosen = -1;
  for (const char *at = sentence; *at && (chosen < 0 || !fuzz_one_in(dice, 6)); ++at) {
    const int32_t named = starts_word(at) ? item_named(call, at) : -1;
    if (named >= 0 && (chosen < 0 || fuzz_one_in(dice, 2))) chosen = named;
  }
  return chosen;
}

// What follows `phrase`, or null.
static const char *after(const char *text, const char *phrase) {
  const char *found = strstr(text, phrase);
  return found ? found + strlen(phrase) : NULL;
}

// Any one of the numbers in `text`.
static bool choose_number(fuzz_dice *dice, const char *text, int64_t *out_number) {
  int64_t seen = 0;
  while (*text) {
    int64_t number = 0;
    if (!starts_word(text) || *text == ' ' || !fuzz_read_integer(&text, &number))
      ++text;
    else if (fuzz_one_in(dice, ++seen))
      *out_number = number;
  }
  return seen > 0;
}

static bool choose_dtype(fuzz_dice *dice, const char *text, aclDataType *out_dtype) {
  int64_t seen = 0;
  for (; *text; ++text) {
    aclDataType dtype = ACL_FLOAT;
    const char *word = text;
    if (starts_word(word) && strchr("bcfiu", *word) && fuzz_read_dtype(&word, &dtype) &&
        fuzz_one_in(dice, ++seen))
      *out_dtype = dtype;
  }
  return seen > 0;
}

// Any word of `text`, or two of them joined.
static void choose_words(fuzz_dice *dice, const char *text, fuzz_item *item) {
  item->string[0] = '\0';
  for (int words = fuzz_one_in(dice, 6) ? 2 : 1; words > 0; --words) {
    const char *word = text + fuzz_below(dice, (int64_t)strlen(text));
    while (!starts_word(word)) --word;
    int length = 0;
    while (isalpha((unsigned char)word[length])) ++length;
    const size_t used = strlen(item->string);
    (void)snprintf(item->string + used, sizeof item->string - used, "%s%.*s", used ? "_" : "",
                   length, word);
  }
}

static bool repair_tensor(fuzz_dice *dice, fuzz_item *item, const char *demand) {
  const char *shape = strchr(demand, '[');
  fuzz_item wanted = *item;
  if (shape && (strstr(demand, "must have shape") || fuzz_one_in(dice, 2)) &&
      fuzz_read_values(&shape, &wanted)) {
    *item = wanted;
    return true;
  }
  if (strstr(demand, " type ")) return choose_dtype(dice, demand, &item->dtype);
  if (strstr(demand, "dense") || strstr(demand, "contiguous") || strstr(demand, "stride"))
    item->layout = FUZZ_DENSE;
  int64_t number = 0;
  if (!choose_number(dice, demand, &number)) return false;
  if (strstr(demand, "rank")) {
    fuzz_set_count(dice, item, number);
    return true;
  }
  if (strstr(demand, " element") || item->count == 0) fuzz_set_count(dice, item, 1);
  item->integers[strstr(demand, "last") ? item->count - 1 : fuzz_below(dice, item->count)] = number;
  return true;
}

static bool repair_numbers(fuzz_dice *dice, fuzz_item *item, const char *demand) {
  int64_t number = 0;
  if (!choose_number(dice, demand, &number)) return false;
  const bool is_array = item->kind >= BELAY_PARAM_INT_ARRAY && item->kind <= BELAY_PARAM_BOOL_ARRAY;
  if (is_array && (strstr(demand, "length") || strstr(demand, "must have") || item->count == 0)) {
    fuzz_set_count(dice, item, number);
    return true;
  }
  const int64_t at = fuzz_below(dice, item->count);
  if (fuzz_holds_reals(item))
    item->reals[at] = (double)number;
  else
    item->integers[at] = number;
  return true;
}

static bool repair_item(fuzz_dice *dice, fuzz_call *call, int32_t index, const char *demand) {
  fuzz_item *item = &call->items[index];
  int64_t count = 0;
  if (item->is_null) return false;
  if (item->kind == BELAY_PARAM_TENSOR) return repair_tensor(dice, item, demand);
  if (item->kind == BELAY_PARAM_STRING) {
    choose_words(dice, demand, item);
    return true;
  }
  if (!fuzz_is_list(item)) return repair_numbers(dice, item, demand);
  if (!choose_number(dice, demand, &count)) return false;
  fuzz_set_member_count(dice, call, index, count);
  return true;
}

void fuzz_repair(fuzz_dice *dice, fuzz_call *call, const char *message) {
  const char *sentence = after(message, ": ");
  const char *demand = after(sentence, ", ");
  if (strstr(sentence, ", but ")) demand = after(sentence, ", but ");
  if (strstr(sentence, ", which ")) demand = after(sentence, ", which ");
  if (!demand) demand = sentence;
  // Where the message gives the very shape, the argument that it starts with is the one to change.
  int32_t index = strstr(demand, "must have shape") ? item_named(call, sentence) : -1;
  if (index < 0) index = choose_item(dice, call, sentence);
  if (index < 0) index = (int32_t)fuzz_below(dice, call->count);
  if (call->op->params[call->items[index].param].flags & BELAY_PARAM_REFUSED) return;
  if (fuzz_one_in(dice, 12) || !repair_item(dice, call, index, demand))
    fuzz_mutate_item(dice, call, index, true);
}
