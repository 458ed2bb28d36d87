// Makes and changes calls. Nothing here knows any operator: it all follows from the table's
// parameters, and from what a refusal says.
#ifndef BELAY_TESTS_FUZZ_OPERATORS_MUTATE_H_
#define BELAY_TESTS_FUZZ_OPERATORS_MUTATE_H_

#include "fuzz/operators/call.h"
#include "fuzz/operators/draw.h"

// A plain call, whose tensors are all alike.
void fuzz_sketch(fuzz_dice *dice, const belay_operator *op, fuzz_call *out_call);

// One change, to an argument or alike to all of them, which keeps many calls valid.
void fuzz_mutate(fuzz_dice *dice, fuzz_call *call);

// One change to item `index`. A gentle one keeps to values that a real program might pass.
void fuzz_mutate_item(fuzz_dice *dice, fuzz_call *call, int32_t index, bool gently);

// Makes item `index` present, and like another of its kind.
void fuzz_supply(fuzz_dice *dice, fuzz_call *call, int32_t index);

// These repeat the values or the members that are there.
void fuzz_set_count(fuzz_dice *dice, fuzz_item *item, int64_t count);
void fuzz_set_member_count(fuzz_dice *dice, fuzz_call *call, int32_t list, int64_t count);

// Changes an argument that the refusal names, as it asks if that can be told. This is what takes
// hostile values past the checks of the other arguments, and into the kernels.
void fuzz_repair(fuzz_dice *dice, fuzz_call *call, const char *message);

#endif  // BELAY_TESTS_FUZZ_OPERATORS_MUTATE_H_
