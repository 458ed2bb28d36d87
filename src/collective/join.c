// A rank's side of the bootstrap.
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "collective/bootstrap.h"
#include "collective/errors.h"
#include "device/finding.h"

// The hub knows who is missing, so a rank lets it time out first.
enum { EXTRA_TIMEOUT_S = 20, RETRY_MS = 50 };

_Static_assert(sizeof(belay_card) <= BELAY_MAX_FRAME_BYTES, "a card is one frame");

typedef struct joiner {
  const belay_venue *venue;
  belay_company *company;
  int64_t deadline_ns;
  belay_link hub;
  belay_door door;
  belay_card card;
  int32_t card_count;
  int32_t link_count;
  bool was_refused;
} joiner;

// ---- What comes from other processes

belay_status belay_venue_check(belay_venue *venue) {
  belay_text_disarm(venue->keeper.host_name, sizeof venue->keeper.host_name);
  if (venue->magic == BELAY_VENUE_MAGIC && belay_address_is_valid(&venue->address)) return BELAY_OK;
  return belay_fail(BELAY_HCCL(PARA),
                    "rootInfo is not what HcclGetRootInfo gives in this release of belay");
}

belay_verdict belay_verdict_of(belay_status status, int32_t rule) {
  belay_verdict verdict = {status, rule, ""};
  (void)snprintf(verdict.text, sizeof verdict.text, "%s", belay_message());
  return verdict;
}

belay_verdict belay_verdict_read(const belay_link *link) {
  belay_verdict verdict = *(const belay_verdict *)link->body;
  belay_text_disarm(verdict.text, sizeof verdict.text);
  if (verdict.status == BELAY_OK) verdict.status = BELAY_RT_INTERNAL;
  if (verdict.rule < 0 || verdict.rule >= BELAY_RULE_COUNT) verdict.rule = BELAY_NO_RULE;
  return verdict;
}

const belay_card *belay_card_read(belay_link *link) {
  belay_card *card = link->body;
  if (link->header.kind != BELAY_FRAME_CARD || card->address_bytes > sizeof card->address ||
      link->header.size_bytes != belay_card_bytes(card) || card->rank < 0 ||
      card->rank >= card->rank_count || card->rank_count > BELAY_MAX_RANKS ||
      !belay_address_is_valid(&card->door))
    return NULL;
  belay_text_disarm(card->identity.host_name, sizeof card->identity.host_name);
  if (card->status != BELAY_OK) belay_text_disarm(card->address, sizeof card->address);
  return card;
}

// ---- The hub

static belay_status reach_hub(joiner *self, int64_t deadline_ns) {
  const belay_venue *venue = self->venue;
  const belay_address_words where = belay_address_text(&venue->address);
  if (!venue->is_agreed && belay_address_is_loopback(&venue->address) &&
      venue->keeper.host != self->card.identity.host)
    return belay_fail(BELAY_HCCL(TCP_CONNECT),
                      "the root is on %s, another machine or container, and listens on loopback "
                      "alone; set HCCL_IF_IP or HCCL_SOCKET_IFNAME there",
                      venue->keeper.host_name);
  int error = belay_link_connect(&venue->address, deadline_ns, &self->hub);
  while (error == ECONNREFUSED && venue->is_agreed && belay_now_ns() < deadline_ns) {
    (void)poll(NULL, 0, RETRY_MS);
    error = belay_link_connect(&venue->address, self->deadline_ns, &self->hub);
  }
  if (error == 0) return BELAY_OK;
  if (venue->is_agreed)
    return belay_fail(BELAY_HCCL(TIMEOUT), "EI0006: cannot reach rank 0 at %s: %s", where.text,
                      strerror(error));
  return belay_fail(
      BELAY_HCCL(TCP_CONNECT),
      "EI0006: cannot reach the root, process %d on %s, at %s: %s. A root info "
      "serves one communicator, within HCCL_CONNECT_TIMEOUT, while that process lives",
      venue->keeper.pid, venue->keeper.host_name, where.text, strerror(error));
}

static belay_status note_refusal(joiner *self) {
  const belay_verdict verdict = belay_verdict_read(&self->hub);
  self->was_refused = true;
  if (verdict.rule != BELAY_NO_RULE)
    belay_finding_raise(
        &(belay_concern){.rule = (belay_rule)verdict.rule,
                         .origin = belay_origin("HcclCommInit"),
                         .fix = verdict.rule == BELAY_RULE_DUPLICATE_DEVICE
                                    ? "Call aclrtSetDevice with the local rank first, and give "
                                      "`belay run` enough --devices."
                                    : "Have every rank make its communicators in the same order."},
        "%s", verdict.text);
  return belay_fail((belay_status)verdict.status, "%s", verdict.text);
}

static belay_status note_lost_hub(const joiner *self) {
  const belay_venue *venue = self->venue;
  if (venue->is_agreed)
    return belay_fail(BELAY_HCCL(TCP_TRANSFER),
                      "rank 0 at %s has ended, or has another rank table or BELAY_HCCL_SECRET",
                      belay_address_text(&venue->address).text);
  return belay_fail(BELAY_HCCL(TCP_TRANSFER),
                    "the root, process %d on %s, has ended, or does not know this root info",
                    venue->keeper.pid, venue->keeper.host_name);
}

// ---- The other ranks

static belay_status prepare(joiner *self) {
  belay_company *company = self->company;
  belay_card *card = &self->card;
  if (card->rank_count == 1) return BELAY_OK;
  if (!belay_address_is_loopback(&card->door)) BELAY_TRY(belay_address_configure(&card->door));
  company->address = card->door;
  char interface[IF_NAMESIZE];
  const int error = belay_address_interface(&card->door, interface)
                        ? belay_door_open(&self->door, &card->door)
                        : EADDRNOTAVAIL;
  if (error != 0)
    return belay_fail(BELAY_HCCL(TCP_CONNECT), "cannot listen on %s: %s",
                      belay_address_text(&card->door).text, strerror(error));
  BELAY_TRY(belay_transport_create(card->rank_count, interface,
                                   belay_address_is_loopback(&card->door), &company->transport));
  return belay_transport_address(company->transport, card->address, sizeof card->address,
                                 &card->address_bytes);
}

// A rank that cannot take part says so, lest the others wait for it.
static belay_status present_card(joiner *self) {
  belay_card *card = &self->card;
  card->door = self->company->address = belay_link_own_address(&self->hub);
  const belay_status status = prepare(self);
  if (status != BELAY_OK) {
    card->status = status;
    card->address_bytes =
        (uint32_t)snprintf(card->address, sizeof card->address, "%s", belay_message());
  }
  (void)belay_link_write(&self->hub, BELAY_FRAME_CARD, card, belay_card_bytes(card),
                         self->deadline_ns);
  return status;
}

// Each rank calls those below it.
static belay_status take_card(joiner *self) {
  belay_company *company = self->company;
  const belay_card *own = &self->card;
  const belay_card *card = belay_card_read(&self->hub);
  if (!card || card->rank != self->card_count || card->rank >= own->rank_count)
    return belay_fail(BELAY_HCCL(TCP_TRANSFER), "the root has sent a malformed card");
  company->identities[self->card_count++] = card->identity;
  if (card->rank == own->rank) return BELAY_OK;
  BELAY_TRY(belay_transport_connect(company->transport, card->rank, card->address,
                                    card->identity.host != own->identity.host));
  if (card->rank > own->rank) return BELAY_OK;
  belay_link *link = &company->links[card->rank];
  const int error = belay_link_connect(&card->door, self->deadline_ns, link);
  if (error != 0 ||
      !belay_link_write(link, BELAY_FRAME_CARD, own, belay_card_bytes(own), self->deadline_ns))
    return belay_fail(BELAY_HCCL(TCP_CONNECT), "cannot reach %s at %s: %s",
                      belay_rank_text(card->rank, &card->identity).text,
                      belay_address_text(&card->door).text, strerror(error ? error : EPIPE));
  ++self->link_count;
  return BELAY_OK;
}

static belay_status answer_door(joiner *self) {
  belay_link link = {0};
  if (self->door.listener.is_open) BELAY_TRY(belay_door_admit(&self->door, &link));
  const belay_card *card = link.is_open ? belay_card_read(&link) : NULL;
  if (card && card->rank > self->card.rank && card->rank < self->card.rank_count &&
      !self->company->links[card->rank].is_open) {
    self->company->links[card->rank] = link;
    ++self->link_count;
  } else {
    belay_link_close(&link);
  }
  return BELAY_OK;
}

static belay_status meet(joiner *self) {
  const int32_t rank_count = self->card.rank_count;
  for (bool is_ready = false; belay_now_ns() < self->deadline_ns;) {
    belay_links_wait(&self->door, &self->hub, 1, self->deadline_ns);
    BELAY_TRY(answer_door(self));
    const belay_link_news news = belay_link_read(&self->hub);
    if (news == BELAY_LINK_ENDED) return note_lost_hub(self);
    if (news == BELAY_LINK_FRAME) {
      if (self->hub.header.kind == BELAY_FRAME_REFUSAL) return note_refusal(self);
      if (self->hub.header.kind == BELAY_FRAME_READY && is_ready) {
        memcpy(&self->company->id, self->hub.body, sizeof self->company->id);
        return BELAY_OK;
      }
      BELAY_TRY(take_card(self));
    }
    if (!is_ready && self->card_count == rank_count && self->link_count == rank_count - 1)
      is_ready = belay_link_write(&self->hub, BELAY_FRAME_READY, NULL, 0, self->deadline_ns);
  }
  return belay_fail(BELAY_HCCL(TIMEOUT),
                    "EI0006: the root at %s has not answered within HCCL_CONNECT_TIMEOUT",
                    belay_address_text(&self->venue->address).text);
}

// If another rank has failed first, that may be why this one has, and the hub knows.
static belay_status give_up(joiner *self, belay_status status) {
  const belay_verdict verdict = belay_verdict_of(status, BELAY_NO_RULE);
  const int64_t deadline_ns = belay_now_ns() + BELAY_NS_PER_SECOND;
  (void)belay_link_write(&self->hub, BELAY_FRAME_REFUSAL, &verdict, sizeof verdict, 0);
  for (belay_link_news news = BELAY_LINK_QUIET;
       news != BELAY_LINK_ENDED && belay_now_ns() < deadline_ns;) {
    belay_links_wait(NULL, &self->hub, 1, deadline_ns);
    news = belay_link_read(&self->hub);
    if (news == BELAY_LINK_FRAME && self->hub.header.kind == BELAY_FRAME_REFUSAL)
      return note_refusal(self);
  }
  return status;
}

static belay_status join(joiner *self) {
  int64_t timeout_ns = 0;
  BELAY_TRY(belay_connect_timeout(&timeout_ns));
  const int64_t allowed_ns = timeout_ns + EXTRA_TIMEOUT_S * BELAY_NS_PER_SECOND;
  self->deadline_ns = belay_now_ns() + allowed_ns;
  BELAY_TRY(reach_hub(self, belay_now_ns() + timeout_ns));
  self->deadline_ns = belay_now_ns() + allowed_ns;
  BELAY_TRY(present_card(self));
  const belay_status status = meet(self);
  return status == BELAY_OK || self->was_refused ? status : give_up(self, status);
}

belay_status belay_company_join(const belay_venue *venue, int32_t rank, int32_t rank_count,
                                int32_t ordinal, belay_company *out_company) {
  *out_company = (belay_company){.identities = calloc((size_t)rank_count, sizeof(belay_identity)),
                                 .links = calloc((size_t)rank_count, sizeof(belay_link))};
  joiner *self = calloc(1, sizeof *self);
  if (!self || !out_company->identities || !out_company->links) {
    free(self);
    return belay_hccl_no_memory();
  }
  self->venue = venue;
  self->company = out_company;
  self->card.rank = rank;
  self->card.rank_count = rank_count;
  self->card.identity = belay_identity_here(ordinal);
  memcpy(self->card.token, venue->token, sizeof venue->token);
  memcpy(self->door.token, venue->token, sizeof venue->token);
  const belay_status status = join(self);
  belay_link_close(&self->hub);
  belay_door_close(&self->door);
  free(self);
  return status;
}

void belay_company_deinit(belay_company *company, int32_t rank_count) {
  for (int32_t rank = 0; company->links && rank < rank_count; ++rank)
    belay_link_close(&company->links[rank]);
  belay_transport_destroy(company->transport);
  free(company->links);
  free(company->identities);
  *company = (belay_company){0};
}
