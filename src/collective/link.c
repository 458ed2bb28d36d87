#include "collective/link.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/bytes.h"
#include "base/clock.h"
#include "base/fork.h"
#include "collective/errors.h"

// ---- Descriptors. A rank's death shows as the end of its links, so no child may keep one open.

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static belay_bytes is_ours;  // a byte for each descriptor

static void lock(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }

static void close_in_child(void) {
  for (size_t i = 0; i < is_ours.size; ++i)
    if (((char *)is_ours.data)[i]) (void)close((int)i);
  is_ours.size = 0;
  unlock();
}

BELAY_AT_FORK(BELAY_RANK_LEAF, lock, unlock, close_in_child)

static void set_option(const belay_link *link, int level, int name, int value) {
  (void)setsockopt(link->descriptor, level, name, &value, sizeof value);
}

// A machine that loses its power or its network closes nothing, so it is asked.
static void tune(const belay_link *link) {
  enum { IDLE_S = 5, INTERVAL_S = 2, PROBES = 10 };
  set_option(link, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(link, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(link, IPPROTO_TCP, TCP_KEEPIDLE, IDLE_S);
  set_option(link, IPPROTO_TCP, TCP_KEEPINTVL, INTERVAL_S);
  set_option(link, IPPROTO_TCP, TCP_USER_TIMEOUT, (IDLE_S + PROBES * INTERVAL_S) * 1000);
}

static bool note_descriptor(size_t descriptor) {
  if (descriptor >= is_ours.size) {
    const size_t missing = descriptor + 1 - is_ours.size;
    void *added = belay_bytes_extend(&is_ours, missing);
    if (!added) return false;
    memset(added, 0, missing);
  }
  ((char *)is_ours.data)[descriptor] = 1;
  return true;
}

// Takes the next connection to `listener` or, without one, makes a socket. Gives 0 or an errno.
static int open_link(const belay_link *listener, int family, belay_link *out_link) {
  enum { FLAGS = SOCK_NONBLOCK | SOCK_CLOEXEC };
  lock();
  const int descriptor = listener ? accept4(listener->descriptor, NULL, NULL, FLAGS)
                                  : socket(family, SOCK_STREAM | FLAGS, 0);
  int error = descriptor < 0 ? errno : 0;
  if (descriptor >= 0 && !note_descriptor((size_t)descriptor)) {
    (void)close(descriptor);
    error = ENOMEM;
  }
  unlock();
  *out_link = (belay_link){.is_open = error == 0, .descriptor = descriptor};
  if (error == 0) tune(out_link);
  return error;
}

void belay_link_close(belay_link *link) {
  if (link->is_open) {
    lock();
    ((char *)is_ours.data)[link->descriptor] = 0;
    (void)close(link->descriptor);
    unlock();
  }
  free(link->body);
  *link = (belay_link){0};
}

// ---- Links

static bool wait_until(struct pollfd *polled, int count, int64_t deadline_ns) {
  const struct timespec left = belay_timespec(belay_max(0, deadline_ns - belay_now_ns()));
  const int result = ppoll(polled, (nfds_t)count, &left, NULL);
  return result > 0;
}

static bool wait_to_write(const belay_link *link, int64_t deadline_ns) {
  struct pollfd polled = {link->descriptor, POLLOUT, 0};
  while (belay_now_ns() < deadline_ns)
    if (wait_until(&polled, 1, deadline_ns)) return true;
  return false;
}

int belay_link_connect(const belay_address *address, int64_t deadline_ns, belay_link *out_link) {
  int error = open_link(NULL, address->any.sa_family, out_link);
  if (error == 0 && connect(out_link->descriptor, &address->any, sizeof *address) != 0)
    error = errno;
  if (error == EINPROGRESS) {
    socklen_t size_bytes = sizeof error;
    if (wait_to_write(out_link, deadline_ns))
      (void)getsockopt(out_link->descriptor, SOL_SOCKET, SO_ERROR, &error, &size_bytes);
    else
      error = ETIMEDOUT;
  }
  // Where nothing listens on a local port, a socket that is given that very port reaches itself.
  belay_address own = {.v6 = {0}};
  socklen_t own_bytes = sizeof own;
  if (error == 0 && getsockname(out_link->descriptor, &own.any, &own_bytes) == 0 &&
      strcmp(belay_address_text(&own).text, belay_address_text(address).text) == 0)
    error = ECONNREFUSED;
  if (error != 0) belay_link_close(out_link);
  return error;
}

belay_address belay_link_own_address(const belay_link *link) {
  belay_address address = belay_address_loopback();
  socklen_t size_bytes = sizeof address;
  (void)getsockname(link->descriptor, &address.any, &size_bytes);
  belay_address_set_port(&address, 0);
  return address;
}

belay_link_news belay_link_read(belay_link *link) {
  const size_t header_bytes = sizeof link->header;
  for (;;) {
    const bool has_header = link->received_bytes >= header_bytes;
    if (has_header && link->header.size_bytes > BELAY_MAX_FRAME_BYTES) return BELAY_LINK_ENDED;
    if (has_header && !link->body && !(link->body = malloc(BELAY_MAX_FRAME_BYTES)))
      return BELAY_LINK_ENDED;
    char *next = has_header ? (char *)link->body + (link->received_bytes - header_bytes)
                            : (char *)&link->header + link->received_bytes;
    const size_t wanted_bytes =
        header_bytes + (has_header ? link->header.size_bytes : 0) - link->received_bytes;
    if (wanted_bytes == 0) {
      memset(next, 0, BELAY_MAX_FRAME_BYTES - link->header.size_bytes);
      link->received_bytes = 0;
      return BELAY_LINK_FRAME;
    }
    const ssize_t got = recv(link->descriptor, next, wanted_bytes, 0);
    if (got < 0 && (errno == EAGAIN || errno == EINTR)) return BELAY_LINK_QUIET;
    if (got <= 0) return BELAY_LINK_ENDED;
    link->received_bytes += (size_t)got;
  }
}

bool belay_link_write(const belay_link *link, belay_frame_kind kind, const void *body,
                      size_t size_bytes, int64_t deadline_ns) {
  if (!link->is_open) return false;
  char frame[sizeof(belay_frame_header) + BELAY_MAX_FRAME_BYTES];
  const belay_frame_header header = {kind, (uint32_t)size_bytes};
  memcpy(frame, &header, sizeof header);
  if (size_bytes > 0) memcpy(frame + sizeof header, body, size_bytes);
  for (size_t done = 0; done < sizeof header + size_bytes;) {
    const ssize_t sent =
        send(link->descriptor, frame + done, sizeof header + size_bytes - done, MSG_NOSIGNAL);
    if (sent >= 0)
      done += (size_t)sent;
    else if (errno != EINTR && (errno != EAGAIN || !wait_to_write(link, deadline_ns)))
      return false;
  }
  return true;
}

// ---- Doors

int belay_door_open(belay_door *door, belay_address *address) {
  belay_link *listener = &door->listener;
  int error = open_link(NULL, address->any.sa_family, listener);
  if (error != 0) return error;
  set_option(listener, SOL_SOCKET, SO_REUSEADDR, 1);
  socklen_t size_bytes = sizeof *address;
  if (bind(listener->descriptor, &address->any, size_bytes) != 0 ||
      listen(listener->descriptor, SOMAXCONN) != 0 ||
      getsockname(listener->descriptor, &address->any, &size_bytes) != 0) {
    error = errno;
    belay_link_close(listener);
  }
  return error;
}

void belay_door_close(belay_door *door) {
  belay_link_close(&door->listener);
  for (int i = 0; i < BELAY_MAX_STRANGERS; ++i) belay_link_close(&door->strangers[i]);
}

// It takes the same time wherever the first difference is.
static bool shows_token(const belay_door *door, const belay_link *link) {
  unsigned difference = link->header.kind ^ BELAY_FRAME_CARD;
  for (int i = 0; i < BELAY_TOKEN_BYTES; ++i)
    difference |= door->token[i] ^ ((const uint8_t *)link->body)[i];
  return difference == 0;
}

static bool question(const belay_door *door, belay_link *stranger, belay_link *out_link) {
  const belay_link_news news = stranger->is_open ? belay_link_read(stranger) : BELAY_LINK_QUIET;
  if (news == BELAY_LINK_QUIET) return false;
  if (news == BELAY_LINK_FRAME && shows_token(door, stranger)) {
    *out_link = *stranger;
    *stranger = (belay_link){0};
  }
  belay_link_close(stranger);
  return out_link->is_open;
}

static bool turn_one_away(belay_door *door) {
  for (int i = 0; i < BELAY_MAX_STRANGERS; ++i) {
    belay_link *oldest = &door->strangers[(door->next_stranger + i) % BELAY_MAX_STRANGERS];
    if (!oldest->is_open) continue;
    belay_link_close(oldest);
    return true;
  }
  return false;
}

belay_status belay_door_admit(belay_door *door, belay_link *out_link) {
  *out_link = (belay_link){0};
  for (int i = 0; i < BELAY_MAX_STRANGERS; ++i)
    if (question(door, &door->strangers[i], out_link)) return BELAY_OK;
  // Only so many at a time that each is questioned again before its place is taken.
  for (int i = 0; i < BELAY_MAX_STRANGERS / 4; ++i) {
    belay_link arrival;
    const int error = open_link(&door->listener, 0, &arrival);
    const bool lacks_room = error == EMFILE || error == ENFILE || error == ENOMEM;
    if (lacks_room && !turn_one_away(door))
      return belay_fail(BELAY_HCCL(SYSCALL), "cannot accept a rank's connection: %s",
                        strerror(error));
    if (error == EAGAIN || question(door, &arrival, out_link)) break;
    if (!arrival.is_open) continue;
    belay_link_close(&door->strangers[door->next_stranger]);
    door->strangers[door->next_stranger] = arrival;
    door->next_stranger = (door->next_stranger + 1) % BELAY_MAX_STRANGERS;
  }
  return BELAY_OK;
}

static int add_polled(struct pollfd *polled, const belay_link *links, int count) {
  int added = 0;
  for (int i = 0; i < count; ++i)
    if (links[i].is_open) polled[added++] = (struct pollfd){links[i].descriptor, POLLIN, 0};
  return added;
}

void belay_links_wait(const belay_door *door, const belay_link *links, int32_t count,
                      int64_t deadline_ns) {
  struct pollfd polled[BELAY_MAX_RANKS + 1 + BELAY_MAX_STRANGERS];
  int used = add_polled(polled, links, count);
  if (door) {
    used += add_polled(polled + used, &door->listener, 1);
    used += add_polled(polled + used, door->strangers, BELAY_MAX_STRANGERS);
  }
  (void)wait_until(polled, used, deadline_ns);
}
