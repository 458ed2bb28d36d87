// What belay alone asks of the thread's message. belay/status.h has the rest.
#ifndef BELAY_BASE_MESSAGE_H_
#define BELAY_BASE_MESSAGE_H_

#include "belay/status.h"

// How many messages the calling thread has had, which tells a new one from an old one.
uint64_t belay_message_count(void);

#endif  // BELAY_BASE_MESSAGE_H_
