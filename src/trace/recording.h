// A recording of the vendor's profiler interface: one line of JSON for each thing that happens,
// which tools/msprof.py reads. Thread-safe.
#ifndef BELAY_TRACE_RECORDING_H_
#define BELAY_TRACE_RECORDING_H_

#include "device/program.h"

// Makes a new folder in `parent`, with the layout that torch-npu looks for. `devices` has a bit for
// each id.
belay_status belay_recording_start(const char *parent, uint32_t devices, bool has_tasks);

// Fails if there is none, or if it could not be written whole.
belay_status belay_recording_stop(void);

bool belay_recording_is_on(void);

// Adds an `event` of the calling thread: "mark", "push", "pop", "start" or "stop". `number` is a
// range's. `text` may be null.
void belay_recording_note(const char *event, const char *text, uint32_t number);

// A launch of this program is recorded as a mark on its stream. Its values are the text.
enum { BELAY_MARK_BYTES = 128 };
belay_program *belay_recording_mark_program(void);

#endif  // BELAY_TRACE_RECORDING_H_
