// The vector code of belay_kernel_rotary.
#ifndef BELAY_KERNELS_ATTENTION_ROTARY_H_
#define BELAY_KERNELS_ATTENTION_ROTARY_H_

#include "base/isa.h"
#include "kernels/norm/rows.h"

BELAY_ISA_DECLARE(belay_row_method, belay_rotary_rows);

#endif  // BELAY_KERNELS_ATTENTION_ROTARY_H_
