#include "fuzz/operators/run.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "acl/acl.h"
#include "base/message.h"
#include "base/overlap.h"
#include "base/poison.h"
#include "device/cuda/lower.h"
#include "device/observer.h"
#include "executor/state.h"
#include "fuzz/operators/finding.h"
#include "fuzz/operators/operands.h"
#include "hccl/hccl.h"

enum {
  // Larger calls go through phase one alone.
  MOST_ELEMENTS = 1 << 17,
  MOST_WORKSPACE_BYTES = 16 << 20,
  MOST_FLOPS = 1 << 29,
  MOST_CPU_SECONDS = 20,
  MOST_WALL_SECONDS = 300,
};

const char *const fuzz_outcome_names[] = {"refused", "planned", "faulted", "idle", "ran"};

static aclrtStream stream;
static HcclComm comm;  // of one rank, with a name that the search finds in refusals

void fuzz_finding(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)fputs("finding: ", stderr);
  (void)vfprintf(stderr, format, arguments);
  (void)fputs("\n", stderr);
  va_end(arguments);
  _exit(1);
}

// ---- Temporaries lie side by side, so for a sanitizer each task is shown only its own.

static atomic_int tasks_run;
static atomic_bool strides_decide_rounding;

static belay_status observe_task(const belay_activity *activity) {
  const belay_launch *launch = activity->command->launch;
  void *workspace = launch->buffers[BELAY_BUFFER_WORKSPACE];
  const size_t size_bytes = (size_t)launch->program->workspace_size_bytes;
  if (activity->kind == BELAY_ACTIVITY_TASK_END) {
    ++tasks_run;
    if (activity->task->kernel->flags & BELAY_KERNEL_STRIDES_DECIDE_ROUNDING)
      strides_decide_rounding = true;
    belay_unpoison(workspace, size_bytes);
    return BELAY_OK;
  }
  belay_poison(workspace, size_bytes);
  for (int32_t k = 0; k < belay_task_operand_count(activity->task); ++k) {
    if (activity->task->places[k].buffer != BELAY_BUFFER_WORKSPACE) continue;
    const belay_view view = belay_task_view(activity->task, k, launch->buffers);
    const belay_extent extent = belay_view_extent(&view);
    if (view.numel > 0)
      belay_unpoison((char *)view.data + extent.begin, (size_t)(extent.end - extent.begin));
  }
  return BELAY_OK;
}

static uint64_t want_tasks(void) {
  return BELAY_ACTIVITY_BIT(BELAY_ACTIVITY_TASK_BEGIN) |
         BELAY_ACTIVITY_BIT(BELAY_ACTIVITY_TASK_END);
}

static void create_comm(void) {
  HcclRootInfo root;
  HcclCommConfig config;
  HcclCommConfigInit(&config);
  (void)snprintf(config.hcclCommName, sizeof config.hcclCommName, "group");
  FUZZ_MUST(HcclGetRootInfo(&root));
  FUZZ_MUST(HcclCommInitRootInfoConfig(1, &root, 0, &config, &comm));
}

// Counts that do not add up end a communicator.
static void revive_comm(void) {
  HcclResult error = HCCL_SUCCESS;
  FUZZ_MUST(HcclGetCommAsyncError(comm, &error));
  if (error == HCCL_SUCCESS) return;
  FUZZ_MUST(HcclCommDestroy(comm));
  create_comm();
}

void fuzz_run_start(void) {
  static const belay_observer observer = {.start = want_tasks, .observe = observe_task};
  FUZZ_MUST(aclInit(NULL));
  FUZZ_MUST(aclrtSetDevice(0));
  FUZZ_MUST(aclrtCreateStream(&stream));
  FUZZ_MUST(!belay_observer_add(&observer));
  create_comm();
}

void fuzz_run_stop(void) {
  FUZZ_MUST(HcclCommDestroy(comm));
  FUZZ_MUST(aclrtDestroyStream(stream));
  FUZZ_MUST(aclFinalize());
}

// ---- One call

typedef struct trial {
  fuzz_operands operands;
  fuzz_result *result;
  uint64_t earlier_messages;
  uint64_t workspace_size;
  aclOpExecutor *executor;
} trial;

static void note_failure(const trial *t, const char *author, int status, bool is_documented) {
  const char *message = belay_message();
  if (!is_documented) fuzz_finding("the status is %d, with the message \"%s\"", status, message);
  if (belay_message_count() == t->earlier_messages || !strstr(message, author) ||
      strstr(message, "(null)"))
    fuzz_finding("the status is %d, but the message is \"%s\"", status, message);
  (void)snprintf(t->result->message, sizeof t->result->message, "%s", message);
}

static const belay_program *program_of(const trial *t) {
  return &((belay_executor *)t->executor)->state->plan->program;
}

static void check_staging(const belay_operator *op, const belay_program *program) {
  for (int32_t i = 0; i < program->task_count && !op->staged; ++i)
    if (!belay_cuda_lowering_of(program->tasks[i].kernel))
      fuzz_finding("%s has no GPU kernel, but is not declared as staged", program->tasks[i].name);
}

static bool prepare(trial *t) {
  const belay_operator *op = t->operands.call->op;
  t->earlier_messages = belay_message_count();
  if (!fuzz_operands_describe(&t->operands)) {
    note_failure(t, "aclCreate", BELAY_INVALID_ARGUMENT, true);
    return false;
  }
  t->workspace_size = UINT64_MAX;
  t->executor = NULL;
  const belay_status status =
      belay_operator_prepare(op, t->operands.arguments, &t->workspace_size, &t->executor);
  if (status == BELAY_OK) {
    check_staging(op, program_of(t));
    return true;
  }
  t->result->lacks_library = status == BELAY_KERNEL_NOT_FOUND;
  note_failure(t, op->name, status,
               status == BELAY_NULL_ARGUMENT || status == BELAY_INVALID_ARGUMENT ||
                   t->result->lacks_library);
  if (t->executor || t->workspace_size != UINT64_MAX)
    fuzz_finding("phase one failed, but set its results: %s", belay_message());
  return false;
}

static fuzz_outcome launch(trial *t, void *workspace) {
  const belay_operator *op = t->operands.call->op;
  tasks_run = 0;
  int status = belay_operator_launch(op, workspace, t->workspace_size, t->executor, stream);
  if (status != BELAY_OK) {
    note_failure(t, op->name, status,
                 status == BELAY_NULL_ARGUMENT && t->operands.has_null_address);
    FUZZ_MUST(aclDestroyAclOpExecutor(t->executor));
    return FUZZ_REFUSED;
  }
  status = aclrtSynchronizeStream(stream);
  if (status == BELAY_OK) return tasks_run > 0 ? FUZZ_RAN : FUZZ_IDLE;
  note_failure(t, op->name, status, status == BELAY_KERNEL_FAULT);
  return FUZZ_FAULTED;
}

// Runs the call from fresh operands, with every byte of the workspace set to `junk`.
static fuzz_outcome execute(trial *t, int junk, uint64_t *out_digest) {
  fuzz_operands_upload(&t->operands);
  if (!prepare(t)) fuzz_finding("accepted at other addresses, but now: %s", belay_message());
  const size_t size = t->workspace_size;
  void *workspace = NULL;
  if (size > 0) {
    FUZZ_MUST(aclrtMalloc(&workspace, size, ACL_MEM_MALLOC_HUGE_FIRST));
    FUZZ_MUST(aclrtMemset(workspace, size, junk, size));
  }
  const fuzz_outcome outcome = launch(t, workspace);
  if (workspace) FUZZ_MUST(aclrtFree(workspace));
  *out_digest = fuzz_operands_check(&t->operands);
  return outcome;
}

// Small operands of many axes can stretch each other: [n], [n, 1] and [n, 1, 1] make n^3 elements.
static double broadcast_elements(const fuzz_call *call) {
  double product = 1;
  for (int64_t from_end = 1; from_end <= BELAY_MAX_RANK; ++from_end) {
    int64_t size = 1;
    for (const fuzz_item *item = call->items; item < call->items + call->count; ++item) {
      if (!fuzz_is_tensor(item) || item->count < from_end) continue;
      const int64_t own = item->integers[item->count - from_end];
      if (own > 1 && size > 1 && own != size) return 0;  // they do not broadcast
      size = belay_max(size, own);
    }
    product *= (double)size;
  }
  return product;
}

// An empty tensor may still have a huge dimension, and so may the temporaries made from it.
static bool has_only_small_dimensions(const fuzz_call *call) {
  for (const fuzz_item *item = call->items; item < call->items + call->count; ++item) {
    double product = 1;
    for (int64_t d = 0; fuzz_is_tensor(item) && d < item->count; ++d)
      product *= (double)belay_max(item->integers[d], 1);
    if (product > MOST_ELEMENTS) return false;
  }
  return true;
}

// Runs the call again on dense copies of its operands.
static void compare_with_dense(const trial *t) {
  static fuzz_call call;
  static fuzz_result result;
  static trial dense = {.result = &result};
  fuzz_call_copy(&call, t->operands.call);
  if (!fuzz_call_flatten(&call) || t->operands.has_null_address) return;
  bool is_tame = true;
  for (const fuzz_item *item = call.items; item < call.items + call.count; ++item) {
    if (fuzz_is_tensor(item) && belay_dtype_bits(item->dtype) % 8 != 0) return;
    // A later member is meant to see what was written through an alias of this one.
    if (call.op->params[item->param].flags & BELAY_PARAM_ORDERED &&
        t->operands.call->items[item - call.items].alias != 0 &&
        item + 1 < call.items + call.count && item[1].is_member)
      return;
    // An alias sees the bytes of another type, which may be any value.
    is_tame &= item->fill <= FUZZ_ONES && t->operands.call->items[item - call.items].alias == 0;
  }
  fuzz_operands_init(&dense.operands, &call);
  dense.operands.model = &t->operands;
  // A few arguments must have particular strides.
  if (prepare(&dense)) {
    FUZZ_MUST(aclDestroyAclOpExecutor(dense.executor));
    if (execute(&dense, 0, &(uint64_t){0}) == FUZZ_FAULTED && !strides_decide_rounding)
      fuzz_finding("only with dense tensors: %s", result.message);
    if (!strides_decide_rounding || is_tame)
      fuzz_operands_compare(&dense.operands, strides_decide_rounding ? 0.02 : 0);
  }
  fuzz_operands_deinit(&dense.operands);
}

static fuzz_outcome judge(trial *t) {
  // At first the tensors are in no memory, so whatever touches one faults.
  if (!prepare(t)) {
    FUZZ_MUST(aclrtSynchronizeStream(stream));
    return FUZZ_REFUSED;
  }
  const double flops = program_of(t)->flops;
  FUZZ_MUST(aclDestroyAclOpExecutor(t->executor));
  if (t->operands.elements > MOST_ELEMENTS || flops > MOST_FLOPS) return FUZZ_PLANNED;
  if (t->workspace_size > MOST_WORKSPACE_BYTES) {
    // No operator needs more than an entry for each pair of elements, or for each of the broadcast.
    const double entries =
        fmax(t->operands.elements * t->operands.elements, broadcast_elements(t->operands.call));
    if ((double)t->workspace_size > 64 * entries && has_only_small_dimensions(t->operands.call))
      fuzz_finding("a huge workspace for small operands: %" PRIu64 " bytes", t->workspace_size);
    return FUZZ_PLANNED;
  }

  uint64_t digests[2];
  strides_decide_rounding = false;
  const fuzz_outcome outcome = execute(t, 0x7b, &digests[0]);
  if (outcome != FUZZ_RAN || t->operands.outputs_overlap) return outcome;
  if (t->workspace_size > 0 &&
      (execute(t, 0xff, &digests[1]) != outcome || digests[0] != digests[1]))
    fuzz_finding("the result depends on what the workspace held");
  compare_with_dense(t);
  return outcome;
}

void fuzz_run(const fuzz_call *call, fuzz_result *out_result) {
  static trial t;
  (void)setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = MOST_CPU_SECONDS}, NULL);
  (void)alarm(MOST_WALL_SECONDS);
  fuzz_operands_init(&t.operands, call);
  t.result = out_result;
  out_result->elements = t.operands.elements;
  out_result->lacks_library = false;
  out_result->message[0] = '\0';
  out_result->outcome = judge(&t);
  revive_comm();
  fuzz_operands_deinit(&t.operands);
}
