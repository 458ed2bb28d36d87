// The hub of a bootstrap.
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "base/arith.h"
#include "base/clock.h"
#include "base/host.h"
#include "base/settings.h"
#include "collective/bootstrap.h"
#include "collective/errors.h"
#include "device/rules.h"

// The vendor's default. It takes no less, but a test should not have to wait that long.
enum { CONNECT_TIMEOUT_S = 120, MAX_CONNECT_TIMEOUT_S = 7200, FIRST_NOTICE_S = 10 };

typedef struct hub {
  belay_door door;
  uint64_t id;
  uint64_t process;
  int64_t timeout_ns;
  int64_t deadline_ns;
  int64_t first_arrival_ns;
  int32_t rank_count;  // 0 until one has come
  int32_t first_rank;
  int32_t arrival_count;
  int32_t rule;                       // that a failure breaks
  belay_link links[BELAY_MAX_RANKS];  // each holds its rank's card until the cards are dealt
  belay_identity identities[BELAY_MAX_RANKS];
} hub;

belay_status belay_connect_timeout(int64_t *out_timeout_ns) {
  int64_t seconds = 0;
  BELAY_TRY(belay_setting_integer("HCCL_CONNECT_TIMEOUT", 1, MAX_CONNECT_TIMEOUT_S,
                                  CONNECT_TIMEOUT_S, &seconds));
  *out_timeout_ns = seconds * BELAY_NS_PER_SECOND;
  return BELAY_OK;
}

// ---- Gathering

static belay_status check_card(hub *self, const belay_card *card) {
  const belay_rank_words who = belay_rank_text(card->rank, &card->identity);
  if (card->status != BELAY_OK)
    return belay_fail((belay_status)card->status, "%s cannot join: %s", who.text, card->address);
  if (card->rank_count != self->rank_count)
    return belay_fail(BELAY_HCCL(PARA), "%s gives nRanks %d, but %s gives %d", who.text,
                      card->rank_count,
                      belay_rank_text(self->first_rank, &self->identities[self->first_rank]).text,
                      self->rank_count);
  for (int32_t rank = 0; rank < self->rank_count; ++rank) {
    const belay_identity *other = &self->identities[rank];
    if (!self->links[rank].is_open) continue;
    if (rank == card->rank)
      return belay_fail(BELAY_HCCL(PARA), "%s and process %d on %s both give that rank", who.text,
                        other->pid, other->host_name);
    if (other->host != card->identity.host || other->ordinal != card->identity.ordinal) continue;
    self->rule = BELAY_RULE_DUPLICATE_DEVICE;
    return belay_fail(BELAY_HCCL(PARA),
                      "%s and %s are both on physical device %d, but each rank must have its own",
                      belay_rank_text(rank, other).text, who.text, other->ordinal);
  }
  return BELAY_OK;
}

// Leaves `link` open if its rank is refused.
static belay_status seat(hub *self, belay_link *link) {
  const belay_card *card = belay_card_read(link);
  if (!card) return belay_fail(BELAY_HCCL(TCP_TRANSFER), "a rank has sent a malformed card");
  if (self->arrival_count++ == 0) {
    self->rank_count = card->rank_count;
    self->first_rank = card->rank;
    self->first_arrival_ns = belay_now_ns();
    self->deadline_ns = self->first_arrival_ns + self->timeout_ns;
  }
  BELAY_TRY(check_card(self, card));
  self->identities[card->rank] = card->identity;
  self->links[card->rank] = *link;
  *link = (belay_link){0};
  return BELAY_OK;
}

static belay_status note_departure(const hub *self, int32_t rank) {
  return belay_fail(BELAY_HCCL(REMOTE), "%s has ended or given up while the ranks were meeting",
                    belay_rank_text(rank, &self->identities[rank]).text);
}

static void describe_absent(const hub *self, const bool *is_present) {
  enum { MAX_NAMED = 16 };
  char text[BELAY_MESSAGE_CAPACITY] = "";
  int count = 0;
  for (int32_t rank = 0; rank < self->rank_count; ++rank)
    if (!(is_present ? is_present[rank] : self->links[rank].is_open) && count++ < MAX_NAMED)
      belay_text_append(text, sizeof text, "%s%d", count > 1 ? ", " : "", rank);
  belay_message_set("a new communicator of %d ranks has waited %" PRId64 " s for rank%s %s%s",
                    self->rank_count,
                    (belay_now_ns() - self->first_arrival_ns) / BELAY_NS_PER_SECOND,
                    count > 1 ? "s" : "", text, count > MAX_NAMED ? " and more" : "");
}

static belay_status time_out(hub *self, const bool *is_present) {
  self->rule = BELAY_RULE_COLLECTIVE_STALL;
  describe_absent(self, is_present);
  return belay_fail(BELAY_HCCL(TIMEOUT), "EI0006: %s (HCCL_CONNECT_TIMEOUT)", belay_message());
}

static belay_status gather(hub *self, belay_link *out_refused) {
  int64_t patience_ns = FIRST_NOTICE_S * BELAY_NS_PER_SECOND;
  while (self->arrival_count == 0 || self->arrival_count < self->rank_count) {
    if (belay_now_ns() >= self->deadline_ns) return time_out(self, NULL);
    const int64_t notice_ns =
        self->arrival_count > 0 ? self->first_arrival_ns + patience_ns : BELAY_NO_DEADLINE;
    if (belay_now_ns() >= notice_ns) {
      describe_absent(self, NULL);
      (void)fprintf(stderr, "belay: %s\n", belay_message());
      patience_ns *= 2;
    }
    belay_links_wait(&self->door, self->links, self->rank_count,
                     belay_min(notice_ns, self->deadline_ns));
    BELAY_TRY(belay_door_admit(&self->door, out_refused));
    if (out_refused->is_open) BELAY_TRY(seat(self, out_refused));
    for (int32_t rank = 0; rank < self->rank_count; ++rank)
      if (self->links[rank].is_open && belay_link_read(&self->links[rank]) != BELAY_LINK_QUIET)
        return note_departure(self, rank);
  }
  return BELAY_OK;
}

// ---- Dealing

static belay_status deal(const hub *self) {
  for (int32_t owner = 0; owner < self->rank_count; ++owner) {
    const belay_card *card = self->links[owner].body;
    for (int32_t rank = 0; rank < self->rank_count; ++rank)
      if (!belay_link_write(&self->links[rank], BELAY_FRAME_CARD, card, belay_card_bytes(card),
                            self->deadline_ns))
        return note_departure(self, rank);
  }
  return BELAY_OK;
}

static belay_status await_connections(hub *self) {
  bool is_ready[BELAY_MAX_RANKS] = {0};
  for (int32_t ready_count = 0; ready_count < self->rank_count;) {
    if (belay_now_ns() >= self->deadline_ns) return time_out(self, is_ready);
    belay_links_wait(NULL, self->links, self->rank_count, self->deadline_ns);
    for (int32_t rank = 0; rank < self->rank_count; ++rank) {
      belay_link *link = &self->links[rank];
      const belay_link_news news = belay_link_read(link);
      if (news == BELAY_LINK_QUIET) continue;
      if (news == BELAY_LINK_ENDED || is_ready[rank]) return note_departure(self, rank);
      if (link->header.kind != BELAY_FRAME_READY) {
        const belay_verdict verdict = belay_verdict_read(link);
        return belay_fail((belay_status)verdict.status, "rank %d: %s", rank, verdict.text);
      }
      is_ready[rank] = true;
      ++ready_count;
    }
  }
  return BELAY_OK;
}

// ---- Ending

// The hub's own process may exit as soon as its ranks know, so they are told last.
static void tell_all(hub *self, belay_frame_kind kind, const void *body, size_t size_bytes) {
  for (int is_last = 0; is_last < 2; ++is_last)
    for (int32_t rank = 0; rank < self->rank_count; ++rank)
      if ((self->identities[rank].process == self->process) == is_last)
        (void)belay_link_write(&self->links[rank], kind, body, size_bytes, 0);
}

// Those who come later get the same answer.
static void refuse_all(hub *self, belay_status status, belay_link *link) {
  const belay_verdict verdict = belay_verdict_of(status, self->rule);
  (void)belay_link_write(link, BELAY_FRAME_REFUSAL, &verdict, sizeof verdict, 0);
  tell_all(self, BELAY_FRAME_REFUSAL, &verdict, sizeof verdict);
  while (self->arrival_count < self->rank_count && belay_now_ns() < self->deadline_ns) {
    belay_link_close(link);
    belay_links_wait(&self->door, NULL, 0, self->deadline_ns);
    if (belay_door_admit(&self->door, link) != BELAY_OK) return;
    self->arrival_count += belay_link_write(link, BELAY_FRAME_REFUSAL, &verdict, sizeof verdict, 0);
  }
}

static void destroy(hub *self) {
  belay_door_close(&self->door);
  for (int32_t rank = 0; rank < self->rank_count; ++rank) belay_link_close(&self->links[rank]);
  free(self);
}

static void *serve(void *argument) {
  hub *self = argument;
  belay_link refused = {0};
  belay_status status = gather(self, &refused);
  if (status == BELAY_OK) {
    belay_door_close(&self->door);  // so that the ranks can use an agreed port again at once
    self->deadline_ns = belay_now_ns() + self->timeout_ns;
    status = deal(self);
  }
  if (status == BELAY_OK) status = await_connections(self);
  if (status == BELAY_OK)
    tell_all(self, BELAY_FRAME_READY, &self->id, sizeof self->id);
  else
    refuse_all(self, status, &refused);
  belay_link_close(&refused);
  destroy(self);
  return NULL;
}

// ---- Starting

static belay_status draw(void *out_bytes, size_t size_bytes) {
  if (getentropy(out_bytes, size_bytes) == 0) return BELAY_OK;
  return belay_fail(BELAY_HCCL(SYSCALL), "the system gives no random bytes: %s", strerror(errno));
}

static belay_status open_door(belay_door *door, belay_address *address, const belay_ports *ports) {
  int error = ports->range_count == 0 ? belay_door_open(door, address) : EADDRINUSE;
  for (int i = 0; i < ports->range_count; ++i)
    for (int port = ports->ranges[i].first; error == EADDRINUSE && port <= ports->ranges[i].last;
         ++port) {
      belay_address_set_port(address, port);
      error = belay_door_open(door, address);
    }
  if (error == 0) return BELAY_OK;
  return belay_fail(BELAY_HCCL(TCP_CONNECT), "cannot listen on %s: %s%s",
                    belay_address_text(address).text, strerror(error),
                    error == EADDRINUSE ? "; HCCL_IF_BASE_PORT chooses other ports" : "");
}

static belay_status start(belay_venue *venue, const belay_ports *ports) {
  hub *self = calloc(1, sizeof *self);
  if (!self) return belay_hccl_no_memory();
  self->rule = BELAY_NO_RULE;
  self->process = belay_identity_here(0).process;
  memcpy(self->door.token, venue->token, sizeof venue->token);
  belay_status status = belay_connect_timeout(&self->timeout_ns);
  self->deadline_ns = belay_now_ns() + self->timeout_ns;
  if (status == BELAY_OK) status = draw(&self->id, sizeof self->id);
  if (status == BELAY_OK) status = open_door(&self->door, &venue->address, ports);
  if (status == BELAY_OK) status = belay_host_start_thread("belay-hccl-hub", serve, self);
  if (status != BELAY_OK) destroy(self);
  return status;
}

belay_status belay_hub_start(belay_address address, belay_venue *out_venue) {
  memset(out_venue, 0, sizeof *out_venue);
  out_venue->magic = BELAY_VENUE_MAGIC;
  out_venue->address = address;
  out_venue->keeper = belay_identity_here(0);
  belay_address_set_port(&out_venue->address, 0);
  belay_ports ports;
  BELAY_TRY(belay_ports_configure(&ports));
  BELAY_TRY(draw(out_venue->token, sizeof out_venue->token));
  return start(out_venue, &ports);
}

belay_status belay_hub_start_at(const belay_venue *venue) {
  belay_venue copy = *venue;
  return start(&copy, &(belay_ports){0});
}
