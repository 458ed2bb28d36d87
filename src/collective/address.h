// Network addresses, and the settings that choose this process's own. Thread-safe.
#ifndef BELAY_COLLECTIVE_ADDRESS_H_
#define BELAY_COLLECTIVE_ADDRESS_H_

#include <net/if.h>
#include <netinet/in.h>
#include <stdbool.h>

#include "belay/status.h"

// An IPv4 or IPv6 address with a port.
typedef union belay_address {
  struct sockaddr any;
  struct sockaddr_in v4;
  struct sockaddr_in6 v6;
} belay_address;

belay_address belay_address_loopback(void);
bool belay_address_is_valid(const belay_address *address);
bool belay_address_is_loopback(const belay_address *address);
void belay_address_set_port(belay_address *address, int port);

// Takes numbers only, never a host's name.
bool belay_address_parse(const char *text, belay_address *out_address);

typedef struct belay_address_words {
  char text[INET6_ADDRSTRLEN + sizeof " port 65535"];
} belay_address_words;
belay_address_words belay_address_text(const belay_address *address);

// Replaces `*address` if HCCL_IF_IP or HCCL_SOCKET_IFNAME is set.
belay_status belay_address_configure(belay_address *address);

// The interface of this machine that has `address`. False if there is none.
bool belay_address_interface(const belay_address *address, char out_name[IF_NAMESIZE]);

// The ports that HCCL_HOST_SOCKET_PORT_RANGE or HCCL_IF_BASE_PORT gives to a root, or else none.
enum { BELAY_BASE_PORT_COUNT = 16, BELAY_MAX_PORT_RANGES = 32 };
typedef struct belay_ports {
  int range_count;
  struct {
    int first, last;
  } ranges[BELAY_MAX_PORT_RANGES];
} belay_ports;
belay_status belay_ports_configure(belay_ports *out_ports);

#endif  // BELAY_COLLECTIVE_ADDRESS_H_
