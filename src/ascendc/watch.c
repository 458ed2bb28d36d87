// The kernel checker's state, and its findings.
#include "ascendc/watch.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

belay_status belay_watch_create(belay_watch **out_watch) {
#define OR_IS_WANTED(constant, name, summary) || belay_finding_is_wanted(BELAY_RULE_##constant)
  const bool is_wanted = belay_finding_is_wanted(BELAY_RULE_OUT_OF_BOUNDS) ||
                         belay_finding_is_wanted(BELAY_RULE_UNINITIALIZED)
                             BELAY_KERNEL_RULES(OR_IS_WANTED);
  belay_watch *watch = is_wanted ? calloc(1, sizeof *watch) : NULL;
  if (is_wanted && !watch)
    return belay_fail(BELAY_OUT_OF_MEMORY, "out of host memory for the kernel checker");
  if (watch) watch->source_count = BELAY_JUNK_UNWRITTEN + 1;
  *out_watch = watch;
  return BELAY_OK;
}

void belay_watch_destroy(belay_watch *watch) {
  if (!watch) return;
  belay_table_deinit(&watch->lines, NULL);
  belay_table_deinit(&watch->reported, NULL);
  belay_table_deinit(&watch->pages, belay_order_free_page);
  belay_table_deinit(&watch->cache_lines, NULL);
  belay_arena_deinit(&watch->arena);
  free(watch);
}

static uint64_t hash_line(uint64_t hash, const belay_core_line *line) {
  if (!line) return hash;
  return belay_hash_word(belay_hash_word(hash, (uintptr_t)line->file),
                         (uintptr_t)line->call << 16 ^ (uint64_t)line->line);
}

const belay_core_line *belay_watch_line(belay_core *core) {
  if (core->kept_at) return core->kept_at;
  belay_watch *watch = core->watch;
  const uint64_t key = hash_line(0, core->at);
  belay_core_line *kept = belay_table_get(&watch->lines, key);
  if (!kept) {
    kept = belay_arena_copy(&watch->arena, core->at, 1, sizeof *kept);
    if (!kept || !belay_table_put(&watch->lines, key, kept))
      belay_core_fault(core, "finds no host memory for the checker");
  }
  return core->kept_at = kept;
}

void belay_watch_report(belay_core *core, belay_mistake mistake, const char *format, ...) {
  belay_watch *watch = core->watch;
  if (!watch) return;
  const uint64_t key = hash_line(hash_line((uintptr_t)format, core->at), mistake.other);
  if (belay_table_get(&watch->reported, key)) return;
  (void)belay_table_put(&watch->reported, key, watch);

  char clause[BELAY_MESSAGE_CAPACITY / 2];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(clause, sizeof clause, format, arguments);
  va_end(arguments);
  const belay_run *run = core->run;
  belay_concern concern = {mistake.rule, run->origin,
                           .lines = {{core->at->call, core->at->file, core->at->line}},
                           .subject = run->kernel->name, .fix = mistake.fix};
  belay_text role;
  if (mistake.other) {
    (void)snprintf(role.text, sizeof role.text, "%s %s", mistake.other_role, mistake.other->call);
    concern.lines[1] = (belay_source_line){role.text, mistake.other->file, mistake.other->line};
  }
  belay_finding_raise(&concern, "%s in %s of %s %s", core->at->call,
                      belay_core_name(run, core->number).text, run->kernel->name, clause);
}

void belay_core_drop_launch(const belay_core_line *at) {
  if (!belay_finding_is_wanted(BELAY_RULE_KERNEL_STATE)) return;
  belay_finding_raise(
      &(belay_concern){BELAY_RULE_KERNEL_STATE, belay_origin(at->call),
                       .lines = {{"the launch", at->file, at->line}}, .subject = at->call,
                       .fix = "Write `#if !defined(__CCE_AICORE__) || ...` around host code."},
      "%s is not launched, since __CCE_AICORE__ is undefined when host code is compiled", at->call);
}
