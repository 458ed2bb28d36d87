// Private formats, in which a tensor's storage has another shape than its view.
#ifndef BELAY_AUTHORING_FORMATS_H_
#define BELAY_AUTHORING_FORMATS_H_

#include "belay/compose.h"

// `x` as its memory holds it: `x` itself, unless it is in a private format.
const belay_tensor *belay_as_stored(belay_executor *executor, const belay_tensor *x);

#endif  // BELAY_AUTHORING_FORMATS_H_
