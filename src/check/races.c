#include "check/races.h"

#include <stdlib.h>

#include "check/checker.h"
#include "check/report.h"

// The latest store to a word.
typedef struct store {
  belay_ref ref;
  uint64_t value;
  belay_ref *snapshot;
} store;

typedef struct word {
  belay_range range;
  belay_ref *store;
} word;

// A command of a held stream. One that is work keeps only its kind.
typedef struct step {
  struct step *next;
  belay_command command;
  belay_work *work;
  bool has_passed;
} step;

typedef struct backlog {
  struct backlog *next;
  aclrtStream stream;
  step *first;
  step *last;
} backlog;

static belay_ranges words = {.entry_bytes = sizeof(word)};  // in the program's memory
static backlog *backlogs;
static belay_ref future = {1, NULL};  // the clock of a marker on a held stream

// ---- Work

static void report_race(const belay_work *work, const belay_access *access, belay_work *earlier,
                        const belay_access *other) {
  belay_finding finding = {.self = belay_party_of(NULL, work, access),
                           .others = {belay_party_of("against", earlier, other)}};
  if (work->stream_id >= 0) {
    const bool is_workspace = (access->flags | other->flags) & BELAY_ACCESS_WORKSPACE;
    finding.rule = is_workspace ? BELAY_RULE_WORKSPACE : BELAY_RULE_STREAM_RACE;
    finding.fix = is_workspace
                      ? "Give each stream a workspace of its own, or order the two with an event."
                      : "Record an event after the earlier work, and have this stream wait for it "
                        "with aclrtStreamWaitEvent.";
    belay_report(&finding,
                 "%s %s %s on stream %d while %s %s %s on stream %d, and nothing orders them",
                 work->site.call, belay_access_verb(access), access->name, work->stream_id,
                 earlier->site.call, belay_access_verb(other), other->name, earlier->stream_id);
    return;
  }
  const bool is_upload = (other->flags & BELAY_ACCESS_ON_HOST) && !belay_access_writes(other);
  earlier->is_hashed = earlier->is_hashed && !is_upload;  // so that it is reported once
  finding.rule = is_upload ? BELAY_RULE_HOST_RACE : BELAY_RULE_MISSING_SYNC;
  finding.fix =
      "Call aclrtSynchronizeStream first, or queue this on the same stream: a blocking call waits "
      "for no stream.";
  belay_report(&finding, "%s %s %s, but nothing has waited for %s on stream %d, which %s it as %s",
               work->site.call, belay_access_verb(access), access->name, earlier->site.call,
               earlier->stream_id, belay_access_verb(other), other->name);
}

void belay_races_check(belay_order *order, aclrtStream stream, belay_work *work) {
  for (const belay_access *access = work->accesses; access < work->accesses + work->access_count;
       ++access) {
    const belay_access *other = NULL;
    belay_work *earlier = belay_order_find_race(order, stream, access, &other);
    if (earlier) report_race(work, access, earlier, other);
  }
  if (stream) belay_order_add(order, stream, work);
}

// ---- Words

void belay_races_forget_words(belay_range range) {
  if (BELAY_LIKELY(words.count == 0)) return;
  for (const word *each = NULL; (each = belay_ranges_first(&words, range)) != NULL;) {
    belay_ref_release(each->store);
    belay_ranges_erase(&words, each->range);
  }
}

static const store *latest_store(const belay_word_command *command) {
  if (command->own) return (const store *)command->own->checker_state;
  const word *found = belay_ranges_find(&words, (uintptr_t)command->address);
  return found ? (const store *)found->store : NULL;
}

static void destroy_store(belay_ref *ref) {
  belay_ref_release(((store *)ref)->snapshot);
  free(ref);
}

static void note_store(belay_order *order, aclrtStream stream, const belay_word_command *command) {
  store *added = malloc(sizeof *added);
  if (added) {
    *added = (store){.value = command->value, .snapshot = belay_order_snapshot(order, stream)};
    belay_ref_init(&added->ref, destroy_store);
  }
  const word entry = {belay_range_at(command->address, sizeof(uint64_t)), (belay_ref *)added};
  if (command->own) {
    belay_ref_release(command->own->checker_state);
    command->own->checker_state = entry.store;
  } else if (!belay_ranges_put(&words, &entry)) {
    belay_ref_release(entry.store);
  }
}

// ---- Steps

static void place_work(belay_order *order, aclrtStream stream, belay_work *work) {
  belay_races_check(order, stream, work);
  for (int32_t i = 0; i < work->access_count; ++i)
    if (belay_access_writes(&work->accesses[i])) belay_races_forget_words(work->accesses[i].range);
}

static void use_group(belay_order *order, aclrtStream stream, const belay_group_command *command,
                      const belay_work *work) {
  belay_command_list **view = &command->group->checker_view;
  if (command->replacement) {
    belay_ref_retain(&command->replacement->ref);
    belay_ref_release(&(*view)->ref);
    *view = command->replacement;
    return;
  }
  for (const belay_command_node *node = (*view)->first; node; node = node->next) {
    belay_work *member = belay_work_create(&node->command, work->site, work->stream_id, -1);
    if (!member) continue;
    if (member->digest) member->site.call = member->digest->name;
    place_work(order, stream, member);
    belay_work_release(member);
  }
}

// False, with nothing done, if what the step waits for is not known yet.
static bool place(belay_order *order, aclrtStream stream, const step *self) {
  const belay_command *command = &self->command;
  if (command->kind == BELAY_COMMAND_AWAIT) {
    const store *latest = latest_store(&command->word);
    const bool is_known = latest && belay_word_passes(&command->word, latest->value);
    if (!is_known && !self->has_passed) return false;
    belay_order_follow(order, stream, is_known ? latest->snapshot : NULL);
  } else if (command->kind == BELAY_COMMAND_WAIT) {
    if (command->marker->checker_clock == &future) return false;
    belay_order_follow(order, stream, command->marker->checker_clock);
  } else if (command->kind == BELAY_COMMAND_STAMP) {
    belay_ref_release(command->marker->checker_clock);
    command->marker->checker_clock = belay_order_snapshot(order, stream);
  }
  if (self->work) place_work(order, stream, self->work);
  if (command->kind == BELAY_COMMAND_STORE) note_store(order, stream, &command->word);
  if (self->work && belay_command_has_group(command))
    use_group(order, stream, &command->group, self->work);
  return true;
}

static backlog *find_backlog(aclrtStream stream) {
  backlog *each = backlogs;
  while (each && each->stream != stream) each = each->next;
  return each;
}

bool belay_races_is_held(aclrtStream stream) { return find_backlog(stream) != NULL; }

static void drop_first(backlog *held) {
  step *first = held->first;
  held->first = first->next;
  if (!belay_command_is_work(&first->command)) belay_command_deinit(&first->command);
  belay_work_release(first->work);
  free(first);
}

// Places all steps that can be by now. Each may free those of another stream.
static void catch_up(belay_order *order) {
  for (backlog **link = &backlogs; *link;) {
    backlog *held = *link;
    bool has_moved = false;
    for (; held->first && place(order, held->stream, held->first); has_moved = true)
      drop_first(held);
    if (!held->first) {
      *link = held->next;
      free(held);
    }
    link = has_moved ? &backlogs : &held->next;
  }
}

// False if memory is exhausted.
static bool hold(aclrtStream stream, const step *self) {
  step *added = malloc(sizeof *added);
  backlog *held = find_backlog(stream);
  if (added && !held && (held = malloc(sizeof *held)) != NULL) {
    *held = (backlog){.next = backlogs, .stream = stream};
    backlogs = held;
  }
  if (!added || !held) {
    free(added);
    return false;
  }
  *added = *self;
  if (!belay_command_is_work(&self->command))
    belay_command_clone(&self->command, NULL, &added->command);
  if (added->work) ++added->work->references;
  *(held->first ? &held->last->next : &held->first) = added;
  held->last = added;
  return true;
}

// True if the step has to wait.
static bool take_step(belay_order *order, aclrtStream stream, const step *self) {
  if (belay_races_is_held(stream) || !place(order, stream, self)) return hold(stream, self);
  if (self->command.kind == BELAY_COMMAND_STORE) catch_up(order);
  return false;
}

void belay_races_submit(belay_order *order, aclrtStream stream, const belay_command *command,
                        belay_work *work) {
  (void)take_step(order, stream, &(step){.command = *command, .work = work});
}

void belay_races_record(belay_order *order, aclrtStream stream, belay_marker *marker) {
  if (!take_step(order, stream,
                 &(step){.command = {.kind = BELAY_COMMAND_STAMP, .marker = marker}}))
    return;
  belay_ref_retain(&future);
  marker->checker_clock = &future;
}

void belay_races_pass(belay_order *order, const belay_command *command) {
  belay_checker_lock();
  const backlog *held = find_backlog(command->stream);
  step *each = held ? held->first : NULL;
  while (each && each->command.serial != command->serial) each = each->next;
  if (each) {
    each->has_passed = true;
    catch_up(order);
  }
  belay_checker_unlock();
}

// The child has lost that work, and what it retains is left to leak, as in its queue.
void belay_races_forget(void) {
  for (const backlog *held = backlogs; held; held = held->next)
    for (const step *each = held->first; each; each = each->next)
      if (each->command.kind == BELAY_COMMAND_STAMP) each->command.marker->checker_clock = NULL;
  backlogs = NULL;
}
