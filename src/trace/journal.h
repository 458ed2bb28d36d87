// Events in the Chrome trace format. Each thread formats its own into a journal of fixed size,
// which goes to the trace's file when it is full. Nothing here allocates or calls printf once a
// thread has its journal, unless a name needs escaping.
#ifndef BELAY_TRACE_JOURNAL_H_
#define BELAY_TRACE_JOURNAL_H_

#include <stdbool.h>
#include <stddef.h>

#include "trace/spans.h"

// The track of the thread that adds the event.
#define BELAY_OWN_TRACK 0

// Members that are zero are left out.
typedef struct belay_event {
  char phase;        // X a slice, B and E its two ends, i an instant, C a counter, M a name
  bool starts_flow;  // or else ends it
  int32_t track;
  const char *name;
  int64_t time_ns;
  int64_t duration_ns;
  uint64_t flow;         // an arrow joins the two slices with the same number
  const char *text_key;  // the keys of the arguments need no escaping
  const char *text;
  const char *number_key;
  uint64_t number;
} belay_event;

typedef struct belay_journal belay_journal;

// Opens the file, once for the process. False, after a warning, if that fails.
bool belay_journals_start(const char *path, bool appends);

// The calling thread's journal. Null if memory is exhausted.
belay_journal *belay_journal_current(void);

belay_open_spans *belay_journal_spans(belay_journal *journal);
void belay_journal_add(belay_journal *journal, const belay_event *event);

// Writes what all threads have added. If `is_last`, later events are written as they come.
void belay_journals_flush(bool is_last);

#endif  // BELAY_TRACE_JOURNAL_H_
