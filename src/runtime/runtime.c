// Start-up, settings, shut-down and fork.
#include "runtime/runtime.h"

#include <ctype.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/fork.h"
#include "base/log.h"
#include "base/settings.h"
#include "belay/info.h"
#include "device/observer.h"
#include "runtime/api.h"
#include "runtime/callback.h"
#include "runtime/config.h"
#include "runtime/memory.h"
#include "runtime/stream.h"
#include "runtime/torch_npu.h"
#include "runtime/transfer.h"
#include "runtime/word.h"

// BELAY_DEVICE chooses among these. The first is the default.
static const belay_backend *const backends[] = {&belay_cpu_backend, &belay_cuda_backend};

belay_runtime_state belay_runtime = {.backend = &belay_cpu_backend, .default_device_id = -1};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool started;
static atomic_bool initialized;

void belay_runtime_lock(void) { pthread_mutex_lock(&mutex); }
void belay_runtime_unlock(void) { pthread_mutex_unlock(&mutex); }

static void continue_in_child(void) {
  belay_streams_forget_work();
  belay_callbacks_forget();
  belay_words_forget();
  belay_transfers_forget();
  belay_runtime_unlock();
}

BELAY_AT_FORK(BELAY_RANK_RUNTIME, belay_runtime_lock, belay_runtime_unlock, continue_in_child)

static belay_status choose_backend(void) {
  const char *names[BELAY_COUNT_OF(backends) + 1] = {0};
  for (size_t i = 0; i < BELAY_COUNT_OF(backends); ++i) names[i] = backends[i]->name;
  int index = 0;
  BELAY_TRY(belay_setting_choice("BELAY_DEVICE", names, 0, &index));
  belay_runtime.backend = backends[index];
  return BELAY_OK;
}

static const char *skip_spaces(const char *text) {
  while (isspace((unsigned char)*text)) ++text;
  return text;
}

// A list that was written for a machine with more devices ends at the first one that is missing.
static belay_status choose_visible_devices(int32_t present_count) {
  static const char name[] = "ASCEND_RT_VISIBLE_DEVICES";
  const char *text = getenv(name);
  int32_t count = 0;
  if (!text || !*skip_spaces(text)) {
    for (; count < present_count; ++count) belay_runtime.devices[count].ordinal = count;
    belay_runtime.device_count = count;
    return BELAY_OK;
  }
  bool well_formed = true;
  bool ended = false;
  uint32_t seen = 0;
  for (const char *next = text; well_formed; ++next) {
    char *end = NULL;
    const long ordinal = strtol(next, &end, 10);
    ended = ended || ordinal >= present_count;
    well_formed = end != next && ordinal >= 0 && (ended || !(seen >> ordinal & 1));
    if (well_formed && !ended) {
      seen |= 1U << ordinal;
      belay_runtime.devices[count++].ordinal = (int32_t)ordinal;
    }
    next = skip_spaces(end);
    if (!*next) break;
    well_formed = well_formed && *next == ',';
  }
  if (!well_formed || count == 0)
    return belay_fail(BELAY_RT_INVALID_ARGUMENT,
                      "%s is \"%.100s\", but must be distinct numbers from 0 to %d with commas "
                      "between them (BELAY_DEVICE_COUNT adds devices)",
                      name, text, present_count - 1);
  if (ended) belay_log(ACL_WARNING, "%s is \"%s\", but only %d exist", name, text, present_count);
  belay_runtime.device_count = count;
  return BELAY_OK;
}

// What would not fit on the chip should not fit here.
static int64_t default_memory_bytes(int32_t ordinal) {
  const belay_fact *fact = &belay_chip_facts[BELAY_FACT_MEMORY_BYTES];
  const bool is_known =
      (fact->strong | fact->weak) & belay_chips_judged() & 1U << belay_chip_current();
  return belay_min(belay_runtime.backend->memory_size_bytes(ordinal),
                   is_known ? belay_chip_value(BELAY_FACT_MEMORY_BYTES) : INT64_MAX);
}

static belay_status read_settings(void) {
  BELAY_TRY(belay_log_configure());
  BELAY_TRY(belay_observers_check_settings());
  BELAY_TRY(belay_chip_configure());
  belay_runtime.saturating_devices = belay_chip_value(BELAY_FACT_INF_NAN) ? 0 : UINT32_MAX;
  BELAY_TRY(choose_backend());
  int32_t present_count = 0;
  BELAY_TRY(belay_runtime.backend->open(&present_count));
  BELAY_TRY(choose_visible_devices(present_count));
  for (int32_t id = 0; id < belay_runtime.device_count; ++id) {
    belay_device *device = &belay_runtime.devices[id];
    device->was_forced = false;
    device->core_limits = (belay_core_limits){0};
    BELAY_TRY(belay_setting_size("BELAY_DEVICE_MEMORY", default_memory_bytes(device->ordinal),
                                 &device->memory_size_bytes));
  }
  belay_log(ACL_INFO, "%d device(s) on the %s back end, reported as %s", belay_runtime.device_count,
            belay_runtime.backend->name, belay_chip_soc_name());
  return BELAY_OK;
}

belay_status belay_runtime_start(void) {
  if (BELAY_LIKELY(started)) return BELAY_OK;
  belay_runtime_lock();
  const belay_status status = started ? BELAY_OK : read_settings();
  started = status == BELAY_OK;
  belay_runtime_unlock();
  return status;
}

belay_status belay_runtime_check_device(const char *name, int64_t device_id) {
  BELAY_TRY(belay_runtime_start());
  const bool exists =
      belay_check_range(name, device_id, 0, belay_runtime.device_count - 1) == BELAY_OK;
  return exists ? BELAY_OK : BELAY_RT_INVALID_DEVICE;
}

aclError aclInit(const char *configPath) {
  BELAY_API_TRY(belay_runtime_start());
  int32_t device_id = -1;
  const int status = configPath && *configPath ? belay_config_apply(configPath, &device_id) : 0;
  if (status != 0) return belay_api_failed(__func__, status);
  // Two libraries in a process may each call this, and the second may be the one with a default.
  if (device_id >= 0) belay_runtime.default_device_id = device_id;
  if (atomic_exchange(&initialized, true))
    return belay_fail(ACL_ERROR_REPEAT_INITIALIZE, "aclInit: the runtime is initialised already");
  return ACL_SUCCESS;
}

aclError aclFinalize(void) {
  belay_runtime.default_device_id = -1;
  const belay_status status = belay_contexts_destroy();
  belay_memory_collect(true);
  belay_torch_reset();
  initialized = false;
  started = false;
  return BELAY_API_RESULT(status);
}

const char *belay_device_in_use(int32_t device_id) {
  if (belay_runtime_check_device("device_id", device_id) != BELAY_OK) return NULL;
  return belay_runtime.backend->describe(belay_runtime.devices[device_id].ordinal);
}

const char *aclrtGetSocName(void) {
  (void)belay_runtime_start();  // there is no way to report a wrong setting from here
  return belay_chip_soc_name();
}
