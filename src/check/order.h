// What happens before what: vector clocks over streams, and the work that the host has not yet
// waited for. The program's threads count as one host, since belay cannot see how they meet.
#ifndef BELAY_CHECK_ORDER_H_
#define BELAY_CHECK_ORDER_H_

#include "check/work.h"

typedef struct belay_order belay_order;

// Null if memory is exhausted.
belay_order *belay_order_create(void);
void belay_order_destroy(belay_order *order);

// Adds `work` to the end of `stream`, and retains it for as long as it could be raced with.
void belay_order_add(belay_order *order, aclrtStream stream, belay_work *work);

// What has happened once the work now on `stream` has. Null stands for everything, which is also
// the result if memory is exhausted. The caller releases it, with or without the lock.
belay_ref *belay_order_snapshot(belay_order *order, aclrtStream stream);

// Later work on `stream`, or for null anywhere, comes after the snapshot `taken`.
void belay_order_follow(belay_order *order, aclrtStream stream, const belay_ref *taken);

// The host has waited for all of `stream`.
void belay_order_drain(belay_order *order, aclrtStream stream);

// Work of some stream that conflicts with `access`, and is not known to end before new
// work on `stream` starts, or for null before now. Null if there is none.
belay_work *belay_order_find_race(belay_order *order, aclrtStream stream,
                                  const belay_access *access, const belay_access **out_access);

#endif  // BELAY_CHECK_ORDER_H_
