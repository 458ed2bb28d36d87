// Steps that several of ATB's operations share. The rules are those of belay/compose.h.
#ifndef BELAY_ATB_LAYERS_H_
#define BELAY_ATB_LAYERS_H_

#include "belay/compose.h"

// The RMS norm of each row of `x`, times `gamma`, plus the optional `beta`, in float32.
const belay_tensor *belay_atb_rms_norm(belay_executor *ex, const belay_tensor *x,
                                       const belay_tensor *gamma, const belay_tensor *beta,
                                       double epsilon);

// round(x / scale) + offset, as int8. The quotient has the type `dtype`. `offset` is optional.
const belay_tensor *belay_atb_quantize(belay_executor *ex, const belay_tensor *x,
                                       const belay_tensor *scale, const belay_tensor *offset,
                                       aclDataType dtype);

// Rotates the heads of `x`, a [tokens, heads, size], by tables of [tokens, size]. Each head is cut
// into `pieces`, and each even piece is paired with the next.
const belay_tensor *belay_atb_rotate(belay_executor *ex, const belay_tensor *x,
                                     const belay_tensor *cos, const belay_tensor *sin,
                                     int64_t pieces);

#endif  // BELAY_ATB_LAYERS_H_
