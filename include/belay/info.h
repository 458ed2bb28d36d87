// What this copy of belay is, for reports and benchmarks. Thread-safe; the strings are constants.
#ifndef BELAY_INFO_H_
#define BELAY_INFO_H_

#include <stdint.h>

#include "api.h"

BELAY_BEGIN_C

// Such as "0.1.0".
BELAY_API const char *belay_version(void);

// The instruction set of the CPU kernels in use, as BELAY_ISA spells it.
BELAY_API const char *belay_isa_in_use(void);

// What plays the device `device_id`: "cpu", or "cuda, " and the name of a GPU. Null, with the
// thread's message set, if there is no such device.
BELAY_API const char *belay_device_in_use(int32_t device_id);

BELAY_END_C

#endif  // BELAY_INFO_H_
