#include "check/commands.h"

#include <inttypes.h>

#include "check/captures.h"
#include "check/contents.h"
#include "check/guards.h"
#include "check/judge.h"
#include "check/memory.h"
#include "check/objects.h"
#include "check/operands.h"
#include "check/races.h"
#include "check/reads.h"
#include "check/report.h"
#include "check/running.h"
#include "check/torch.h"
#include "executor/observed.h"
#include "runtime/handle.h"
#include "runtime/stream.h"

static _Thread_local struct phase_two {
  const struct belay_executor_state *executor;  // null outside it
  belay_site site;
  belay_range workspace;    // as the program passed it
  int64_t workspace_bytes;  // that the operator was given and may use
} phase_two;

static uint32_t peers[BELAY_MAX_DEVICES];  // by ordinal: the devices whose memory it may use

void belay_commands_observe_phase_two(const belay_activity *activity) {
  const struct belay_executor_state *executor = activity->executor;
  if (activity->kind == BELAY_ACTIVITY_PHASE_TWO_END) {
    if (activity->status == BELAY_OK) belay_objects_launched(executor, phase_two.site);
    phase_two.executor = NULL;
    return;
  }
  const belay_executor_facts facts = belay_executor_facts_of(executor);
  const uint64_t asked_bytes = facts.asked_bytes;
  const uint64_t given_bytes = activity->memory->size_bytes;
  phase_two = (struct phase_two){executor, belay_site_here(belay_lasting_name(facts.name)),
                                 belay_range_at(activity->memory->address, given_bytes),
                                 (int64_t)(given_bytes < asked_bytes ? given_bytes : asked_bytes)};
  belay_operands_check(executor, activity->memory, phase_two.site);
}

// ---- Devices

static int32_t ordinal_of(int32_t device_id) { return belay_runtime.devices[device_id].ordinal; }

void belay_commands_set_peer_access(int32_t peer_ordinal, bool is_allowed) {
  const int32_t device_id = belay_current_device_id();
  if (device_id < 0) return;
  uint32_t *allowed = &peers[ordinal_of(device_id)];
  *allowed = is_allowed ? *allowed | 1U << peer_ordinal : *allowed & ~(1U << peer_ordinal);
}

void belay_commands_report_no_device(belay_site site) {
  belay_report(&(belay_finding){BELAY_RULE_WRONG_CONTEXT,
                                {.site = site},
                                .fix = "Call aclrtSetDevice or aclrtSetCurrentContext first, on "
                                       "each thread that uses a device."},
               "%s is called on a thread that has no device", site.call);
}

static void check_thread(belay_site site, const belay_stream *stream, bool is_launch) {
  const int32_t device_id = belay_current_device_id();
  if (device_id < 0)
    belay_commands_report_no_device(site);
  else if (stream && stream->device_id != device_id)
    belay_report(
        &(belay_finding){
            BELAY_RULE_WRONG_CONTEXT,
            {.site = site},
            {{.role = "the stream was made by", .site = belay_objects_origin(stream->handle)}},
            .fix = "Call aclrtSetDevice with the stream's device first, or use a "
                   "stream of the current one."},
        "%s queues work on stream %d of device %d, but the thread is on device %d", site.call,
        stream->id, stream->device_id, device_id);
  else if (stream && is_launch && phase_two.executor)
    belay_objects_check_device(phase_two.executor, site, device_id);
}

// False if the operand is in the memory of a device that is no peer.
static bool check_operand_device(const belay_work *work, const belay_access *access,
                                 int32_t ordinal, const belay_stream *stream) {
  const int32_t own = ordinal_of(stream->device_id);
  if (ordinal < 0 || ordinal == own || (peers[own] >> ordinal & 1)) return true;
  const belay_region *region = belay_regions_find_block(access->range.begin);
  belay_report(
      &(belay_finding){
          BELAY_RULE_WRONG_CONTEXT,
          belay_party_of(NULL, work, access),
          {{.role = "allocated by", .site = region ? region->made : (belay_site){0}}},
          .fix = "Copy it to the stream's device, or call aclrtDeviceEnablePeerAccess."},
      "%s runs on device %d, but %s is in the memory of another", work->site.call,
      stream->device_id, access->name);
  return false;
}

// ---- Memory

static belay_side side_of(const belay_command *command, int32_t access) {
  if (command->kind != BELAY_COMMAND_COPY)
    return command->kind == BELAY_COMMAND_LAUNCH ? BELAY_SIDE_DEVICE : BELAY_SIDE_ANY;
  const bool is_source = access == 1;
  switch (command->copy.direction) {
    case ACL_MEMCPY_DEFAULT: return BELAY_SIDE_ANY;
    case ACL_MEMCPY_HOST_TO_HOST: return BELAY_SIDE_HOST;
    case ACL_MEMCPY_HOST_TO_BUF_TO_DEVICE:
    case ACL_MEMCPY_HOST_TO_DEVICE: return is_source ? BELAY_SIDE_HOST : BELAY_SIDE_DEVICE;
    case ACL_MEMCPY_DEVICE_TO_HOST: return is_source ? BELAY_SIDE_DEVICE : BELAY_SIDE_HOST;
    default: return BELAY_SIDE_DEVICE;
  }
}

// A tensor's own address names its allocation, even if its offset leads into the next one.
static uintptr_t base_of(const belay_command *command, const belay_access *access) {
  if (!access->tensor || !phase_two.executor) return access->range.begin;
  const uintptr_t address = (uintptr_t)command->launch->buffers[access->buffer];
  const bool is_spilled =
      address - phase_two.workspace.begin < belay_range_bytes(phase_two.workspace);
  if (is_spilled) return access->range.begin;
  return address - (uintptr_t)belay_executor_tensor(phase_two.executor,
                                                    access->buffer - BELAY_BUFFER_FIRST_BOUND)
                       .offset_bytes;
}

static belay_status check_places(const belay_command *command, belay_work *work,
                                 const belay_stream *stream) {
  const belay_access *faulty = NULL;
  for (int32_t i = 0; i < work->access_count; ++i) {
    belay_access *access = &work->accesses[i];
    if (access->flags & BELAY_ACCESS_VAGUE) continue;
    const belay_placement_verdict verdict =
        belay_regions_check(work->site, access, base_of(command, access), side_of(command, i));
    if (verdict.is_on_host) access->flags |= BELAY_ACCESS_ON_HOST;
    // A GPU would fault on it, and then refuse all later work.
    const bool is_foreign = work->digest && stream &&
                            !check_operand_device(work, access, verdict.ordinal, stream) &&
                            !belay_runtime.backend->shares_host_memory;
    const bool is_unused = (access->flags & BELAY_ACCESS_WORKSPACE) &&
                           command->launch->program->workspace_size_bytes == 0;
    if ((verdict.would_fault || is_foreign) && !is_unused) faulty = access;
  }
  if (!faulty) return BELAY_OK;
  return belay_fail(work->digest ? BELAY_INVALID_ARGUMENT : BELAY_RT_INVALID_ARGUMENT,
                    "%s is the %zu bytes at %#" PRIxPTR
                    ", but must lie in an allocation that the device reaches; the checker has not "
                    "run the work",
                    faulty->name, belay_range_bytes(faulty->range), faulty->range.begin);
}

static void check_copy_overlap(const belay_work *work) {
  const belay_access *to = &work->accesses[0];
  const belay_access *from = &work->accesses[1];
  if (belay_accesses_meet(to, from) && !belay_views_coincide(&to->view, &from->view))
    belay_report(
        &(belay_finding){
            BELAY_RULE_OVERLAP, belay_party_of(NULL, work, to), .second_access = from,
            .fix = "Copy through other memory: a copy moves its bytes in no fixed order."},
        "%s writes dst over src", work->site.call);
}

// ---- A whole command

static belay_site site_of(const belay_command *command, bool is_queued) {
  if (phase_two.executor) return phase_two.site;
  const belay_digest *digest = NULL;
  switch (command->kind) {
    case BELAY_COMMAND_LAUNCH:
      digest = (const belay_digest *)command->launch->program->checker_digest;
      return belay_site_here(digest ? digest->name : "a launch");
    case BELAY_COMMAND_COPY:
      if (command->copy.row_count > 1)
        return belay_site_here(is_queued ? "aclrtMemcpy2dAsync" : "aclrtMemcpy2d");
      return belay_site_here(is_queued ? "aclrtMemcpyAsync" : "aclrtMemcpy");
    case BELAY_COMMAND_FILL: return belay_site_here(is_queued ? "aclrtMemsetAsync" : "aclrtMemset");
    case BELAY_COMMAND_HOST_CALL: return belay_site_here("a callback");
    case BELAY_COMMAND_STORE:
      return belay_site_here(command->word.own ? "aclrtRecordEvent" : "aclrtValueWrite");
    case BELAY_COMMAND_AWAIT:
      return belay_site_here(command->word.own ? "aclrtStreamWaitEvent" : "aclrtValueWait");
    case BELAY_COMMAND_UPDATE: return belay_site_here("aclmdlRICaptureTaskUpdateEnd");
    default: return belay_site_here("aclmdlRIExecuteAsync");
  }
}

// The commands of a group were checked as they were captured, but for what they read.
static void check_group_contents(const belay_command *command, const belay_work *work) {
  const belay_command_list *replacement = command->group.replacement;
  const belay_command_list *list = replacement ? replacement : command->group.group->checker_view;
  for (const belay_command_node *node = list->first; node; node = node->next) {
    belay_work *member = belay_work_create(&node->command, work->site, work->stream_id, -1);
    if (!member) continue;
    member->is_unsure = work->is_unsure || replacement || !member->digest;
    belay_reads_check(&node->command, member);
    belay_work_release(member);
  }
}

static belay_status check_work(const belay_activity *activity, const belay_stream *stream,
                               belay_work *work, belay_order *order) {
  const belay_command *command = activity->command;
  if (command->kind != BELAY_COMMAND_HOST_CALL)
    check_thread(work->site, stream, work->digest != NULL);
  if (!stream) belay_captures_check_blocking(work->site.call, false);
  if (belay_command_is_work(command)) BELAY_TRY(check_places(command, work, stream));
  if (command->kind == BELAY_COMMAND_COPY && !phase_two.executor) check_copy_overlap(work);
  if (activity->kind == BELAY_ACTIVITY_CAPTURE) {
    if (command->kind == BELAY_COMMAND_AWAIT) belay_captures_lose_order(activity->graph);
    order = belay_captures_order(activity->graph);
    if (order) belay_races_check(order, activity->stream, work);
    return BELAY_OK;
  }
  work->is_unsure = work->is_unsure || belay_races_is_held(activity->stream);
  belay_races_submit(order, activity->stream, command, work);
  if (belay_command_has_group(command))
    check_group_contents(command, work);
  else
    belay_reads_check(command, work);
  if (stream) belay_running_expect(command, work, order);
  return BELAY_OK;
}

// Whether a replay's `command` is in the body of a condition.
static bool is_in_body(const belay_command *command) {
  static _Thread_local uint64_t body_count;
  if (body_count > 0) return body_count-- > 0;
  if (command->kind == BELAY_COMMAND_BRANCH) body_count = command->word.value;
  return false;
}

belay_status belay_commands_check(const belay_activity *activity, belay_order *order) {
  const belay_command *command = activity->command;
  if (command->kind == BELAY_COMMAND_WAIT) {
    belay_races_submit(order, activity->stream, command, NULL);
    return BELAY_OK;
  }
  if (command->kind == BELAY_COMMAND_LAUNCH && !command->launch->program->checker_digest &&
      !phase_two.executor)
    command->launch->program->checker_digest =
        (belay_ref *)belay_digest_create_bare(command->launch->program);
  belay_torch_before_command();
  if (command->kind == BELAY_COMMAND_HOST_CALL) belay_guards_end_unnumbered_downloads();
  const belay_stream *stream = belay_handle_peek(activity->stream, BELAY_HANDLE_STREAM);
  const belay_site site = site_of(command, stream != NULL);
  if (command->serial != 0) belay_judge_expect(command->serial, site);
  const bool may_be_skipped = is_in_body(command);
  belay_work *work = belay_work_create(command, site, stream ? stream->id : -1,
                                       phase_two.executor ? phase_two.workspace_bytes : -1);
  if (!work) {
    // Its outputs are unknown, so no later poison or claim would be safe.
    belay_contents_forget(BELAY_EVERYWHERE);
    return BELAY_OK;
  }
  work->is_unsure = may_be_skipped;
  const belay_status status = check_work(activity, stream, work, order);
  belay_work_release(work);
  return status;
}
