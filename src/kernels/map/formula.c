#include "kernels/map/formula.h"

#include <string.h>

#include "belay/compose.h"

belay_lane belay_lane_of(aclDataType dtype) {
  switch (belay_dtype_compute(dtype)) {
    case ACL_FLOAT: return BELAY_LANE_F32;
    case ACL_DOUBLE: return BELAY_LANE_F64;
    case ACL_INT64: return BELAY_LANE_I64;
    default: return BELAY_LANE_C128;
  }
}

aclDataType belay_lane_dtype(belay_lane lane) {
  static const aclDataType dtypes[BELAY_LANE_COUNT] = {
      [BELAY_LANE_F32] = ACL_FLOAT, [BELAY_LANE_F64] = ACL_DOUBLE,
      [BELAY_LANE_I64] = ACL_INT64, [BELAY_LANE_C128] = ACL_COMPLEX128,
      [BELAY_LANE_I32] = ACL_INT32, [BELAY_LANE_BOOL] = ACL_BOOL};
  return dtypes[lane];
}

// The linker gathers a pointer to each formula between these two; see descriptors.inc.
extern const belay_formula *const first_formula[] __asm__("__start_belay_formulas");
extern const belay_formula *const end_of_formulas[] __asm__("__stop_belay_formulas");

const belay_formula *belay_formula_find(const char *name) {
  for (const belay_formula *const *formula = first_formula; name && formula != end_of_formulas;
       ++formula)
    if (strcmp((*formula)->name, name) == 0) return *formula;
  return belay_fail(NULL, "name is \"%s\", but there is no such formula", name ? name : "(null)");
}
