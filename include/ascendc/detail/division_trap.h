// What -fsanitize=integer-divide-by-zero calls before a division that belay's kernel compiler has
// not rewritten. The host's processor could not go on, so in a kernel this is a fault.
//
// The builds that pass that option also put this header in front of each source.
#ifndef ASCENDC_DETAIL_DIVISION_TRAP_H_
#define ASCENDC_DETAIL_DIVISION_TRAP_H_

#include "../../belay/aicore.h"

// Under its own name it would be the compiler's built-in function, which cannot be hidden.
__attribute__((weak, visibility("hidden"))) void BelayTrapDivision(void *, void *, void *) __asm__(
    "__ubsan_handle_divrem_overflow");

void BelayTrapDivision(void *description, void *, void *divisor) {
  struct Place {
    const char *file;
    int32_t line;
  };
  const Place *place = static_cast<const Place *>(description);
  belay_core_trap_division(place->file, place->line, divisor != nullptr);
}

#endif  // ASCENDC_DETAIL_DIVISION_TRAP_H_
