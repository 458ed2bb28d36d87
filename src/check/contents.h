// Which bytes of device memory nothing has written, and the poison that they hold.
#ifndef BELAY_CHECK_CONTENTS_H_
#define BELAY_CHECK_CONTENTS_H_

#include "check/work.h"

// NaN in every float type, and -1 in every integer type.
#define BELAY_POISON_BYTE 0xff

// `range` is new memory, and holds poison by the time that any command touches it.
void belay_contents_poison(belay_range range, bool is_on_device);

// Nothing has written `range`.
void belay_contents_reset(belay_range range);

// Nothing is to be said about `range`, and it gets no more poison.
void belay_contents_forget(belay_range range);

// Whether `access` computes with bytes that nothing wrote. Gives some of them.
bool belay_contents_find_unwritten(const belay_access *access, belay_range *out_range);

// `access` is about to be queued.
void belay_contents_touch(const belay_access *access);

#endif  // BELAY_CHECK_CONTENTS_H_
