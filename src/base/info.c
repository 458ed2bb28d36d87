#include "belay/info.h"

#include "base/isa.h"

const char *belay_version(void) { return BELAY_VERSION; }

const char *belay_isa_in_use(void) { return belay_isa_name(belay_isa_current()); }
