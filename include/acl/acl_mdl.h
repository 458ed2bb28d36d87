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
// Swaps `*mode` with the calling thread's mode.
ACL_FUNC_VISIBILITY aclError aclmdlRICaptureThreadExchangeMode(aclmdlRICaptureMode *mode);

// Queues the recorded work. A graph keeps the memory that it uses, even after aclrtFree.
ACL_FUNC_VISIBILITY aclError aclmdlRIExecuteAsync(aclmdlRI modelRI, aclrtStream stream);
// Replays on the default stream, and waits for at most `timeout` milliseconds, or for ever if -1.
ACL_FUNC_VISIBILITY aclError aclmdlRIExecute(aclmdlRI modelRI, int32_t timeout);
// Replays that are already queued still run.
ACL_FUNC_VISIBILITY aclError aclmdlRIDestroy(aclmdlRI modelRI);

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
