// The chip that belay stands in for: its facts, and the one call by which a rule applies its
// limits.
//
// BELAY_SOC chooses the chip and BELAY_CHIP_LIMITS=off lifts its limits. Nothing else tests which
// chip it is: code reads a fact, or names the chips that refuse something. Thread-safe.
#ifndef BELAY_BASE_CHIP_H_
#define BELAY_BASE_CHIP_H_

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "belay/status.h"

typedef enum belay_chip {
  BELAY_CHIP_910A,
  BELAY_CHIP_310P,
  BELAY_CHIP_A2,
  BELAY_CHIP_A3,
  // So little is known of these that BELAY_SOC=all leaves them out.
  BELAY_CHIP_310B,
  BELAY_CHIP_950,
  BELAY_CHIP_COUNT
} belay_chip;

// A set of chips, one bit each.
typedef uint32_t belay_chips;

enum {
  BELAY_ON_910A = 1 << BELAY_CHIP_910A,
  BELAY_ON_310P = 1 << BELAY_CHIP_310P,
  BELAY_ON_A2 = 1 << BELAY_CHIP_A2,
  BELAY_ON_A3 = 1 << BELAY_CHIP_A3,
  BELAY_ON_310B = 1 << BELAY_CHIP_310B,
  BELAY_ON_950 = 1 << BELAY_CHIP_950,
  BELAY_ON_A2_A3 = BELAY_ON_A2 | BELAY_ON_A3,
  BELAY_ON_910A_310P = BELAY_ON_910A | BELAY_ON_310P,
  BELAY_ON_ALL = (1 << BELAY_CHIP_COUNT) - 1,
};

// Facts.

typedef enum belay_chip_fact {
  BELAY_FACT_CUBE_CORES,
  BELAY_FACT_VECTOR_CORES,
  BELAY_FACT_UB_BYTES,  // the buffers of one core
  BELAY_FACT_L1_BYTES,
  BELAY_FACT_L0A_BYTES,
  BELAY_FACT_L0B_BYTES,
  BELAY_FACT_L0C_BYTES,
  BELAY_FACT_MEMORY_BYTES,
  BELAY_FACT_STREAMS,          // on one device, with the default ones
  BELAY_FACT_CONTEXT_STREAMS,  // how many of those a context holds
  BELAY_FACT_SYNC_EVENTS,      // on one device
  // These are 0 or 1.
  BELAY_FACT_INF_NAN,  // overflow gives infinity; otherwise it saturates
  BELAY_FACT_BFLOAT16,
  BELAY_FACT_FLOAT32_CUBE,  // the matrix unit takes float32
  BELAY_FACT_CAPTURE,
  BELAY_FACT_STREAM_ABORT,
  BELAY_FACT_JIT_COMPILE,       // is on by default
  BELAY_FACT_INTERNAL_FORMATS,  // clients use tiled formats by default
  BELAY_FACT_COUNT
} belay_chip_fact;

typedef enum belay_strength {
  BELAY_ASSUMED,  // there is no source, so the value limits nothing
  BELAY_WEAK,     // an inference, a client's guess, or pages that disagree
  BELAY_STRONG,   // a report from hardware, or a page of the manual that leaves no doubt
} belay_strength;

typedef struct belay_fact {
  const char *name;
  int64_t values[BELAY_CHIP_COUNT];
  belay_chips strong, weak;  // the others' values are assumed
  const char *source;
} belay_fact;

extern const belay_fact belay_chip_facts[BELAY_FACT_COUNT];

// "A2".
const char *belay_chip_name(belay_chip chip);

// The chips that a value of BELAY_SOC stands for. `name` is for the message.
BELAY_API belay_status belay_private_chips_find(const char *name, const char *text,
                                                belay_chips *out_chips);

// The current chip.

// Reads the settings again, and fails if one is wrong. The first use of anything below reads them
// too, and takes the default for a wrong one.
belay_status belay_chip_configure(void);

// Stands for all of the settings, for a plan's key. It is never 0, and fits 16 bits.
static inline uint32_t belay_chip_key(void) {
  extern atomic_uint_least32_t belay_chip_settings;
  if (__builtin_expect(atomic_load_explicit(&belay_chip_settings, memory_order_relaxed) == 0, 0))
    (void)belay_chip_configure();
  return atomic_load_explicit(&belay_chip_settings, memory_order_relaxed);
}

belay_chip belay_chip_current(void);

// "Ascend910B3".
const char *belay_chip_soc_name(void);

// The current chip's value. It holds with limits off too.
int64_t belay_chip_value(belay_chip_fact fact);

// Limits.

// Evidence that some chips refuse a call.
typedef struct belay_chip_rule {
  belay_chips strong;     // these refuse it, and so does belay
  belay_chips weak;       // these may refuse it, which is a finding under the checker
  belay_chips accepting;  // these are known to take it
  int32_t code;           // that the hardware gives; 0 for BELAY_INVALID_ARGUMENT
  const char *source;     // "the manual", "op-plugin's docs", "report owner/repository#1"
  const char *call;       // the entry point, for a finding outside phase one
  bool is_silent;         // the weak chips give a wrong result rather than an error
} belay_chip_rule;

// Says that the current call breaks `rule`. The text is a clause that names the argument, its value
// and what is taken; the chip, the source and the chips that take the call are added to it.
//
// Fails if the current chip is among `rule.strong`. Otherwise the call goes on, after a finding for
// the listener if the chip is among `rule.weak`, or under BELAY_SOC=all if any other chip is in
// either set. Does nothing with limits off. Hold no lock that the checker may need.
//
//   if (head > 512)
//     BELAY_TRY(belay_chip_refuse(
//         (belay_chip_rule){.strong = BELAY_ON_A2_A3, .code = 561002, .source = "the manual"},
//         "query has head size %" PRId64 ", but must have at most 512", head));
belay_status belay_chip_refuse(belay_chip_rule rule, const char *format, ...) BELAY_PRINTF(2, 3);

// The rule that a call breaks if it needs `amount` of `fact`, or 1 of a feature. Its `strong` and
// `weak` are empty if every chip has that much.
belay_chip_rule belay_chip_rule_needing(belay_chip_fact fact, int64_t amount, int32_t code);

// The chips about which belay_chip_refuse would say anything now: none with limits off. For
// skipping a costly test.
belay_chips belay_chips_judged(void);

typedef struct belay_chip_finding {
  const char *call;      // null in phase one
  belay_chips chips;     // that it is about
  const char *sentence;  // whole, with the chips and the source; borrowed
} belay_chip_finding;

// Sets the one listener, which is called on the thread and inside the call that broke a rule.
void belay_chip_listen(void (*listener)(const belay_chip_finding *finding));

// How many findings the calling thread has given the listener. A plan whose making raised one must
// not be cached, so that each call site gets its own.
uint64_t belay_chip_finding_count(void);

#endif  // BELAY_BASE_CHIP_H_
