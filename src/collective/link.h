// TCP connections that carry short frames: those of the bootstrap, and later the news of failures.
// They never carry a collective's data. Each object is for one thread at a time.
#ifndef BELAY_COLLECTIVE_LINK_H_
#define BELAY_COLLECTIVE_LINK_H_

#include <stddef.h>
#include <stdint.h>

#include "collective/address.h"

typedef enum belay_frame_kind {
  // Between a joining rank and the hub.
  BELAY_FRAME_CARD = 0x62686301,  // a belay_card. The low byte is the version of this protocol
  BELAY_FRAME_REFUSAL,            // a belay_verdict
  BELAY_FRAME_READY,              // from the hub, with the communicator's id
  // Between two ranks.
  BELAY_FRAME_FAILURE,  // a belay_verdict
  BELAY_FRAME_FAREWELL,
  BELAY_FRAME_QUESTION,
  BELAY_FRAME_ANSWER,
  BELAY_FRAME_INVITATION,
} belay_frame_kind;

enum { BELAY_MAX_FRAME_BYTES = 4096 };

typedef struct belay_frame_header {
  uint32_t kind;
  uint32_t size_bytes;
} belay_frame_header;

// A zeroed one is closed.
typedef struct belay_link {
  bool is_open;
  int descriptor;
  size_t received_bytes;  // of the frame that is coming
  belay_frame_header header;
  void *body;  // BELAY_MAX_FRAME_BYTES, of which those past the frame's end are zero
} belay_link;

// Gives 0 or an errno.
int belay_link_connect(const belay_address *address, int64_t deadline_ns, belay_link *out_link);
void belay_link_close(belay_link *link);

// The address of this end, without its port.
belay_address belay_link_own_address(const belay_link *link);

typedef enum belay_link_news {
  BELAY_LINK_QUIET,
  BELAY_LINK_FRAME,  // `header` and `body` hold it until the next read
  BELAY_LINK_ENDED,  // or it has sent what is no frame
} belay_link_news;

// Does not block.
belay_link_news belay_link_read(belay_link *link);

// False if the link has ended, or the deadline comes first.
bool belay_link_write(const belay_link *link, belay_frame_kind kind, const void *body,
                      size_t size_bytes, int64_t deadline_ns);

// A listening socket that admits only those whose first frame starts with its token.
enum { BELAY_TOKEN_BYTES = 32, BELAY_MAX_STRANGERS = 128 };
typedef struct belay_door {
  belay_link listener;
  uint8_t token[BELAY_TOKEN_BYTES];
  belay_link strangers[BELAY_MAX_STRANGERS];  // a ring, in which the newest replaces the oldest
  int next_stranger;
} belay_door;

// Opens a zeroed door that has its token. Port 0 in `*address` becomes a free one. Gives 0 or an
// errno.
int belay_door_open(belay_door *door, belay_address *address);
void belay_door_close(belay_door *door);

// Gives a link that has just shown the token, with that frame, or else a closed one. Does not
// block.
belay_status belay_door_admit(belay_door *door, belay_link *out_link);

// Sleeps until there may be news at `door`, which may be null, or on one of the open `links`.
enum { BELAY_MAX_RANKS = 256 };
void belay_links_wait(const belay_door *door, const belay_link *links, int32_t count,
                      int64_t deadline_ns);

#endif  // BELAY_COLLECTIVE_LINK_H_
