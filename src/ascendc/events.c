// Flags and barriers between the pipes of one core.
#include "ascendc/watch.h"

#define PAIR "flag %d of %s_%s"
#define PAIR_OF(id, from, to) id, belay_pipe_names[from], belay_pipe_names[to]

static const char use_free_id[] = "Take the id from FetchEventID or AllocEventID.";

// Null if this kind of core lacks one of the pipes.
static belay_events *events_of(belay_core *core, belay_core_pipe from, belay_core_pipe to,
                               int32_t id) {
  if ((unsigned)from >= CORE_PIPES || (unsigned)to >= CORE_PIPES)
    belay_core_fault(core, "needs two single pipes");
  if (!belay_core_has_pipe(core, from) || !belay_core_has_pipe(core, to)) return NULL;
  if (id < 0 || id >= CORE_EVENTS)
    belay_core_fault(core, "has the id %d, but ids are 0 to %d", id, CORE_EVENTS - 1);
  return &core->events[from][to];
}

void belay_core_set_flag(const belay_core_line *at, belay_core_pipe from, belay_core_pipe to,
                         int32_t id) {
  belay_core *core = belay_core_at(at);
  belay_events *events = events_of(core, from, to, id);
  if (!events) return;
  if (core->watch) {
    belay_event_notes *notes = &core->notes[from][to][id];
    if (events->raised[id] > 0)
      belay_watch_report(
          core,
          (belay_mistake){BELAY_RULE_KERNEL_EVENT, "Wait for the first, or use another id.",
                          "set by", &notes->set},
          "sets " PAIR " again with no wait between, so a chip may hang", PAIR_OF(id, from, to));
    else if (events->queued >> id & 1)
      belay_watch_report(
          core, (belay_mistake){BELAY_RULE_KERNEL_EVENT, use_free_id, "set by", &notes->set},
          "sets " PAIR " while a queue has it set, so a chip may hang", PAIR_OF(id, from, to));
    *notes = (belay_event_notes){*at, belay_order_publish(core, from)};
  }
  events->raised[id] += events->raised[id] < UINT8_MAX;
}

void belay_core_wait_flag(const belay_core_line *at, belay_core_pipe from, belay_core_pipe to,
                          int32_t id) {
  belay_core *core = belay_core_at(at);
  belay_events *events = events_of(core, from, to, id);
  if (!events) return;
  if (events->raised[id] == 0)
    belay_core_fault(core, "is deadlocked: %s waits for " PAIR ", which no SetFlag has raised",
                     belay_pipe_names[to], PAIR_OF(id, from, to));
  --events->raised[id];
  if (core->watch) belay_order_acquire(core, to, &core->notes[from][to][id].clock);
}

void belay_core_check_events_left(belay_core *core) {
  for (int from = 0; from < CORE_PIPES; ++from)
    for (int to = 0; to < CORE_PIPES; ++to)
      for (int id = 0; id < CORE_EVENTS; ++id)
        if (core->events[from][to].raised[id] > 0)
          belay_watch_report(
              belay_core_at(&core->notes[from][to][id].set),
              (belay_mistake){BELAY_RULE_KERNEL_EVENT, .fix = "Wait for it before returning."},
              "leaves " PAIR " set at the end, where the next kernel finds it",
              PAIR_OF(id, from, to));
}

static int8_t free_id(const belay_events *events) {
  const int id = __builtin_ctz(~(unsigned)(events->reserved | events->queued));
  return (int8_t)(id < CORE_EVENTS ? id : -1);
}

int32_t belay_core_find_event(const belay_core_line *at, belay_core_pipe from, belay_core_pipe to,
                              bool reserves) {
  belay_core *core = belay_core_at(at);
  belay_events *events = &core->events[from][to];
  const int8_t id = free_id(events);
  if (id < 0)
    belay_core_fault(core, "finds all %d ids of %s_%s taken: a ReleaseEventID is missing",
                     PAIR_OF(CORE_EVENTS, from, to));
  events->reserved |= reserves << id;
  return id;
}

void belay_core_release_event(belay_core_pipe from, belay_core_pipe to, int32_t id) {
  belay_core_current()->events[from][to].reserved &= ~(1U << (id & (CORE_EVENTS - 1)));
}

int8_t belay_core_hold_event(belay_core *core, belay_core_pipe from, belay_core_pipe to) {
  if (from == BELAY_PIPE_ALL) return -1;
  belay_events *events = &core->events[from][to];
  const int8_t id = free_id(events);
  if (id < 0) return id;
  events->queued |= 1U << id;
  if (!core->watch) return id;
  belay_core_line *set = &core->notes[from][to][id].set;
  if (events->raised[id] == 0)
    *set = *core->at;
  else
    belay_watch_report(core, (belay_mistake){BELAY_RULE_KERNEL_EVENT, use_free_id, "set by", set},
                       "sets " PAIR " while the kernel has it set, so a chip may hang",
                       PAIR_OF(id, from, to));
  return id;
}

void belay_core_drop_event(belay_core *core, belay_core_pipe from, belay_core_pipe to, int8_t id) {
  if (id >= 0) core->events[from][to].queued &= ~(1U << id);
}

void belay_core_barrier(belay_core_pipe pipe) {
  belay_order_pipes(belay_core_current(), pipe, pipe);
}
