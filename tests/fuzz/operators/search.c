#include "fuzz/operators/search.h"

#include <ctype.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "base/arith.h"
#include "fuzz/operators/finding.h"
#include "fuzz/operators/mutate.h"

// Changes to a larger call would take most of the time.
enum { MOST_KEPT_ELEMENTS = 1 << 13 };

// ---- Features. Kernels report theirs from any thread.

static _Atomic(uint8_t *) features;
static atomic_bool has_news;

#define UNWATCHED __attribute__((no_sanitize("address", "undefined")))

static inline __attribute__((always_inline)) UNWATCHED void see(uint64_t feature) {
  uint8_t *bits = atomic_load_explicit(&features, memory_order_relaxed);
  const uint64_t index = feature * UINT64_C(0x9e3779b97f4a7c15) >> (64 - FUZZ_FEATURE_BITS);
  const uint8_t bit = (uint8_t)(1 << index % 8);
  if (!bits || __atomic_load_n(&bits[index / 8], __ATOMIC_RELAXED) & bit) return;
  __atomic_fetch_or(&bits[index / 8], bit, __ATOMIC_RELAXED);
  has_news = true;
}

// The compiler calls this at the start of each basic block.
UNWATCHED void see_block(void) __asm__("__sanitizer_cov_trace_pc");
UNWATCHED void see_block(void) {
  see((uintptr_t)__builtin_return_address(0) - (uintptr_t)see_block);
}

static uint64_t mix(uint64_t hash, int64_t value) { return hash * 1000003 + (uint64_t)value; }

// The words before any type, without the numbers.
static uint64_t wording_of(const char *message) {
  const char *type = strstr(message, " type ");
  uint64_t hash = 0;
  for (const char *at = message; *at && at != type && *at != '"'; ++at)
    if (isalpha((unsigned char)*at)) hash = mix(hash, *at);
  return hash;
}

static void see_arguments(const fuzz_call *call) {
  for (const fuzz_item *item = call->items; item < call->items + call->count; ++item) {
    const uint64_t place = mix(item->param + 1, item->is_null);
    see(mix(place, belay_min(item->count, 6)));
    if (item->is_null) continue;
    see(mix(mix(place, 7), item->dtype));
    if (item->kind == BELAY_PARAM_STRING) see(wording_of(item->string));
    // Which sizes and numbers are negative, 0, 1, small, or beyond 32 bits.
    for (int64_t i = 0; i < belay_min(item->count, 5) && !fuzz_holds_reals(item); ++i) {
      const int64_t value = item->integers[i];
      see(mix(mix(place, 8 + i), value > INT32_MAX / 2 ? 3 : belay_max(-1, belay_min(value, 2))));
    }
  }
}

// ---- The corpus

static void keep(fuzz_corpus *corpus, fuzz_dice *dice, const fuzz_call *call) {
  static char text[FUZZ_MAX_TEXT];
  const size_t length = fuzz_call_print(call, text);
  if (length >= FUZZ_ENTRY_BYTES) return;
  // The first are plain calls, which the others would crowd out.
  const int64_t first = FUZZ_CORPUS_SIZE / 8;
  const int64_t at = corpus->count < FUZZ_CORPUS_SIZE
                         ? corpus->count++
                         : first + fuzz_below(dice, FUZZ_CORPUS_SIZE - first);
  memcpy(corpus->entries[at], text, length + 1);
}

static void recall(const fuzz_corpus *corpus, fuzz_dice *dice, bool prefers_recent,
                   fuzz_call *out_call) {
  const int64_t span = prefers_recent ? belay_min(corpus->count, 3) : corpus->count;
  const char *text = corpus->entries[corpus->count - 1 - fuzz_below(dice, span)];
  if (fuzz_call_parse(text, out_call))
    fuzz_finding("the fuzzer cannot read its own call, %s", text);
}

void fuzz_search_try(fuzz_search *search, fuzz_dice *dice, const fuzz_call *call, bool is_known,
                     fuzz_result *out_result) {
  ++search->calls;
  features = search->features;
  has_news = false;
  fuzz_run(call, out_result);
  const bool is_refused = out_result->outcome == FUZZ_REFUSED;
  ++search->outcomes[out_result->outcome];
  search->lacks_library |= out_result->lacks_library;
  if (is_refused) has_news = false;
  see(wording_of(out_result->message));
  if (search->prints_messages && is_refused && has_news)
    (void)fprintf(stderr, "%s\n", out_result->message);
  const bool is_cheap =
      out_result->elements <= MOST_KEPT_ELEMENTS || out_result->outcome == FUZZ_PLANNED;
  if (!is_refused && is_cheap) see_arguments(call);
  if (has_news) search->last_news = search->calls;
  if (is_known || (has_news && is_cheap))
    keep(is_refused ? &search->refused : &search->accepted, dice, call);
  features = NULL;
}

void fuzz_search_step(fuzz_search *search, fuzz_dice *dice, const belay_operator *op,
                      fuzz_call *current) {
  // Until some call has run, all effort goes into getting further through the checks.
  const bool has_run = search->outcomes[FUZZ_RAN] > 0;
  int64_t repairs = 2 * (int64_t)op->param_count + 8;
  if (search->accepted.count > 0 && !fuzz_one_in(dice, has_run ? 60 : 2)) {
    recall(&search->accepted, dice, false, current);
    do fuzz_mutate(dice, current);
    while (fuzz_one_in(dice, 2));
    repairs = fuzz_one_in(dice, 8) ? repairs : 3;
  } else if (search->refused.count > 0 && fuzz_one_in(dice, 2)) {
    recall(&search->refused, dice, fuzz_one_in(dice, 2), current);
    if (fuzz_one_in(dice, 2)) fuzz_mutate(dice, current);
  } else {
    fuzz_sketch(dice, op, current);
  }
  for (fuzz_result result;; --repairs) {
    fuzz_search_try(search, dice, current, false, &result);
    // Nothing tells which handle could not be made.
    if (result.outcome != FUZZ_REFUSED || repairs == 0 || strstr(result.message, "aclCreate"))
      return;
    fuzz_repair(dice, current, result.message);
  }
}
