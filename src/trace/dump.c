// BELAY_DUMP and the dump calls. Tensors are written by the thread that runs their stream, just
// before and after the operator, so they are in stream order in a graph's replay too.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "aclnn/acl_meta.h"
#include "base/clock.h"
#include "base/fork.h"
#include "base/output.h"
#include "base/table.h"
#include "device/observer.h"
#include "executor/cell.h"
#include "executor/handle.h"
#include "executor/own_work.h"
#include "runtime/api.h"
#include "runtime/config.h"
#include "runtime/stream.h"
#include "trace/dump_folder.h"
#include "trace/dump_rules.h"
#include "trace/names.h"
#include "trace/observers.h"

enum { MAX_TENSORS = 4096 };

#define RUNNING_ACTIVITIES                            \
  (BELAY_ACTIVITY_BIT(BELAY_ACTIVITY_COMMAND_BEGIN) | \
   BELAY_ACTIVITY_BIT(BELAY_ACTIVITY_COMMAND_END))

// Other threads may be reading rules that have been replaced, so each distinct set is kept.
typedef struct kept_rules {
  struct kept_rules *next;
  belay_dump_rules rules;
} kept_rules;

static struct {
  belay_dump_rules from_settings;
  _Atomic(const belay_dump_rules *) from_file;  // these come first
  _Atomic(kept_rules *) kept;
  atomic_bool is_watching;
  atomic_bool is_initialized;  // by aclmdlInitDump
  atomic_bool has_warned;
} dump;

// Null while dumping is off.
static const belay_dump_rules *current_rules(void) {
  const belay_dump_rules *from_file = dump.from_file;
  return from_file ? from_file : *dump.from_settings.folder ? &dump.from_settings : NULL;
}

// ---- Every operator

// A launch that is being dumped. It may end on another thread than it began on.
typedef struct running_launch {
  belay_dump_call call;
  bool has_outputs;
} running_launch;

static struct {
  belay_spinlock lock;
  belay_table launches;  // by serial number
} running;

BELAY_HOLD_OVER_FORK(BELAY_RANK_RECORDER, running_dumps, &running.lock)

static belay_status write_arguments(belay_dump_call *call, const belay_launch *launch,
                                    bool outputs) {
  const belay_program *program = launch->program;
  int64_t position = 0;
  for (int32_t i = 0; i < program->argument_count; ++i) {
    const belay_program_argument *argument = &program->arguments[i];
    if (!(outputs ? argument->is_output : argument->is_input)) continue;
    belay_view view = argument->view;
    view.data = launch->buffers[argument->buffer];
    const belay_cell_words *cell = outputs && argument->shape_buffer != BELAY_BUFFER_NONE
                                       ? launch->buffers[argument->shape_buffer]
                                       : NULL;
    const int64_t rank = cell ? cell->rank : -1;
    int64_t strides[BELAY_MAX_RANK];
    if (rank >= 0) {
      belay_dense_strides(cell->dims, rank, strides);
      view = (belay_view){view.data,     cell->dims, strides, belay_dims_product(cell->dims, rank),
                          (int32_t)rank, view.dtype};
    }
    BELAY_TRY(belay_dump_call_write(call, outputs, position++,
                                    belay_name_of_argument(argument).text, &view));
  }
  return BELAY_OK;
}

// Null unless `launch` is to be dumped.
static const belay_dump_rules *rules_for(const belay_launch *launch) {
  const belay_dump_rules *rules = current_rules();
  const belay_program *program = launch->program;
  return rules && program->argument_count > 0 && belay_dump_rules_match(rules, program->name)
             ? rules
             : NULL;
}

static belay_status begin_launch(const belay_launch *launch, uint64_t serial) {
  const belay_dump_rules *rules = rules_for(launch);
  if (!rules || !(rules->has_inputs || rules->has_outputs)) return BELAY_OK;
  running_launch *self = calloc(1, sizeof *self);
  belay_spinlock_acquire(&running.lock);
  const bool is_kept = self && belay_table_put(&running.launches, serial, self);
  belay_spinlock_release(&running.lock);
  if (!is_kept) {
    free(self);
    return belay_fail(BELAY_OUT_OF_MEMORY, "out of host memory");
  }
  BELAY_TRY(belay_dump_call_begin(rules->folder, launch->program->name, NULL, &self->call));
  self->has_outputs = rules->has_outputs;
  return rules->has_inputs ? write_arguments(&self->call, launch, false) : BELAY_OK;
}

// The outputs of an operator that failed mean nothing.
static belay_status dump_fault(const belay_launch *launch) {
  const belay_dump_rules *rules = rules_for(launch);
  if (!rules || !rules->wants_faults_only) return BELAY_OK;
  belay_dump_call call;
  BELAY_TRY(belay_dump_call_begin(rules->folder, launch->program->name, NULL, &call));
  return write_arguments(&call, launch, false);
}

static belay_status end_launch(const belay_launch *launch, uint64_t serial, belay_status outcome) {
  belay_spinlock_acquire(&running.lock);
  running_launch *self = belay_table_take(&running.launches, serial);
  belay_spinlock_release(&running.lock);
  belay_status status = BELAY_OK;
  if (outcome != BELAY_OK && !self)
    status = dump_fault(launch);
  else if (outcome == BELAY_OK && self && self->has_outputs)
    status = write_arguments(&self->call, launch, true);
  free(self);
  return status;
}

static belay_status observe_running(const belay_activity *activity) {
  if (activity->command->kind != BELAY_COMMAND_LAUNCH) return BELAY_OK;
  const belay_launch *launch = activity->command->launch;
  char fault[BELAY_MESSAGE_CAPACITY];  // the thread's message is about to be read
  if (activity->status != BELAY_OK) (void)snprintf(fault, sizeof fault, "%s", belay_message());
  const belay_status status = activity->kind == BELAY_ACTIVITY_COMMAND_BEGIN
                                  ? begin_launch(launch, activity->command->serial)
                                  : end_launch(launch, activity->command->serial, activity->status);
  if (status != BELAY_OK) belay_output_warn_once("dump", &dump.has_warned);
  if (status != BELAY_OK && activity->status != BELAY_OK) belay_message_set("%s", fault);
  return BELAY_OK;
}

// ---- Turning it on and off

static uint64_t start_watching(void) {
  return atomic_exchange(&dump.is_watching, true) ? 0 : RUNNING_ACTIVITIES;
}

// Work that is already queued is dumped by the rules under which it was launched.
static belay_status switch_rules(const belay_dump_rules *rules) {
  static const belay_observer late = {.start = start_watching, .observe = observe_running};
  BELAY_TRY(belay_streams_wait(BELAY_ALL_DEVICES, false, BELAY_NO_DEADLINE));
  if (rules && !belay_observer_add(&late))
    return belay_fail(BELAY_RT_INTERNAL, "there is no room for another observer");
  dump.from_file = rules;
  return BELAY_OK;
}

static belay_status configure(const char *name, const char *path, const json_t *config) {
  kept_rules *added = malloc(sizeof *added);
  if (!added) return belay_fail(BELAY_OUT_OF_MEMORY, "out of host memory for the rules of a dump");
  const belay_status status =
      belay_dump_rules_from_json(json_object_get(config, "dump"), &added->rules);
  if (status != BELAY_OK) {
    free(added);
    if (status == BELAY_OUT_OF_MEMORY) return status;
    return belay_fail((belay_status)ACL_ERROR_INVALID_DUMP_CONFIG, "%s is \"%.300s\": %s", name,
                      path, belay_message());
  }
  for (const kept_rules *each = dump.kept; each; each = each->next) {
    if (memcmp(&each->rules, &added->rules, sizeof each->rules) != 0) continue;
    free(added);
    return switch_rules(&each->rules);
  }
  added->next = dump.kept;
  while (!atomic_compare_exchange_weak(&dump.kept, &added->next, added)) continue;
  return switch_rules(&added->rules);
}

static belay_status check_initialized(void) {
  if (dump.is_initialized) return BELAY_OK;
  return belay_fail((belay_status)ACL_ERROR_DUMP_NOT_RUN, "aclmdlInitDump must be called first");
}

aclError aclmdlInitDump(void) {
  BELAY_API_TRY(belay_runtime_start());
  dump.is_initialized = true;
  return ACL_SUCCESS;
}

aclError aclmdlSetDump(const char *dumpCfgPath) {
  BELAY_API_TRY(BELAY_NOT_NULL(dumpCfgPath));
  BELAY_API_TRY(check_initialized());
  json_t *config = NULL;
  BELAY_API_TRY((belay_status)belay_config_read("dumpCfgPath", dumpCfgPath,
                                                ACL_ERROR_INVALID_DUMP_CONFIG, &config));
  const belay_status status = configure("dumpCfgPath", dumpCfgPath, config);
  json_decref(config);
  return BELAY_API_RESULT(status);
}

aclError aclmdlFinalizeDump(void) {
  BELAY_API_TRY(check_initialized());
  BELAY_API_TRY(switch_rules(NULL));
  dump.is_initialized = false;
  return ACL_SUCCESS;
}

static belay_status observe(const belay_activity *activity) {
  if (activity->kind != BELAY_ACTIVITY_CONFIGURE) return observe_running(activity);
  // Clients' files have a "dump" object with no folder, for the vendor's reports of faults.
  if (!json_object_get(json_object_get(activity->object, "dump"), "dump_path")) return BELAY_OK;
  return configure("configPath", activity->name, activity->object);
}

static belay_status check_settings(void) {
  belay_dump_rules rules;
  return belay_dump_rules_from_settings(&rules);
}

static uint64_t start(void) {
  (void)belay_dump_rules_from_settings(&dump.from_settings);  // a failure leaves no folder
  return BELAY_ACTIVITY_BIT(BELAY_ACTIVITY_CONFIGURE) | (current_rules() ? start_watching() : 0);
}

const belay_observer belay_dump_observer = {check_settings, start, observe, NULL};

// ---- aclDumpOpTensors: a task that reads the tensors

typedef struct dump_params {
  const belay_dump_rules *rules;
  int64_t input_count;
  char names[];  // the type and then the name, each with its terminator
} dump_params;

static belay_status run_dump(const belay_call *call) {
  const dump_params *params = call->params;
  belay_dump_call dumped;
  BELAY_TRY(belay_dump_call_begin(params->rules->folder, params->names,
                                  params->names + strlen(params->names) + 1, &dumped));
  for (int32_t i = 0; i < call->input_count; ++i) {
    const bool is_output = i >= params->input_count;
    if (belay_view_present(&call->inputs[i]) &&
        (is_output ? params->rules->has_outputs : params->rules->has_inputs))
      BELAY_TRY(belay_dump_call_write(&dumped, is_output, is_output ? i - params->input_count : i,
                                      NULL, &call->inputs[i]));
  }
  return BELAY_OK;
}

static const belay_kernel dump_kernel = {.name = "dump",
                                         .run = run_dump,
                                         .kind = BELAY_TASK_AI_CPU,
                                         .flags = BELAY_KERNEL_HAS_EFFECTS,
                                         .strided = BELAY_ALL_INPUTS};

static belay_status check_tensors(aclTensor **tensors, size_t input_count, size_t output_count) {
  if (input_count > MAX_TENSORS || output_count > MAX_TENSORS - input_count)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "inputTensorNum is %zu and outputTensorNum is %zu, but their sum must be at "
                      "most %d",
                      input_count, output_count, MAX_TENSORS);
  if (input_count + output_count > 0) BELAY_TRY(belay_pointer_check((void *)tensors, "tensors"));
  for (size_t i = 0; i < input_count + output_count; ++i) {
    if (!tensors[i]) continue;
    belay_text name;
    (void)snprintf(name.text, sizeof name.text, "tensors[%zu]", i);
    BELAY_TRY(belay_handle_check(tensors[i], BELAY_MAGIC_TENSOR, name.text));
    belay_tensor_refresh((const belay_tensor *)tensors[i]);
  }
  return BELAY_OK;
}

static belay_status dump_tensors(const char *type, const char *name, aclTensor **tensors,
                                 size_t input_count, size_t output_count, aclrtStream stream) {
  BELAY_TRY(belay_pointer_check(type, "opType"));
  BELAY_TRY(belay_pointer_check(name, "opName"));
  BELAY_TRY(check_tensors(tensors, input_count, output_count));
  const belay_dump_rules *rules = current_rules();
  if (!rules || !(rules->has_inputs || rules->has_outputs) ||
      !(belay_dump_rules_match(rules, type) || belay_dump_rules_match(rules, name)))
    return BELAY_OK;

  belay_executor *executor = belay_own_work_create("aclDumpOpTensors");
  if (!executor) return BELAY_OUT_OF_MEMORY;
  const size_t size_bytes = sizeof(dump_params) + strlen(type) + strlen(name) + 2;
  dump_params *params = belay_executor_allocate(executor, 1, size_bytes);
  if (params) {
    *params = (dump_params){.rules = rules, .input_count = (int64_t)input_count};
    (void)stpcpy(stpcpy(params->names, type) + 1, name);
    const belay_tensors inputs = {(const belay_tensor *const *)tensors,
                                  (int64_t)(input_count + output_count), "tensors"};
    (void)belay_record(executor, &dump_kernel, .inputs = inputs, .params = params,
                       .params_size_bytes = size_bytes);
  }
  return belay_own_work_launch(executor, stream);
}

aclnnStatus aclDumpOpTensors(const char *opType, const char *opName, aclTensor **tensors,
                             size_t inputTensorNum, size_t outputTensorNum, aclrtStream stream) {
  return belay_conclude(
      __func__, dump_tensors(opType, opName, tensors, inputTensorNum, outputTensorNum, stream));
}
