// The rules on a command at its submit: where its operands lie, what they hold, and what else may
// be using them.
#ifndef BELAY_CHECK_COMMANDS_H_
#define BELAY_CHECK_COMMANDS_H_

#include "check/order.h"
#include "device/observer.h"

// Takes the begin and the end of phase two, between which a thread's commands are the operator's.
void belay_commands_observe_phase_two(const belay_activity *activity);

// Takes a submit, a capture or a transfer, and refuses a command that would fault.
belay_status belay_commands_check(const belay_activity *activity, belay_order *order);

void belay_commands_set_peer_access(int32_t peer_ordinal, bool is_allowed);

// `call` needs a device, and the calling thread has none.
void belay_commands_report_no_device(belay_site site);

#endif  // BELAY_CHECK_COMMANDS_H_
