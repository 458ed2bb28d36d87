// Writes the text of formulas into a kernel's source.
#include <stdio.h>
#include <string.h>

#include "belay/compose.h"
#include "device/cuda/builder.h"
#include "device/cuda/kernels/map.h"

const char *belay_cuda_lane_name(belay_lane lane) {
  return lane == BELAY_LANE_F32 ? "f32" : lane == BELAY_LANE_F64 ? "f64" : "i64";
}

void belay_cuda_formula(belay_cuda_builder *b, const belay_formula *formula, belay_lane lane) {
  static const char lanes[] = "#include \"device/cuda/kernels/lanes.cuh\"\n";
  const char *body = formula ? formula->bodies[lane] : NULL;
  if (!body || lane == BELAY_LANE_C128) belay_cuda_decline(b);
  if (!body || !belay_cuda_check(b, BELAY_OK)) return;
  char heading[128];
  (void)snprintf(heading, sizeof heading, "namespace %s { __forceinline__ T formula_%s(",
                 belay_cuda_lane_name(lane), formula->name);
  if (belay_cuda_has_written(b, heading)) return;
  if (!belay_cuda_has_written(b, lanes)) belay_cuda_write(b, "%s", lanes);
  for (const char *use = body; (use = strstr(use, "F(")) != NULL;) {
    use += strlen("F(");
    char name[64];
    (void)snprintf(name, sizeof name, "%.*s", (int)strcspn(use, ")"), use);
    belay_cuda_formula(b, belay_formula_find(name), lane);
  }
  belay_cuda_write(b, "%s%s { %s } }\n", heading, formula->parameters + 1, body);
}
