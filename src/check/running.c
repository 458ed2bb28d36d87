#include "check/running.h"

#include <stdlib.h>
#include <string.h>

#include "base/table.h"
#include "check/checker.h"
#include "check/contents.h"
#include "check/guards.h"
#include "check/judge.h"
#include "check/nonfinite.h"
#include "check/races.h"
#include "check/report.h"

// A command that is queued and has not ended. The queues' sizes bound their number.
typedef struct watch {
  belay_work *work;
  belay_ref *snapshot;  // of a host call's stream
  bool calls_host;
} watch;

// Host memory that queued work uses. Uses that meet are merged, which errs towards "in use".
typedef struct claim {
  belay_range range;
  int64_t count;
} claim;

static belay_table watches;               // by serial number
static atomic_int_least64_t watch_count;  // spares most commands the lock
static belay_ranges host_reads = {.entry_bytes = sizeof(claim)};
static belay_ranges host_writes = {.entry_bytes = sizeof(claim)};
static int64_t host_call_count;
static bool has_lost_one;  // so nothing is sure about host buffers
static atomic_bool has_found_nan;

static bool looks_for_nan(void) { return belay_rule_is_on(BELAY_RULE_NAN) && !has_found_nan; }

static void add_claim(belay_ranges *claims, belay_range range) {
  claim merged = {range, 1};
  for (const claim *each = belay_ranges_first(claims, range); each;
       each = belay_ranges_next(range, each)) {
    if (each->range.begin < range.begin) merged.range.begin = each->range.begin;
    if (each->range.end > range.end) merged.range.end = each->range.end;
    merged.count += each->count;
  }
  if (!belay_ranges_put(claims, &merged)) has_lost_one = true;
}

static void drop_claim(belay_ranges *claims, belay_range range) {
  claim *found = belay_ranges_find(claims, range.begin);
  if (found && --found->count == 0) belay_ranges_erase(claims, found->range);
}

static void visit_claims(const belay_work *work, void (*visit)(belay_ranges *, belay_range)) {
  for (const belay_access *each = work->accesses; each < work->accesses + work->access_count;
       ++each)
    if (each->flags & BELAY_ACCESS_ON_HOST)
      visit(belay_access_writes(each) ? &host_writes : &host_reads, each->range);
}

bool belay_running_leaves_alone(belay_range range, bool is_to_be_written) {
  return !has_lost_one && host_call_count == 0 && !belay_ranges_first(&host_writes, range) &&
         !(is_to_be_written && belay_ranges_first(&host_reads, range));
}

static uint64_t hash_source(const belay_copy_command *copy) {
  uint64_t hash = 0;
  for (size_t row = 0; row < copy->row_count; ++row)
    hash = belay_hash_bytes(hash, (const char *)copy->source + row * copy->source_pitch_bytes,
                            copy->row_bytes);
  return hash;
}

static void prepare_copy(const belay_command *command, belay_work *work) {
  const belay_copy_command *copy = &command->copy;
  const belay_access *to = &work->accesses[0];
  const belay_access *from = &work->accesses[1];
  if ((from->flags & BELAY_ACCESS_ON_HOST) && belay_rule_is_on(BELAY_RULE_HOST_RACE) &&
      belay_running_leaves_alone(from->range, false)) {
    belay_guards_open(from->range);
    work->is_hashed = true;
    work->upload_hash = hash_source(copy);
  }
  const bool is_download =
      (to->flags & BELAY_ACCESS_ON_HOST) && !(from->flags & BELAY_ACCESS_ON_HOST);
  if (!is_download || !belay_running_leaves_alone(to->range, true)) return;
  belay_guards_open(to->range);
  for (size_t row = 0; belay_rule_is_on(BELAY_SWITCH_POISON) && row < copy->row_count; ++row)
    memset((char *)copy->destination + row * copy->destination_pitch_bytes, BELAY_POISON_BYTE,
           copy->row_bytes);
  if (belay_range_bytes(to->range) == belay_copy_bytes(copy))
    belay_guards_add_download(to->range, work->site, command->serial);
}

void belay_running_expect(const belay_command *command, belay_work *work, belay_order *order) {
  const bool calls_host = command->kind == BELAY_COMMAND_HOST_CALL;
  bool needs_host = calls_host;
  for (int32_t i = 0; i < work->access_count; ++i)
    needs_host = needs_host || (work->accesses[i].flags & BELAY_ACCESS_ON_HOST);
  if (!needs_host && !(work->digest && looks_for_nan())) return;
  watch *added = malloc(sizeof *added);
  if (!added || !belay_table_put(&watches, command->serial, added)) {
    free(added);
    has_lost_one = true;
    return;
  }
  ++work->references;
  const bool knows_past = calls_host && !work->is_unsure;
  *added =
      (watch){work, knows_past ? belay_order_snapshot(order, command->stream) : NULL, calls_host};
  ++watch_count;
  host_call_count += calls_host;
  if (command->kind == BELAY_COMMAND_COPY && !work->is_unsure) prepare_copy(command, work);
  visit_claims(work, add_claim);
}

static void destroy_watch(void *value) {
  watch *self = value;
  visit_claims(self->work, drop_claim);
  --watch_count;
  host_call_count -= self->calls_host;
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
  if (command->kind == BELAY_COMMAND_AWAIT && !begins) belay_races_pass(order, command);
  if (!command->stream || watch_count == 0 || (is_launch && begins && !looks_for_nan())) return;
  belay_checker_lock();
  watch *self = belay_table_get(&watches, command->serial);
  if (!self) {
    // Nothing is expected of it.
  } else if (!begins) {
    const bool has_run =
        activity->kind == BELAY_ACTIVITY_COMMAND_END && activity->status == BELAY_OK;
    if (has_run && self->work->has_finite_inputs && looks_for_nan())
      has_found_nan = belay_nonfinite_check_outputs(self->work);
    if (command->kind == BELAY_COMMAND_COPY)
      belay_guards_end_download(self->work->accesses[0].range, command->serial);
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
