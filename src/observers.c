// The tools that watch a run. They lie above every layer, which reach them through this table.
#include "device/observer.h"

const belay_observer *const belay_builtin_observers[] = {
    NULL,
};
