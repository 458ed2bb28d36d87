#include "collective/address.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/settings.h"
#include "collective/errors.h"

enum { FIRST_PORT = 1024, LAST_PORT = 65535 };

static bool is_v4(const belay_address *address) { return address->any.sa_family == AF_INET; }

belay_address belay_address_loopback(void) {
  belay_address address = {.v6 = {0}};
  address.v4.sin_family = AF_INET;
  address.v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  return address;
}

bool belay_address_is_valid(const belay_address *address) {
  return is_v4(address) || address->any.sa_family == AF_INET6;
}

bool belay_address_is_loopback(const belay_address *address) {
  return is_v4(address) ? ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET
                        : IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}

// The port is at the same offset in both families.
void belay_address_set_port(belay_address *address, int port) {
  address->v4.sin_port = htons((uint16_t)port);
}

bool belay_address_parse(const char *text, belay_address *out_address) {
  size_t length = 0;
  text = belay_trim(text, &length);
  char trimmed[INET6_ADDRSTRLEN];
  if (snprintf(trimmed, sizeof trimmed, "%.*s", (int)length, text) >= (int)sizeof trimmed)
    return false;
  belay_address address = {.v6 = {0}};
  if (inet_pton(AF_INET, trimmed, &address.v4.sin_addr) == 1)
    address.any.sa_family = AF_INET;
  else if (inet_pton(AF_INET6, trimmed, &address.v6.sin6_addr) == 1)
    address.any.sa_family = AF_INET6;
  else
    return false;
  *out_address = address;
  return true;
}

belay_address_words belay_address_text(const belay_address *address) {
  belay_address_words words = {""};
  const void *number =
      is_v4(address) ? (const void *)&address->v4.sin_addr : (const void *)&address->v6.sin6_addr;
  (void)inet_ntop(address->any.sa_family, number, words.text, sizeof words.text);
  if (address->v4.sin_port != 0)
    belay_text_append(words.text, sizeof words.text, " port %d", ntohs(address->v4.sin_port));
  return words;
}

// ---- Interfaces

// Gives the first address of `family` on an interface that is up and that `suits`.
static bool find(int family, bool (*suits)(const char *, const belay_address *, const void *),
                 const void *wanted, belay_address *out_address, char out_name[IF_NAMESIZE]) {
  struct ifaddrs *all = NULL;
  if (getifaddrs(&all) != 0) return false;
  bool is_found = false;
  for (const struct ifaddrs *each = all; each && !is_found; each = each->ifa_next) {
    if (!each->ifa_addr || each->ifa_addr->sa_family != family || !(each->ifa_flags & IFF_UP))
      continue;
    *out_address = (belay_address){.v6 = {0}};
    memcpy(out_address, each->ifa_addr,
           family == AF_INET ? sizeof out_address->v4 : sizeof out_address->v6);
    (void)snprintf(out_name, IF_NAMESIZE, "%s", each->ifa_name);
    is_found = (family == AF_INET || !IN6_IS_ADDR_LINKLOCAL(&out_address->v6.sin6_addr)) &&
               suits(each->ifa_name, out_address, wanted);
  }
  freeifaddrs(all);
  return is_found;
}

static bool has_address(const char *name, const belay_address *address, const void *wanted) {
  const belay_address *other = wanted;
  (void)name;
  if (belay_address_is_loopback(other)) return belay_address_is_loopback(address);
  return is_v4(address) ? address->v4.sin_addr.s_addr == other->v4.sin_addr.s_addr
                        : IN6_ARE_ADDR_EQUAL(&address->v6.sin6_addr, &other->v6.sin6_addr);
}

bool belay_address_interface(const belay_address *address, char out_name[IF_NAMESIZE]) {
  belay_address found;
  return find(address->any.sa_family, has_address, address, &found, out_name);
}

// The setting lists prefixes of names. A leading ^ excludes them, and = makes them whole names.
static bool has_name(const char *name, const belay_address *address, const void *wanted) {
  const char *list = (const char *)wanted + strspn(wanted, " \t");
  const bool excludes = *list == '^';
  const bool is_exact = list[excludes] == '=';
  if (excludes && belay_address_is_loopback(address)) return false;
  static const char separators[] = ", \t\r\n";
  for (list += excludes + is_exact; *(list += strspn(list, separators));) {
    const size_t length = strcspn(list, separators);
    if (strncmp(name, list, length) == 0 && (!is_exact || name[length] == '\0')) return !excludes;
    list += length;
  }
  return excludes;
}

belay_status belay_address_configure(belay_address *address) {
  char name[IF_NAMESIZE];
  if (belay_setting_is_set("HCCL_IF_IP")) {
    const char *text = getenv("HCCL_IF_IP");
    if (belay_address_parse(text, address) && belay_address_interface(address, name))
      return BELAY_OK;
    return belay_fail(BELAY_HCCL(PARA),
                      "HCCL_IF_IP is \"%.100s\", but must be an IP address of this machine", text);
  }
  if (!belay_setting_is_set("HCCL_SOCKET_IFNAME")) return BELAY_OK;
  const char *list = getenv("HCCL_SOCKET_IFNAME");
  if (find(AF_INET, has_name, list, address, name) || find(AF_INET6, has_name, list, address, name))
    return BELAY_OK;
  return belay_fail(BELAY_HCCL(PARA),
                    "HCCL_SOCKET_IFNAME is \"%.100s\", but must match an interface of this machine "
                    "that is up and has an address",
                    list);
}

// ---- Ports

static bool parse_ranges(const char *text, belay_ports *ports) {
  for (char *end = NULL; ports->range_count < BELAY_MAX_PORT_RANGES; text = end + 1) {
    const long first = strtol(text, &end, 10);
    end += strspn(end, " ");
    const long last = *end == '-' ? strtol(end + 1, &end, 10) : first;
    if (first < 1 || last < first || last > LAST_PORT) return false;
    ports->ranges[ports->range_count].first = (int)first;
    ports->ranges[ports->range_count++].last = (int)last;
    end += strspn(end, " \t\r\n");
    if (*end != ',') return *end == '\0';
  }
  return false;
}

belay_status belay_ports_configure(belay_ports *out_ports) {
  *out_ports = (belay_ports){0};
  size_t length = 0;
  const char *text = belay_trim(getenv("HCCL_HOST_SOCKET_PORT_RANGE"), &length);
  if (length > 0) {
    if (belay_is_word(text, length, "auto") || parse_ranges(text, out_ports)) return BELAY_OK;
    return belay_fail(BELAY_HCCL(PARA),
                      "HCCL_HOST_SOCKET_PORT_RANGE is \"%.100s\", but must be auto, or up to %d "
                      "ports and ranges such as 60000-60050,60100",
                      text, BELAY_MAX_PORT_RANGES);
  }
  int64_t base = 0;
  BELAY_TRY(belay_setting_integer("HCCL_IF_BASE_PORT", FIRST_PORT,
                                  LAST_PORT + 1 - BELAY_BASE_PORT_COUNT, 0, &base));
  if (base != 0)
    *out_ports = (belay_ports){1, {{(int)base, (int)base + BELAY_BASE_PORT_COUNT - 1}}};
  return BELAY_OK;
}
