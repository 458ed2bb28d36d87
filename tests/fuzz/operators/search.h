// The search among one operator's calls. It keeps those that did something new, and changes them.
//
// New is a message with other words, another mix of ranks, types and nulls that is accepted, or,
// in a build with BELAY_FUZZ_COVERAGE, a basic block that this operator had not reached.
#ifndef BELAY_TESTS_FUZZ_OPERATORS_SEARCH_H_
#define BELAY_TESTS_FUZZ_OPERATORS_SEARCH_H_

#include "fuzz/operators/draw.h"
#include "fuzz/operators/run.h"

enum { FUZZ_CORPUS_SIZE = 192, FUZZ_ENTRY_BYTES = 1024, FUZZ_FEATURE_BITS = 18 };

// Calls as text. Once it is full, a new one takes the place of an old one.
typedef struct fuzz_corpus {
  int64_t count;
  char entries[FUZZ_CORPUS_SIZE][FUZZ_ENTRY_BYTES];
} fuzz_corpus;

// Starts as zeros, and holds no memory of its own, so it can outlive a process that crashes.
typedef struct fuzz_search {
  int64_t calls;
  int64_t last_news;  // the number of the call
  int64_t outcomes[FUZZ_OUTCOME_COUNT];
  int64_t findings;
  bool lacks_library;
  bool prints_messages;  // each wording once
  uint8_t features[1 << FUZZ_FEATURE_BITS >> 3];
  fuzz_corpus refused, accepted;
} fuzz_search;

// Makes `call`, counts it, and keeps it if it is new or `is_known`.
void fuzz_search_try(fuzz_search *search, fuzz_dice *dice, const fuzz_call *call, bool is_known,
                     fuzz_result *out_result);

// Makes one new call, and then repairs of it. Each is in `*current` while it runs.
void fuzz_search_step(fuzz_search *search, fuzz_dice *dice, const belay_operator *op,
                      fuzz_call *current);

#endif  // BELAY_TESTS_FUZZ_OPERATORS_SEARCH_H_
