// Tagged messages between the ranks of one communicator, which UCX carries.
//
// Bytes move only inside these calls: no other thread or process ever touches a caller's buffer.
// So a transport that is no longer used is harmless, whatever was in flight. One thread at a time.
#ifndef BELAY_COLLECTIVE_TRANSPORT_H_
#define BELAY_COLLECTIVE_TRANSPORT_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "belay/status.h"

typedef struct belay_transport belay_transport;

// It uses shared memory, and of the network only `interface`, with any RDMA devices unless that is
// the loopback one. UCX's own settings override this.
belay_status belay_transport_create(int32_t rank_count, const char *interface, bool is_loopback,
                                    belay_transport **out_transport);

// Accepts null.
void belay_transport_destroy(belay_transport *transport);

// What the other ranks need to connect.
belay_status belay_transport_address(belay_transport *transport, void *out_address,
                                     size_t capacity_bytes, uint32_t *out_size_bytes);

belay_status belay_transport_connect(belay_transport *transport, int32_t rank, const void *address,
                                     bool is_remote);

typedef enum belay_transfer_state {
  BELAY_TRANSFER_PENDING,
  BELAY_TRANSFER_DONE,
  BELAY_TRANSFER_BROKEN,
} belay_transfer_state;

typedef struct belay_transfer {
  void *request;
  int64_t size_bytes;  // of a receive that is done, how many came
  bool is_receive;
  int8_t code;  // UCX's
} belay_transfer;

// Messages with one tag arrive in order. One that comes before its receive is kept in memory.
belay_transfer belay_transport_send(belay_transport *transport, int32_t rank, uint64_t tag,
                                    const void *data, int64_t size_bytes);
belay_transfer belay_transport_receive(belay_transport *transport, uint64_t tag, void *data,
                                       int64_t capacity_bytes);

belay_transfer_state belay_transfer_check(belay_transfer *transfer);
const char *belay_transfer_error(const belay_transfer *transfer);

// Gives up a transfer. Unless it was done, the transport must make no more progress.
void belay_transfer_abandon(belay_transport *transport, belay_transfer *transfer);

// Moves what can be moved without waiting, and says whether there was anything.
bool belay_transport_progress(belay_transport *transport);

// A descriptor that becomes readable once there is more to move, or -1 if only polling will tell.
int belay_transport_arm(belay_transport *transport);

// Waits until all that was sent has left this process, or the deadline comes.
void belay_transport_flush(belay_transport *transport, int64_t deadline_ns);

#endif  // BELAY_COLLECTIVE_TRANSPORT_H_
