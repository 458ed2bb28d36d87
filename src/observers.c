// The tools that watch a run. They lie above every layer, which reach them through this table.
#include "trace/observers.h"
#include "check/checker.h"
#include "device/observer.h"

const belay_observer *const belay_builtin_observers[] = {
    &belay_checker,          &belay_dump_observer,     &belay_plans_observer,
    &belay_profile_observer, &belay_timeline_observer, NULL,
};
