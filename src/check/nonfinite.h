// Looking for NaN and infinity in the operands of a launch.
#ifndef BELAY_CHECK_NONFINITE_H_
#define BELAY_CHECK_NONFINITE_H_

#include "belay/operator.h"
#include "check/work.h"

// Whether a number or scalar that picks the plan is NaN or infinite. The arguments are valid.
bool belay_nonfinite_in_arguments(const belay_operator *op, const belay_argument *arguments);

// Just before the launch runs.
bool belay_nonfinite_inputs_are_finite(const belay_launch *launch);

// Just after it has. Says whether it made a finding.
bool belay_nonfinite_check_outputs(const belay_work *work);

#endif  // BELAY_CHECK_NONFINITE_H_
