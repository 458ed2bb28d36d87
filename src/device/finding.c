#include "device/finding.h"

#include <stdarg.h>

#include "device/observer.h"

static const belay_judge *judge(void) {
  belay_observers_start();
  return belay_observed_conduct.judge;
}

bool belay_finding_is_wanted(belay_rule rule) { return judge() && judge()->wants(rule); }

belay_site belay_origin(const char *call) {
  return judge() ? judge()->origin(call) : (belay_site){0};
}

void belay_origin_text(belay_site origin, char *out_text, size_t capacity_bytes) {
  if (capacity_bytes > 0) *out_text = '\0';
  if (judge()) judge()->describe(origin, out_text, capacity_bytes);
}

void belay_finding_raise(const belay_concern *concern, const char *format, ...) {
  if (!belay_finding_is_wanted(concern->rule)) return;
  va_list arguments;
  va_start(arguments, format);
  judge()->hear(concern, format, arguments);
  va_end(arguments);
}
