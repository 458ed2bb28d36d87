// The checker's start and end, and which part of it takes each activity.
#include "check/checker.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>

#include "base/chip.h"
#include "base/fork.h"
#include "base/message.h"
#include "base/slab.h"
#include "check/captures.h"
#include "check/commands.h"
#include "check/guards.h"
#include "check/judge.h"
#include "check/memory.h"
#include "check/nonfinite.h"
#include "check/objects.h"
#include "check/python.h"
#include "check/races.h"
#include "check/report.h"
#include "check/running.h"
#include "check/symbols.h"
#include "check/torch.h"
#include "executor/observed.h"

enum { LEAST_WORKSPACE_BYTES = 512, HANDLE_QUARANTINE = 96 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local bool is_held;
static belay_order *order;

// What a thread's call has shown so far. A refusal is reported once the call has a name.
static _Thread_local struct {
  const belay_operator *op;
  const belay_argument *arguments;
  const void *dead_handle;
  uint64_t dead_handle_message;
  const void *doomed;  // that it is to destroy
  bool is_answer;
  const char *overrun_name;
  belay_role overrun_role;
  belay_range overrun;
} call;

void belay_checker_lock(void) {
  pthread_mutex_lock(&mutex);
  is_held = true;
}

void belay_checker_unlock(void) {
  is_held = false;
  pthread_mutex_unlock(&mutex);
}

bool belay_checker_is_held(void) { return is_held; }

static void take_plan(const struct belay_executor_state *executor) {
  const belay_executor_facts facts = belay_executor_facts_of(executor);
  belay_program *program = (belay_program *)&facts.plan->program;
  belay_objects_plan(executor);
  if (program->checker_digest) return;
  belay_digest *digest = belay_digest_create(executor);
  if (digest && call.op && call.op == facts.op && belay_rule_is_on(BELAY_RULE_NAN))
    digest->has_nonfinite_argument = belay_nonfinite_in_arguments(call.op, call.arguments);
  program->checker_digest = (belay_ref *)digest;
}

static void hear_of_chip(const belay_chip_finding *finding) {
  char chips[16];
  (void)snprintf(chips, sizeof chips, "chips-%x", (unsigned)finding->chips);
  // A kernel may raise one too, and then it is about its launch.
  const belay_site site = belay_origin(finding->call ? finding->call
                                       : call.op     ? call.op->name
                                                     : NULL);
  belay_finding_raise(
      &(belay_concern){BELAY_RULE_CHIP, site, .subject = chips,
                       .fix = "Change the call to a form that the chip takes, or try it on one."},
      "%s: %s", site.call ? site.call : "an operator", finding->sentence);
}

static void explain_failure(const char *name, belay_status status) {
  // The call has put its name in front of the message since, and an operator may have passed it on.
  if (call.dead_handle && belay_message_count() - call.dead_handle_message <= 3) {
    belay_objects_report_dead(
        name, call.dead_handle,
        call.dead_handle == call.doomed ? BELAY_DEAD_DESTROYED : BELAY_DEAD_USED);
  } else if (call.overrun_name) {
    int64_t layout[4];
    const bool is_source = call.overrun_role == BELAY_ROLE_INPUT;
    const belay_access access = belay_access_to_range(call.overrun, call.overrun_name,
                                                      is_source ? 0 : BELAY_ACCESS_WRITES, layout);
    belay_regions_check(belay_site_here(name), &access, call.overrun.begin, BELAY_SIDE_ANY);
  } else if (status == BELAY_RT_STREAM_CAPTURED || status == BELAY_RT_EVENT_CAPTURED) {
    belay_captures_check_blocking(name, true);
  } else if ((aclError)status == ACL_ERROR_RT_CAPTURE_MODE_NOT_SUPPORT) {
    belay_captures_check_blocking(name, false);
  } else if (status == BELAY_RT_NO_CONTEXT && !call.is_answer) {
    belay_commands_report_no_device(belay_site_here(belay_lasting_name(name)));
  }
  call.dead_handle = call.doomed = NULL;
  call.is_answer = false;
  call.overrun_name = NULL;
}

static belay_status dispatch(const belay_activity *activity) {
  const void *object = activity->object;
  switch (activity->kind) {
    case BELAY_ACTIVITY_SUBMIT:
    case BELAY_ACTIVITY_CAPTURE:
    case BELAY_ACTIVITY_TRANSFER: return belay_commands_check(activity, order);
    case BELAY_ACTIVITY_RECORD:
      belay_races_record(order, activity->stream, activity->marker);
      break;
    case BELAY_ACTIVITY_WAITED:
      if (activity->marker)
        belay_order_follow(order, NULL, activity->marker->checker_clock);
      else
        belay_order_drain(order, activity->stream);
      belay_guards_close();
      break;
    case BELAY_ACTIVITY_WAIT_BEGIN:
      belay_captures_check_blocking(activity->name, activity->object_kind == BELAY_OBJECT_DEVICE);
      break;
    case BELAY_ACTIVITY_ALLOCATE: belay_regions_add(activity->memory, activity->is_new); break;
    case BELAY_ACTIVITY_FREE:
      belay_regions_free(activity->memory, order);
      belay_races_forget_words(
          belay_range_at(activity->memory->address, activity->memory->size_bytes));
      break;
    case BELAY_ACTIVITY_SHARE: belay_regions_share(activity->memory); break;
    case BELAY_ACTIVITY_WRONG_FREE: belay_regions_explain_free(activity->memory); break;
    case BELAY_ACTIVITY_PLAN: take_plan(activity->executor); break;
    case BELAY_ACTIVITY_PHASE_TWO_BEGIN:
    case BELAY_ACTIVITY_PHASE_TWO_END: belay_commands_observe_phase_two(activity); break;
    case BELAY_ACTIVITY_CREATE:
      belay_objects_create(activity->object_kind, object, activity->name);
      break;
    case BELAY_ACTIVITY_DESTROY:
      call.doomed = NULL;
      belay_objects_destroy(object);
      belay_order_drain(order, (aclrtStream)object);  // by force, its work is skipped
      break;
    case BELAY_ACTIVITY_CAPTURE_BEGIN:
    case BELAY_ACTIVITY_CAPTURE_RECORD:
    case BELAY_ACTIVITY_CAPTURE_WAIT:
    case BELAY_ACTIVITY_CAPTURE_END: belay_captures_observe(activity); break;
    case BELAY_ACTIVITY_PEER_ACCESS:
      belay_commands_set_peer_access(activity->memory->ordinal, activity->is_new);
      break;
    case BELAY_ACTIVITY_RAW_ADDRESS: belay_objects_check_phase(activity->name, object); break;
    case BELAY_ACTIVITY_DEAD_MEMBER:
      belay_objects_report_dead(activity->name, object, BELAY_DEAD_MEMBER_DESTROYED);
      break;
    case BELAY_ACTIVITY_FAILURE: explain_failure(activity->name, activity->status); break;
    default: break;
  }
  return BELAY_OK;
}

static belay_status observe(const belay_activity *activity) {
  const int program_errno = errno;
  belay_status status = BELAY_OK;
  switch (activity->kind) {
    case BELAY_ACTIVITY_PHASE_ONE_BEGIN:
    case BELAY_ACTIVITY_PHASE_ONE_END:
      call.op = activity->arguments ? activity->op : NULL;
      call.arguments = activity->arguments;
      break;
    case BELAY_ACTIVITY_DEAD_HANDLE:
      call.dead_handle = activity->object;
      call.dead_handle_message = belay_message_count();
      break;
    case BELAY_ACTIVITY_DESTROY_BEGIN: call.doomed = activity->object; break;
    case BELAY_ACTIVITY_ANSWER: call.is_answer = true; break;
    case BELAY_ACTIVITY_OVERRUN:
      call.overrun_role = activity->role;
      call.overrun_name = activity->name;
      call.overrun = belay_range_at(activity->memory->address, activity->memory->size_bytes);
      break;
    case BELAY_ACTIVITY_COMMAND_BEGIN:
      belay_guards_enter(activity->command);
      belay_running_observe(activity, order);
      break;
    case BELAY_ACTIVITY_COMMAND_END:
      belay_running_observe(activity, order);
      belay_guards_leave(activity->command);
      break;
    case BELAY_ACTIVITY_COMMAND_SKIP: belay_running_observe(activity, order); break;
    default:
      belay_checker_lock();
      status = dispatch(activity);
      belay_checker_unlock();
  }
  errno = program_errno;
  return status;
}

static void continue_in_child(void) {
  if (order) {
    belay_running_forget();
    belay_races_forget();
    belay_order_follow(order, NULL, NULL);
    belay_guards_inherit();
    belay_python_inherit();
    belay_objects_inherit();
    belay_regions_inherit();
    belay_reports_forget();
  }
  belay_checker_unlock();
}

BELAY_AT_FORK(BELAY_RANK_CHECKER, belay_checker_lock, belay_checker_unlock, continue_in_child)

static belay_status check_settings(void) {
  bool is_on = false;
  uint64_t switches = 0;
  BELAY_TRY(belay_switches_read(&is_on, &switches));
  return is_on ? belay_reports_configure(false) : BELAY_OK;
}

static uint64_t start(void) {
  bool is_on = false;
  uint64_t switches = 0;
  if (belay_switches_read(&is_on, &switches) != BELAY_OK || !is_on) return 0;
  const bool is_configured = belay_reports_configure(true) == BELAY_OK;
  order = is_configured ? belay_order_create() : NULL;
  if (!order) {
    belay_reports_stop(is_configured ? "out of memory" : belay_message());
    return 0;
  }
  belay_switches = switches;
  if (belay_rule_is_on(BELAY_RULE_CHIP)) belay_chip_listen(hear_of_chip);
  belay_stacks_start();
  belay_symbols_start();
  belay_python_start();
  const size_t page_bytes = belay_guards_start();
  if (belay_torch_start()) belay_objects_keep_brief_sites();
  if (!belay_rule_is_on(BELAY_SWITCH_CLIENTS)) belay_reports_leave_out_clients();
  belay_slab_extra_quarantine = HANDLE_QUARANTINE;
  belay_observed_conduct = (belay_conduct){
      .defers_work = belay_rule_is_on(BELAY_SWITCH_DELAY),
      .least_workspace_bytes =
          belay_rule_is_on(BELAY_SWITCH_LEAST_WORKSPACE) ? LEAST_WORKSPACE_BYTES : 0,
      .dispose = belay_regions_dispose,
      .page_bytes = page_bytes,
      .judge = &belay_checker_judge};
  return ~(BELAY_ACTIVITY_BIT(BELAY_ACTIVITY_TASK_BEGIN) |
           BELAY_ACTIVITY_BIT(BELAY_ACTIVITY_TASK_END) |
           BELAY_ACTIVITY_BIT(BELAY_ACTIVITY_WAIT_END));
}

static void finish(void) {
  belay_checker_lock();
  belay_guards_stop();
  belay_objects_report_leaks();
  belay_reports_summarize();
  belay_checker_unlock();
}

const belay_observer belay_checker = {check_settings, start, observe, finish};
