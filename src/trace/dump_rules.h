// What is dumped, and where.
#ifndef BELAY_TRACE_DUMP_RULES_H_
#define BELAY_TRACE_DUMP_RULES_H_

#include <limits.h>
#include <stdbool.h>

#include "base/json.h"
#include "belay/status.h"

typedef struct belay_dump_rules {
  char folder[PATH_MAX];  // absolute; empty if nothing is dumped
  char patterns[4096];    // with commas between them; empty for every name
  bool has_inputs;
  bool has_outputs;
  bool wants_faults_only;  // the inputs of operators that fail, and nothing else
} belay_dump_rules;

// From BELAY_DUMP and BELAY_DUMP_FILTER.
belay_status belay_dump_rules_from_settings(belay_dump_rules *out_rules);

// From the "dump" object of a configuration file, or null. It must give a folder that can be
// written, and ask for nothing that belay cannot pick out.
belay_status belay_dump_rules_from_json(const json_t *dump, belay_dump_rules *out_rules);

// Whether the rules ask for `name`. Letter case and a leading "aclnn" do not matter.
bool belay_dump_rules_match(const belay_dump_rules *rules, const char *name);

#endif  // BELAY_TRACE_DUMP_RULES_H_
