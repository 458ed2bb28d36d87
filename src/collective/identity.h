// Who and where a rank is. Thread-safe.
#ifndef BELAY_COLLECTIVE_IDENTITY_H_
#define BELAY_COLLECTIVE_IDENTITY_H_

#include <stdint.h>

// The first three are hashes, to compare with another rank's.
typedef struct belay_identity {
  uint64_t host;  // a machine, or a network namespace of it, such as a container
  uint64_t process;
  uint64_t cores;  // the processors that it may run on
  int32_t pid;
  int32_t ordinal;  // its physical device
  char host_name[64];
} belay_identity;

belay_identity belay_identity_here(int32_t ordinal);

// "rank 2 (process 4242 on alpha)".
typedef struct belay_rank_words {
  char text[112];
} belay_rank_words;
belay_rank_words belay_rank_text(int32_t rank, const belay_identity *identity);

#endif  // BELAY_COLLECTIVE_IDENTITY_H_
