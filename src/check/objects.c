// A record outlives its handle until the handle's memory or slot is used again, so there are never
// many more records than the most handles that were alive at once.
#include "check/objects.h"

#include <stdlib.h>

#include "base/table.h"
#include "check/memory.h"
#include "check/report.h"
#include "executor/observed.h"
#include "runtime/handle.h"
#include "runtime/runtime.h"

typedef struct kind {
  const char *noun;
  const char *maker;
  const char *destroyer;
  bool is_runtime_handle;
} kind;

static const kind kinds[] = {
    [BELAY_OBJECT_EXECUTOR] = {"executor", NULL, "aclDestroyAclOpExecutor", false},
    [BELAY_OBJECT_TENSOR] = {"tensor", "aclCreateTensor", "aclDestroyTensor", false},
    [BELAY_OBJECT_SCALAR] = {"scalar", "aclCreateScalar", "aclDestroyScalar", false},
    [BELAY_OBJECT_ARRAY] = {"array", "aclCreate*Array", "aclDestroy*Array", false},
    [BELAY_OBJECT_TENSOR_LIST] = {"tensor list", "aclCreateTensorList", "aclDestroyTensorList",
                                  false},
    [BELAY_OBJECT_SCALAR_LIST] = {"scalar list", "aclCreateScalarList", "aclDestroyScalarList",
                                  false},
    [BELAY_OBJECT_STREAM] = {"stream", "aclrtCreateStream", "aclrtDestroyStream", true},
    [BELAY_OBJECT_EVENT] = {"event", "aclrtCreateEvent", "aclrtDestroyEvent", true},
    [BELAY_OBJECT_GRAPH] = {"graph", "aclmdlRICaptureEnd", "aclmdlRIDestroy", true},
    [BELAY_OBJECT_PHYSICAL_MEMORY] = {"physical memory handle", "aclrtMallocPhysical",
                                      "aclrtFreePhysical", true},
};
#define EXECUTOR (&kinds[BELAY_OBJECT_EXECUTOR])

typedef struct record {
  const void *handle;
  const kind *kind;
  uint64_t serial;
  belay_site made;
  belay_site ended;  // has no call while it lives
  bool is_inherited;

  // Of an executor.
  int32_t device_id;
  belay_site launched;
  bool is_used_up;  // by that launch

  // Of a tensor: the executor that it was last given to.
  const struct record *executor;
  uint64_t executor_serial;
} record;

static belay_table records;
static bool keeps_brief_sites;

void belay_objects_keep_brief_sites(void) { keeps_brief_sites = true; }

static belay_site site_of(const kind *type, const char *call) {
  return keeps_brief_sites && !type->is_runtime_handle ? belay_site_in_brief(call)
                                                       : belay_site_here(call);
}

// A runtime handle is never repeated, but its slot is.
static record *find(const void *handle) {
  record *found = belay_table_get(&records, (uintptr_t)handle);
  if (!found) found = belay_table_get(&records, (uintptr_t)belay_handle_slot_of(handle));
  return found && found->handle == handle ? found : NULL;
}

void belay_objects_create(belay_object_kind object_kind, const void *handle, const char *name) {
  static uint64_t last_serial;
  const kind *type = &kinds[object_kind];
  const uint64_t key =
      type->is_runtime_handle ? (uintptr_t)belay_handle_slot_of(handle) : (uintptr_t)handle;
  record *added = belay_table_get(&records, key);
  if (!added && (!(added = malloc(sizeof *added)) || !belay_table_put(&records, key, added))) {
    free(added);
    return;
  }
  const char *maker = type->maker ? type->maker : belay_lasting_name(name);
  *added = (record){.handle = handle,
                    .kind = type,
                    .serial = ++last_serial,
                    .made = site_of(type, maker),
                    .device_id = belay_current_device_id()};
}

void belay_objects_destroy(const void *handle) {
  record *found = find(handle);
  if (!found) return;
  found->ended = found->is_used_up ? found->launched : site_of(found->kind, found->kind->destroyer);
}

belay_site belay_objects_origin(const void *handle) {
  const record *found = find(handle);
  return found ? found->made : (belay_site){0};
}

// ---- The two phases

void belay_objects_plan(const struct belay_executor_state *executor) {
  const belay_executor_facts facts = belay_executor_facts_of(executor);
  const record *owner = find(facts.handle);
  for (int32_t i = 0; owner && i < facts.tensor_count; ++i) {
    const belay_tensor *handle = belay_executor_tensor(executor, i).handle;
    record *tensor = handle ? find(handle) : NULL;
    if (!tensor) continue;
    tensor->executor = owner;
    tensor->executor_serial = owner->serial;
  }
}

void belay_objects_check_device(const struct belay_executor_state *executor, belay_site site,
                                int32_t device_id) {
  const record *found = find(belay_executor_facts_of(executor).handle);
  if (!found || found->device_id < 0 || found->device_id == device_id) return;
  belay_report(&(belay_finding){BELAY_RULE_WRONG_CONTEXT,
                                {.site = site},
                                {{.role = "prepared by phase one of", .site = found->made}},
                                .fix = "Set the stream's device before phase one."},
               "%s launches an executor of device %d on a stream of device %d", site.call,
               found->device_id, device_id);
}

void belay_objects_launched(const struct belay_executor_state *executor, belay_site site) {
  const belay_executor_facts facts = belay_executor_facts_of(executor);
  record *found = find(facts.handle);
  if (!found) return;
  found->launched = site;
  found->is_used_up = !facts.is_repeatable;
}

void belay_objects_check_phase(const char *call, const void *tensor) {
  const record *found = find(tensor);
  const record *owner = found && !found->ended.call ? found->executor : NULL;
  if (!owner || owner->serial != found->executor_serial || owner->launched.call ||
      owner->ended.call)
    return;
  belay_report(
      &(belay_finding){BELAY_RULE_BETWEEN_PHASES,
                       {.site = belay_site_here(call)},
                       {{.role = "after phase one of", .site = owner->made}},
                       .fix = "Make the call before phase one or after phase two; "
                              "aclSetTensorAddr gives a repeatable executor a new address."},
      "%s is called on a tensor between the two phases of %s", call, owner->made.call);
}

// ---- Handles that have ended

void belay_objects_report_dead(const char *call, const void *handle, belay_dead_use use) {
  const record *found = find(handle);
  const char *noun = found ? found->kind->noun : "handle";
  belay_finding finding = {.self = {.site = belay_site_here(belay_lasting_name(call))}};
  const bool is_used_up = found && found->is_used_up;
  if (found) {
    finding.others[0] =
        (belay_party){.role = is_used_up ? "used up by" : "destroyed by", .site = found->ended};
    finding.others[1] = (belay_party){
        .role = found->kind == EXECUTOR ? "made by phase one of" : "made by", .site = found->made};
  }
  if (found && found->kind == EXECUTOR) {
    finding.rule = BELAY_RULE_EXECUTOR_REUSE;
    finding.fix = !is_used_up ? "Destroy a repeatable executor once, after its last launch."
                              : "Phase two ends an executor, unless aclSetAclOpExecutorRepeatable "
                                "was called on it after phase one.";
    belay_report(&finding, "%s is given an executor that %s", call,
                 is_used_up ? "phase two has used up" : "has been destroyed");
  } else if (use != BELAY_DEAD_USED) {
    finding.rule = BELAY_RULE_DOUBLE_DESTROY;
    finding.fix =
        "Destroy each handle once; a list owns its members, and destroys them with itself.";
    belay_report(&finding, "%s destroys the %s %p%s again", call, noun, handle,
                 use == BELAY_DEAD_MEMBER_DESTROYED ? ", a member of the list," : "");
  } else {
    finding.rule = BELAY_RULE_USE_AFTER_FREE;
    finding.fix = "Destroy a handle after its last use; a list destroys its members with itself.";
    belay_report(&finding, "%s is given the %s %p, which has been destroyed", call, noun, handle);
  }
}

// ---- Leaks

typedef struct leak {
  const char *noun;
  belay_site made;
  size_t count;
  size_t size_bytes;
} leak;

static belay_table leaks;

static void add_leak(const char *noun, belay_site made, size_t size_bytes) {
  const uint64_t key =
      belay_hash_word(belay_hash_word(0, (uintptr_t)made.call), (uintptr_t)made.stack);
  leak *group = belay_table_get(&leaks, key);
  if (!group && (!(group = calloc(1, sizeof *group)) || !belay_table_put(&leaks, key, group))) {
    free(group);
    return;
  }
  *group = (leak){noun, made, group->count + 1, group->size_bytes + size_bytes};
}

static void report_leak(void *value) {
  const leak *group = value;
  const belay_finding finding = {
      BELAY_RULE_LEAK,
      {.role = "made by", .site = group->made},
      .fix = group->noun == EXECUTOR->noun
                 ? "Launch each executor, and end a repeatable one with aclDestroyAclOpExecutor."
                 : "Destroy or free each one when the program is done with it."};
  const char *plural = group->count == 1 ? "" : "s";
  if (group->size_bytes > 0)
    belay_report(&finding, "%zu %s%s of %zu bytes in all, left at exit", group->count, group->noun,
                 plural, group->size_bytes);
  else
    belay_report(&finding, "%zu %s%s, left at exit", group->count, group->noun, plural);
  free(value);
}

void belay_objects_report_leaks(void) {
  for (size_t i = 0; i < records.capacity; ++i) {
    const record *each = records.entries[i].value;
    if (each && !each->ended.call && !each->is_inherited) add_leak(each->kind->noun, each->made, 0);
  }
  belay_regions_list_live(add_leak);
  belay_table_deinit(&leaks, report_leak);
}

void belay_objects_inherit(void) {
  for (size_t i = 0; i < records.capacity; ++i)
    if (records.entries[i].value) ((record *)records.entries[i].value)->is_inherited = true;
}
