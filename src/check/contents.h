// Which bytes of device memory nothing has written, and the poison that they hold.
#ifndef BELAY_CHECK_CONTENTS_H_
#define BELAY_CHECK_CONTENTS_H_

#include "check/work.h"

// NaN in every float type, and -1 in every integer type.
#define BELAY_POISON_BYTE 0xff

// `range` is new memory, and holds poison by the time that any command touches it.
void belay_contents_poison(belay_range range, bool is_on_device);

// Bytes that hold no value.
typedef struct belay_gap {
  belay_range range;
  belay_site site;    // that allocated them
  bool is_workspace;  // or else that was given them as its workspace
} belay_gap;

// `site` has allocated `range`, and nothing has written it.
void belay_contents_reset(belay_range range, belay_site site);

// Nothing is to be said about `range`, and it gets no more poison.
void belay_contents_forget(belay_range range);

// Whether `access` meets a gap, or unless it uses all of its elements, nothing else. Gives a part
// of that gap.
bool belay_contents_find_gap(const belay_access *access, belay_gap *out_gap);

// `access`, of the call at `site`, is about to be queued.
void belay_contents_touch(const belay_access *access, belay_site site);

// The same for a write that takes the elements of `from`, and so has its gaps.
void belay_contents_carry(const belay_access *from, const belay_access *to);

// Whether that can follow a move between views with these layouts.
bool belay_contents_can_carry(const belay_view *from, const belay_view *to);

#endif  // BELAY_CHECK_CONTENTS_H_
