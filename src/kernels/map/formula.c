#include "kernels/map/formula.h"

#include <string.h>

#include "belay/compose.h"

// The linker gathers a pointer to each formula between these two; see descriptors.inc.
extern const belay_formula *const first_formula[] __asm__("__start_belay_formulas");
extern const belay_formula *const end_of_formulas[] __asm__("__stop_belay_formulas");

const belay_formula *belay_formula_find(const char *name) {
  for (const belay_formula *const *formula = first_formula; name && formula != end_of_formulas;
       ++formula)
    if (strcmp((*formula)->name, name) == 0) return *formula;
  return belay_fail(NULL, "name is \"%s\", but there is no such formula", name ? name : "(null)");
}
