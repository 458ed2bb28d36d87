// Rank tables: JSON files that list a job's servers and their devices.
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/settings.h"
#include "base/table.h"
#include "collective/bootstrap.h"
#include "collective/errors.h"

enum { MAX_TABLE_BYTES = 16 << 20, DEFAULT_BASE_PORT = 60000 };

typedef struct table {
  int32_t rank_count;
  int32_t server_count;
  const json_t *first_server;  // that of rank 0
  int64_t first_device;
  // What all ranks agree on, however each one's copy of the file is laid out.
  uint64_t places[BELAY_MAX_RANKS];
} table;

static belay_status wrong(const char *member, const json_t *value, const char *expected) {
  return belay_fail(BELAY_HCCL(PARA), "%s is %s, but must be %s", member,
                    belay_json_describe(value).text, expected);
}

static belay_status read_number(const json_t *object, const char *member, int64_t *out_number) {
  const json_t *value = json_object_get(object, member);
  if (belay_json_as_integer(value, out_number) && *out_number >= 0) return BELAY_OK;
  return wrong(member, value, "a whole number, not below 0");
}

static belay_status read_list(const json_t *object, const char *member, const json_t **out_list) {
  *out_list = json_object_get(object, member);
  return json_array_size(*out_list) > 0 ? BELAY_OK
                                        : wrong(member, *out_list, "a list that is not empty");
}

static belay_status read_server(const json_t *server, table *self) {
  const json_t *id = json_object_get(server, "server_id");
  if (!json_is_string(id)) return wrong("server_id", id, "a string");
  const uint64_t hash = belay_hash_bytes(0, json_string_value(id), json_string_length(id));
  const json_t *devices = NULL;
  BELAY_TRY(read_list(server, "device", &devices));
  for (size_t i = 0; i < json_array_size(devices); ++i, ++self->rank_count) {
    int64_t rank = 0;
    int64_t device = 0;
    BELAY_TRY(read_number(json_array_get(devices, i), "rank_id", &rank));
    BELAY_TRY(read_number(json_array_get(devices, i), "device_id", &device));
    if (rank >= BELAY_MAX_RANKS)
      return belay_fail(BELAY_HCCL(PARA), "rank_id is %lld, but must be below %d", (long long)rank,
                        BELAY_MAX_RANKS);
    if (self->places[rank])
      return belay_fail(BELAY_HCCL(PARA), "rank_id %d is given twice", (int)rank);
    self->places[rank] = belay_hash_word(hash, (uint64_t)device) | 1;
    if (rank != 0) continue;
    self->first_server = server;
    self->first_device = device;
  }
  return BELAY_OK;
}

static belay_status read_table(const json_t *root, table *self) {
  const json_t *status = json_object_get(root, "status");
  if (!json_is_string(status) || strcmp(json_string_value(status), "completed") != 0)
    return wrong("status", status, "\"completed\"");
  const json_t *servers = NULL;
  BELAY_TRY(read_list(root, "server_list", &servers));
  for (; (size_t)self->server_count < json_array_size(servers); ++self->server_count)
    BELAY_TRY(read_server(json_array_get(servers, (size_t)self->server_count), self));
  int64_t stated_count = self->server_count;
  if (json_object_get(root, "server_count"))
    BELAY_TRY(read_number(root, "server_count", &stated_count));
  if (stated_count != self->server_count)
    return belay_fail(BELAY_HCCL(PARA), "server_count is %lld, but server_list has %d",
                      (long long)stated_count, self->server_count);
  for (int32_t rank = 0; rank < self->rank_count; ++rank)
    if (!self->places[rank])
      return belay_fail(BELAY_HCCL(PARA), "it lists %d devices, but none has rank_id %d",
                        self->rank_count, rank);
  return BELAY_OK;
}

// One server needs no network, whatever addresses the table gives.
static belay_status find_address(const table *self, belay_address *out_address) {
  *out_address = belay_address_loopback();
  if (self->server_count == 1) return BELAY_OK;
  const char *member = json_object_get(self->first_server, "host_ip") ? "host_ip" : "server_id";
  const json_t *value = json_object_get(self->first_server, member);
  if (belay_address_parse(json_string_value(value), out_address)) return BELAY_OK;
  return wrong(member, value, "the IP address of rank 0's server, as there are several");
}

// No random token can travel ahead of such a bootstrap, so the table stands for one.
static void derive_token(const table *self, uint8_t out_token[BELAY_TOKEN_BYTES]) {
  size_t length = 0;
  const char *secret = belay_trim(getenv("BELAY_HCCL_SECRET"), &length);
  for (size_t i = 0; i < BELAY_TOKEN_BYTES; i += sizeof(uint64_t)) {
    const uint64_t word =
        belay_hash_bytes(belay_hash_bytes(i, secret, length), self->places, sizeof self->places);
    memcpy(out_token + i, &word, sizeof word);
  }
}

// As on an NPU, jobs on different devices of one machine get different ports.
static belay_status find_venue(const table *self, belay_venue *out_venue) {
  *out_venue = (belay_venue){.magic = BELAY_VENUE_MAGIC, .is_agreed = true};
  BELAY_TRY(find_address(self, &out_venue->address));
  derive_token(self, out_venue->token);
  belay_ports ports;
  BELAY_TRY(belay_ports_configure(&ports));
  const int first = ports.range_count > 0 ? ports.ranges[0].first : DEFAULT_BASE_PORT;
  const int count =
      ports.range_count > 0 ? ports.ranges[0].last - first + 1 : BELAY_BASE_PORT_COUNT;
  belay_address_set_port(&out_venue->address, first + (int)(self->first_device % count));
  return BELAY_OK;
}

belay_status belay_rank_table_read(const char *path, belay_venue *out_venue,
                                   int32_t *out_rank_count) {
  json_t *root = NULL;
  switch (belay_json_read("clusterInfo", path, MAX_TABLE_BYTES, &root)) {
    case BELAY_TEXT_FILE_READ: break;
    case BELAY_TEXT_FILE_UNREADABLE: return BELAY_HCCL(OPEN_FILE_FAILURE);
    case BELAY_TEXT_FILE_NO_MEMORY: return BELAY_OUT_OF_MEMORY;
    default: return BELAY_HCCL(PARA);
  }
  table self = {0};
  belay_status status = read_table(root, &self);
  if (status == BELAY_OK) status = find_venue(&self, out_venue);
  if (status != BELAY_OK) belay_message_set("the rank table \"%.300s\": %s", path, belay_message());
  json_decref(root);
  *out_rank_count = self.rank_count;
  return status;
}
