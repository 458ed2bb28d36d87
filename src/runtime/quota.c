#include "runtime/quota.h"

#include "runtime/runtime.h"

static const struct {
  belay_chip_fact fact;
  const char *name;
  const char *holders;
} resources[BELAY_RESOURCE_COUNT] = {
    [BELAY_RESOURCE_STREAM] = {BELAY_FACT_STREAMS, "streams",
                               "contexts, streams and graphs that are not destroyed"},
    [BELAY_RESOURCE_EVENT] = {BELAY_FACT_SYNC_EVENTS, "events that order streams",
                              "those that are not destroyed"},
};

// Events and graphs outlive aclFinalize, and so do these.
static atomic_int taken[BELAY_RESOURCE_COUNT][BELAY_MAX_DEVICES];

belay_status belay_quota_take(belay_resource resource, int32_t device_id, int32_t count,
                              int32_t code, const char *call, belay_quota *out_quota) {
  belay_quota quota = {resource, belay_runtime.devices[device_id].ordinal, count};
  const int32_t total = atomic_fetch_add(&taken[resource][quota.ordinal], count) + count;
  belay_chip_rule rule = belay_chip_rule_needing(resources[resource].fact, total, code);
  rule.call = call;
  const belay_status status =
      belay_chip_refuse(rule, "device %d would have %d %s, counting %s", device_id, total,
                        resources[resource].name, resources[resource].holders);
  if (status == BELAY_OK)
    *out_quota = quota;
  else
    belay_quota_return(&quota);
  return status;
}

void belay_quota_return(belay_quota *quota) {
  taken[quota->resource][quota->ordinal] -= quota->count;
  quota->count = 0;
}
