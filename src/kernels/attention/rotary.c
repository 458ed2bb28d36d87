#include "kernels/attention/rotary.h"

#include "kernels/attention/kernels.h"

_Static_assert(BELAY_ROTARY_MAX_LENGTH <= BELAY_ROW_BLOCK, "a row is rotated as one block");

static belay_status run(const belay_call *call) {
  return belay_rows_run(call, BELAY_ISA_SELECT(belay_rotary_rows));
}

const belay_kernel belay_kernel_rotary = {
    .name = "rotary",
    .run = run,
    .flags = BELAY_KERNEL_READS_ALL | BELAY_KERNEL_IN_PLACE | BELAY_KERNEL_IN_PLACE_IF_DENSE,
    .strided = BELAY_ALL_OPERANDS,
    .converts = BELAY_ALL_OPERANDS,
};
