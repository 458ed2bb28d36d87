// The calls and tasks that one thread is inside. A zeroed stack is empty.
#ifndef BELAY_TRACE_SPANS_H_
#define BELAY_TRACE_SPANS_H_

#include "base/clock.h"

enum { BELAY_MAX_SPAN_DEPTH = 16 };

typedef struct belay_open_span {
  const char *name;
  int64_t begin_ns;
  uint64_t tag;  // the observer's own
} belay_open_span;

typedef struct belay_open_spans {
  int depth;  // spans past the last entry are counted, and not kept
  belay_open_span open[BELAY_MAX_SPAN_DEPTH];
} belay_open_spans;

static inline void belay_spans_begin(belay_open_spans *spans, const char *name) {
  if (spans->depth < BELAY_MAX_SPAN_DEPTH)
    spans->open[spans->depth] = (belay_open_span){name, belay_now_ns(), 0};
  ++spans->depth;
}

// The innermost span, or null if it was not kept.
static inline belay_open_span *belay_spans_top(belay_open_spans *spans) {
  return spans->depth > 0 && spans->depth <= BELAY_MAX_SPAN_DEPTH ? &spans->open[spans->depth - 1]
                                                                  : NULL;
}

// Removes that span and gives it. It is valid until the next begins.
static inline const belay_open_span *belay_spans_end(belay_open_spans *spans) {
  const belay_open_span *ended = belay_spans_top(spans);
  spans->depth -= spans->depth > 0;
  return ended;
}

#endif  // BELAY_TRACE_SPANS_H_
