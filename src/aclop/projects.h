// The operators of installed operator projects, as rows of the legacy table.
#ifndef BELAY_ACLOP_PROJECTS_H_
#define BELAY_ACLOP_PROJECTS_H_

#include "aclop/table.h"

// Gives null if no package has the type. A row lasts as long as the process. Thread-safe.
belay_status belay_aclop_find_in_projects(const char *type, const belay_aclop_row **out_row);

#endif  // BELAY_ACLOP_PROJECTS_H_
