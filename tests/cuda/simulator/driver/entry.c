// What every entry point does: locking, checking handles, and saying why it fails.
#include <search.h>
#include <stdarg.h>
#include <stdio.h>

#include "driver/driver.h"

sim_driver_state sim_driver = {.lock = PTHREAD_MUTEX_INITIALIZER,
                               .progress = PTHREAD_COND_INITIALIZER};
_Thread_local sim_context *sim_working_context;

static _Thread_local const char *entry_point;
static _Thread_local char message[2 * SIM_MESSAGE_BYTES];
static void *handles;

CUresult sim_enter(const char *function, sim_needs needs) {
  pthread_mutex_lock(&sim_driver.lock);
  entry_point = function;
  if (sim_working_context)
    return sim_refuse(CUDA_ERROR_NOT_PERMITTED, "a stream's callback may not call the driver");
  if (needs == SIM_NOTHING) return CUDA_SUCCESS;
  if (!sim_driver.initialized)
    return sim_refuse(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not succeeded in this process");
  if (needs == SIM_INITIALIZED) return CUDA_SUCCESS;
  if (!sim_current_context())
    return sim_refuse(CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
  return sim_context_status(sim_current_context());
}

void sim_leave(const CUresult *entered) {
  (void)entered;
  pthread_mutex_unlock(&sim_driver.lock);
}

CUresult sim_refuse(CUresult status, const char *format, ...) {
  const int used = snprintf(message, sizeof message, "%s: ", entry_point);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message + used, sizeof message - used, format, arguments);
  va_end(arguments);
  // A program seldom asks for the log of a module, without which this error says nothing.
  if (sim_driver.verbose || status == CUDA_ERROR_INVALID_PTX)
    fprintf(stderr, "cuda simulator: %s\n", message);
  return status;
}

const char *cuda_sim_last_message(void) { return message; }

static int compare_pointers(const void *a, const void *b) {
  return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

void sim_handle_open(sim_handle *handle, sim_kind kind, sim_context *context) {
  *handle = (sim_handle){kind, context};
  tsearch(handle, &handles, compare_pointers);
}

void sim_handle_close(sim_handle *handle) { tdelete(handle, &handles, compare_pointers); }

CUresult sim_handle_check(const void *handle, sim_kind kind) {
  static const char *const names[] = {
      "stream", "event", "module", "function", "graph", "executable graph", "memory handle"};
  const sim_handle *found = handle;
  if (!tfind(handle, &handles, compare_pointers) || found->kind != kind)
    return sim_refuse(kind >= SIM_GRAPH ? CUDA_ERROR_INVALID_VALUE : CUDA_ERROR_INVALID_HANDLE,
                      "%p is no live %s", handle, names[kind]);
  return found->context ? sim_context_status(found->context) : CUDA_SUCCESS;
}

static CUresult describe(CUresult error, bool in_words, const char **out_text) {
  static const struct {
    CUresult error;
    const char *name, *words;
  } errors[] = {
#include "errors.inc"
  };
  if (!out_text) return CUDA_ERROR_INVALID_VALUE;
  *out_text = NULL;
  for (size_t i = 0; i < SIM_COUNT(errors); ++i)
    if (errors[i].error == error) *out_text = in_words ? errors[i].words : errors[i].name;
  return *out_text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorName(CUresult error, const char **pStr) { return describe(error, false, pStr); }
CUresult cuGetErrorString(CUresult error, const char **pStr) { return describe(error, true, pStr); }
