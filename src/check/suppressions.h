// Findings that the user has asked not to see: the files in BELAY_CHECK_SUPPRESSIONS.
#ifndef BELAY_CHECK_SUPPRESSIONS_H_
#define BELAY_CHECK_SUPPRESSIONS_H_

#include "check/rules.h"

typedef struct belay_suppression belay_suppression;

// Reads the files. On failure there is nothing to destroy. Thread-safe.
belay_status belay_suppressions_read(belay_suppression **out_list);
// Puts the lines of one more file in front of `*list`.
belay_status belay_suppressions_add(const char *path, belay_suppression **list);

void belay_suppressions_destroy(belay_suppression *list);

// Whether a line for `rule` has only patterns that each match one of `names`.
bool belay_suppressions_match(const belay_suppression *list, belay_rule rule,
                              const char *const *names, size_t name_count);

#endif  // BELAY_CHECK_SUPPRESSIONS_H_
