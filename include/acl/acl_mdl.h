// Graphs: work captured from streams once, and replayed many times.
#ifndef ACL_ACL_MDL_H_
#define ACL_ACL_MDL_H_

#include "acl_rt.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef void *aclmdlRI;

typedef enum aclmdlRICaptureMode {
  ACL_MODEL_RI_CAPTURE_MODE_GLOBAL,
  ACL_MODEL_RI_CAPTURE_MODE_THREAD_LOCAL,
  ACL_MODEL_RI_CAPTURE_MODE_RELAXED,
} aclmdlRICaptureMode;

typedef enum aclmdlRICaptureStatus {
  ACL_MODEL_RI_CAPTURE_STATUS_NONE,
  ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE,
  ACL_MODEL_RI_CAPTURE_STATUS_INVALIDATED,
} aclmdlRICaptureStatus;

// Until the capture ends, work given to `stream` is recorded and does not run. Another stream
// joins the capture by waiting for an event recorded in it. Unless the mode is the relaxed one,
// a blocking copy or memset fails, and so does the capture.
ACL_FUNC_VISIBILITY aclError aclmdlRICaptureBegin(aclrtStream stream, aclmdlRICaptureMode mode);
// `stream` is the one that began the capture, and has waited for the work of the others. A capture
// that has failed ends too, with no graph.
ACL_FUNC_VISIBILITY aclError aclmdlRICaptureEnd(aclrtStream stream, aclmdlRI *modelRI);
// Either output may be null.
ACL_FUNC_VISIBILITY aclError aclmdlRICaptureGetInfo(aclrtStream stream,
                                                    aclmdlRICaptureStatus *status,
                                                    aclmdlRI *modelRI);
// A number that no other graph of the process has had. It may still be being captured.
ACL_FUNC_VISIBILITY aclError aclmdlRIGetId(aclmdlRI modelRI, uint32_t *modelRIId);
// Swaps `*mode` with the calling thread's mode.
ACL_FUNC_VISIBILITY aclError aclmdlRICaptureThreadExchangeMode(aclmdlRICaptureMode *mode);

// A task group is the launches, copies and memsets that a capturing stream is given between these
// two calls; anything else gives this code. Its handle lasts as long as the graph.
#define ACL_ERROR_RT_TASK_TYPE_NOT_SUPPORT 507009
typedef void *aclrtTaskGrp;
ACL_FUNC_VISIBILITY aclError aclmdlRICaptureTaskGrpBegin(aclrtStream stream);
ACL_FUNC_VISIBILITY aclError aclmdlRICaptureTaskGrpEnd(aclrtStream stream, aclrtTaskGrp *handle);
// Work given between these two to a stream that is not capturing does not run: it replaces the
// group's, which it must equal in number and kind. That happens in the order of `stream`. A replay
// reads a group when it gets there, so it may wait for an external event recorded after the update.
ACL_FUNC_VISIBILITY aclError aclmdlRICaptureTaskUpdateBegin(aclrtStream stream,
                                                            aclrtTaskGrp handle);
ACL_FUNC_VISIBILITY aclError aclmdlRICaptureTaskUpdateEnd(aclrtStream stream);

// A condition is a 64-bit word of device memory that belongs to a graph.
typedef void *aclmdlRICondHandle;
#define ACL_MODEL_RI_COND_HANDLE_ASSIGN_DEFAULT 1U
typedef enum aclmdlRICondTaskType { ACL_MODEL_RI_COND_TYPE_IF } aclmdlRICondTaskType;

typedef struct aclmdlRICondTaskParams {
  aclmdlRICondHandle handle;
  aclmdlRICondTaskType type;
  uint32_t size;  // of modelRIArray: 1
  aclmdlRI *modelRIArray;
} aclmdlRICondTaskParams;

// `modelRI` is being captured. The word starts as `defaultLaunchValue`, and with the flag above
// does so in every replay.
ACL_FUNC_VISIBILITY aclError aclmdlRICondHandleCreate(aclmdlRI modelRI, uint32_t defaultLaunchValue,
                                                      uint32_t flag, aclmdlRICondHandle *handle);
ACL_FUNC_VISIBILITY aclError aclmdlRICondHandleGetCondPtr(aclmdlRICondHandle handle,
                                                          uint64_t **ptr);
// Adds to the capture of `stream` a body that runs if the word is not 0 by then, and puts the body
// in modelRIArray. It is part of the graph, and ends with it. `flags` is 0.
ACL_FUNC_VISIBILITY aclError aclmdlRIAddCondTask(aclmdlRICondTaskParams params, aclrtStream stream,
                                                 uint32_t flags);
// Captures that body, which has no collective, until aclmdlRICaptureEnd. The graph's own capture
// ends later.
ACL_FUNC_VISIBILITY aclError aclmdlRICaptureToModelRIBegin(aclrtStream stream, aclmdlRI modelRI,
                                                           aclmdlRICaptureMode mode);

// Queues the recorded work, and waits for none of it. A graph keeps the memory that it uses, even
// after aclrtFree.
ACL_FUNC_VISIBILITY aclError aclmdlRIExecuteAsync(aclmdlRI modelRI, aclrtStream stream);
// Replays on the default stream, and waits for at most `timeout` milliseconds, or for ever if -1.
ACL_FUNC_VISIBILITY aclError aclmdlRIExecute(aclmdlRI modelRI, int32_t timeout);
// Replays that are already queued still run.
ACL_FUNC_VISIBILITY aclError aclmdlRIDestroy(aclmdlRI modelRI);

// List a graph's commands in the order of a replay: in the log, at the level of information, or in
// the file `path`, as a trace for Perfetto with one step for each. `flags` is 0, or 1 to add tasks.
ACL_FUNC_VISIBILITY aclError aclmdlRIDebugPrint(aclmdlRI modelRI);
ACL_FUNC_VISIBILITY aclError aclmdlRIDebugJsonPrint(aclmdlRI modelRI, const char *path,
                                                    uint32_t flags);

// Between aclmdlSetDump and aclmdlFinalizeDump, operators write their tensors as .npy files. The
// JSON file holds {"dump": {"dump_path": FOLDER}}, and beside the path perhaps "dump_mode"
// ("input", "output", which is the default, or "all") and "dump_list": [{"layer": [NAME, ...]}].
// Both calls first wait for all queued work. aclmdlInitDump must come before either.
ACL_FUNC_VISIBILITY aclError aclmdlInitDump(void);
ACL_FUNC_VISIBILITY aclError aclmdlSetDump(const char *dumpCfgPath);
ACL_FUNC_VISIBILITY aclError aclmdlFinalizeDump(void);

#ifdef __cplusplus
}
#endif

#endif  // ACL_ACL_MDL_H_
