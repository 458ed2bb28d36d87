#include "check/running.h"

#include <stdlib.h>
#include <string.h>

#include "base/table.h"
#include "check/checker.h"
#include "check/contents.h"
#include "check/judge.h"
#include "check/nonfinite.h"
#include "check/report.h"

// A command that is queued and has not ended. The queues' sizes bound their number.
typedef struct watch {
  belay_work *work;
  belay_ref *snapshot;  // of a host call's stream
  // Among those that touch host memory or call the host.
  struct watch *next;
  struct watch **link;
} watch;

static belay_table watches;  // by serial number
static watch *on_host;
static bool has_lost_one;  // so nothing is sure about host buffers
static atomic_bool has_found_nan;

static bool looks_for_nan(void) { return belay_rule_is_on(BELAY_RULE_NAN) && !has_found_nan; }

// Whether no queued work, and no callback, may yet do something that conflicts with `access`.
static bool has_to_itself(const belay_access *access) {
  for (const watch *other = on_host; other; other = other->next)
    if (other->work->access_count == 0 || belay_work_conflict(other->work, access)) return false;
  return !has_lost_one;
}

static uint64_t hash_source(const belay_copy_command *copy) {
  uint64_t hash = 0;
  for (size_t row = 0; row < copy->row_count; ++row)
    hash = belay_hash_bytes(hash, (const char *)copy->source + row * copy->source_pitch_bytes,
                            copy->row_bytes);
  return hash;
}

static void prepare_copy(const belay_copy_command *copy, belay_work *work) {
  const belay_access *to = &work->accesses[0];
  const belay_access *from = work->access_count > 1 ? &work->accesses[1] : NULL;
  if (from && (from->flags & BELAY_ACCESS_ON_HOST) && belay_rule_is_on(BELAY_RULE_HOST_RACE) &&
      has_to_itself(from)) {
    work->is_hashed = true;
    work->upload_hash = hash_source(copy);
  }
  const bool is_download =
      (to->flags & BELAY_ACCESS_ON_HOST) && from && !(from->flags & BELAY_ACCESS_ON_HOST);
  if (is_download && belay_rule_is_on(BELAY_SWITCH_POISON) && has_to_itself(to))
    for (size_t row = 0; row < copy->row_count; ++row)
      memset((char *)copy->destination + row * copy->destination_pitch_bytes, BELAY_POISON_BYTE,
             copy->row_bytes);
}

void belay_running_expect(const belay_command *command, belay_work *work, belay_order *order) {
  bool needs_host = command->kind == BELAY_COMMAND_HOST_CALL;
  for (int32_t i = 0; i < work->access_count; ++i)
    needs_host = needs_host || (work->accesses[i].flags & BELAY_ACCESS_ON_HOST);
  if (!needs_host && !(work->digest && looks_for_nan())) return;
  watch *added = calloc(1, sizeof *added);
  if (!added || !belay_table_put(&watches, command->serial, added)) {
    free(added);
    has_lost_one = true;
    return;
  }
  ++work->references;
  added->work = work;
  if (command->kind == BELAY_COMMAND_HOST_CALL)
    added->snapshot = belay_order_snapshot(order, command->stream);
  if (command->kind == BELAY_COMMAND_COPY) prepare_copy(&command->copy, work);
  if (!needs_host) return;
  added->next = on_host;
  added->link = &on_host;
  if (on_host) on_host->link = &added->next;
  on_host = added;
}

static void destroy_watch(void *value) {
  watch *self = value;
  if (self->link) *self->link = self->next;
  if (self->next) self->next->link = self->link;
  belay_ref_release(self->snapshot);
  belay_work_release(self->work);
  free(self);
}

static void check_upload(const belay_copy_command *copy, const belay_work *work) {
  if (!work->is_hashed || hash_source(copy) == work->upload_hash) return;
  belay_report(
      &(belay_finding){BELAY_RULE_HOST_RACE, belay_party_of(NULL, work, &work->accesses[1]),
                       .fix = "Wait for the stream, or for an event recorded after the copy, "
                              "before changing the buffer."},
      "the pinned source of %s on stream %d changed before the copy ran", work->site.call,
      work->stream_id);
}

void belay_running_observe(const belay_activity *activity, belay_order *order) {
  const belay_command *command = activity->command;
  const bool begins = activity->kind == BELAY_ACTIVITY_COMMAND_BEGIN;
  const bool is_launch = command->kind == BELAY_COMMAND_LAUNCH;
  if (!belay_command_can_pause(command)) belay_judge_enter(begins ? command->serial : 0);
  if (!command->stream || (is_launch && begins && !looks_for_nan())) return;
  belay_checker_lock();
  watch *self = belay_table_get(&watches, command->serial);
  if (!self) {
    // Nothing is expected of it.
  } else if (!begins) {
    const bool has_run =
        activity->kind == BELAY_ACTIVITY_COMMAND_END && activity->status == BELAY_OK;
    if (has_run && self->work->has_finite_inputs && looks_for_nan())
      has_found_nan = belay_nonfinite_check_outputs(self->work);
    destroy_watch(belay_table_take(&watches, command->serial));
  } else if (is_launch) {
    self->work->has_finite_inputs = belay_nonfinite_inputs_are_finite(command->launch);
  } else if (command->kind == BELAY_COMMAND_HOST_CALL) {
    // The callback is the host, and knows that its stream has come this far.
    belay_order_follow(order, NULL, self->snapshot);
  } else if (command->kind == BELAY_COMMAND_COPY) {
    check_upload(&command->copy, self->work);
  }
  belay_checker_unlock();
}

void belay_running_forget(void) { belay_table_deinit(&watches, destroy_watch); }
