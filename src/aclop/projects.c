#include "aclop/projects.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "aclop/call.h"
#include "base/text_file.h"
#include "belay/aicore_operator.h"

typedef struct project_row {
  belay_aclop_row row;
  const belay_core_operator *op;
  uint64_t call_count;
  const struct project_row *next;
} project_row;

static const project_row *rows;

// ---- Planning

// Deals one side's tensors out to its ports. A list takes those that the others leave.
static belay_status deal(belay_tensors given, const belay_core_port *ports, int32_t count,
                         belay_value *values) {
  int64_t lists = 0;
  for (int32_t i = 0; i < count; ++i) lists += ports[i].is_list;
  if (lists > 1)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "it has %" PRId64
                      " dynamic %ss, which only its aclnn function can tell apart",
                      lists, given.name);
  while (!lists && given.count > count && !given.items[given.count - 1]) --given.count;
  if (lists ? given.count < count : given.count > count)
    return belay_fail(BELAY_INVALID_ARGUMENT, "there are %" PRId64 " %ss, but it takes %s %d",
                      given.count, given.name, lists ? "at least" : "at most", count);
  int64_t next = 0;
  for (const belay_core_port *port = ports; port < ports + count; ++port) {
    const int64_t first = next;
    for (const int64_t end = first + (port->is_list ? given.count - count + 1 : 1); next < end;
         ++next)
      if ((next >= given.count || !given.items[next]) && (port->is_list || !port->is_optional))
        return belay_fail(BELAY_INVALID_ARGUMENT, "%s is left out, but is needed", port->name);
    if (port->is_list)
      values[port->argument].tensors =
          (belay_tensors){given.items + first, next - first, port->name};
    else
      values[port->argument].tensor = first < given.count ? given.items[first] : NULL;
  }
  return BELAY_OK;
}

static belay_tensors tensors_of(const belay_core_port *port, const belay_value *values) {
  const belay_value *value = &values[port->argument];
  return port->is_list ? value->tensors
                       : (belay_tensors){&value->tensor, value->tensor != NULL, port->name};
}

// An operand in place has a buffer on each side here, and the kernel works in the output's.
static belay_status take_outputs(const belay_aclop_call *call, const belay_core_operator *op,
                                 const belay_value *outputs, belay_value *values) {
  for (const belay_core_port *port = op->outputs; port < op->outputs + op->output_count; ++port) {
    const belay_tensors from = tensors_of(port, values), to = tensors_of(port, outputs);
    if (from.count > 0 && from.count != to.count)
      return belay_fail(BELAY_INVALID_ARGUMENT,
                        "%s is in place, but is %" PRId64 " inputs and %" PRId64 " outputs",
                        port->name, from.count, to.count);
    for (int64_t k = 0; k < from.count; ++k) {
      BELAY_TRY(belay_expect_dtype(to.items[k], BELAY_DTYPE(from.items[k]->dtype)));
      BELAY_TRY(belay_expect_shape(to.items[k], &from.items[k]->shape));
      BELAY_TRY(BELAY_RUN(call, "InplaceCopy($0, $1)", to.items[k], from.items[k]));
    }
    values[port->argument] = outputs[port->argument];
  }
  return BELAY_OK;
}

// A list or a string that stays null gets its default later.
static belay_value attribute_value(const belay_aclop_call *call, const belay_core_attribute *a) {
  const bool is_list = a->kind != BELAY_PARAM_INTEGER && a->kind != BELAY_PARAM_REAL &&
                       a->kind != BELAY_PARAM_STRING;
  if (belay_attributes_find(&call->attributes, a->name).kind || (!a->fallback && !is_list))
    return belay_aclop_value(call, a->name, a->kind);
  if (a->kind == BELAY_PARAM_INTEGER)
    return (belay_value){.integer = *(const int64_t *)a->fallback};
  if (a->kind == BELAY_PARAM_REAL) return (belay_value){.real = *(const float *)a->fallback};
  return (belay_value){.ints = {0}};
}

static belay_status plan(belay_executor *ex, const belay_aclop_call *call) {
  const belay_core_operator *op = ((const project_row *)call->row)->op;
  const int64_t count = op->input_count + op->output_count + op->attribute_count;
  belay_value *values = belay_executor_allocate(ex, 2 * count + 1, sizeof *values);
  if (!values) return belay_executor_status(ex);
  memset(values, 0, 2 * (size_t)count * sizeof *values);
  belay_value *outputs = values + count;
  BELAY_TRY(deal((belay_tensors){call->in, call->input_count, "input"}, op->inputs, op->input_count,
                 values));
  BELAY_TRY(deal((belay_tensors){call->out, call->output_count, "output"}, op->outputs,
                 op->output_count, outputs));
  for (int32_t i = 0; i < op->attribute_count; ++i)
    values[op->attributes[i].argument] = attribute_value(call, &op->attributes[i]);
  BELAY_TRY(belay_executor_status(ex));
  BELAY_TRY(take_outputs(call, op, outputs, values));
  return belay_core_operator_plan(op, ex, values);
}

// ---- Finding

// Leaves `*out_op` null if the package has no such library, or no such operator.
static belay_status find_in_package(const char *parent, const char *name, size_t length,
                                    const char *type, const belay_core_operator **out_op) {
  char path[PATH_MAX], symbol[256];
  if (snprintf(path, sizeof path, "%s%.*s/op_api/lib/libcust_opapi.so", parent, (int)length,
               name) >= PATH_MAX ||
      snprintf(symbol, sizeof symbol, "belay_project_%s", type) >= (int)sizeof symbol ||
      access(path, F_OK) != 0)
    return BELAY_OK;
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return belay_fail((belay_status)ACL_ERROR_OP_NOT_FOUND,
                      "opType is \"%.100s\", which is not built in, and a package did not load: %s",
                      type, dlerror());
  const belay_core_operator *const *found = (const void *)dlsym(library, symbol);
  if (found) *out_op = *found;
  return BELAY_OK;
}

// `names` ends with its line.
static belay_status find_in_packages(const char *parent, const char *names, const char *separators,
                                     const char *type, const belay_core_operator **out_op) {
  while (!*out_op) {
    names += strspn(names, separators);
    size_t length = 0;
    while (names[length] && names[length] != '\n' && !strchr(separators, names[length])) ++length;
    if (length == 0) break;
    BELAY_TRY(find_in_package(parent, names, length, type, out_op));
    names += length;
  }
  return BELAY_OK;
}

static belay_status find_installed(const char *type, const belay_core_operator **out_op) {
  enum { MAX_LIST_BYTES = 1 << 16 };
  const char *root = getenv("ASCEND_OPP_PATH");
  char path[PATH_MAX];
  if (!root || snprintf(path, sizeof path, "%s/vendors/config.ini", root) >= PATH_MAX ||
      access(path, F_OK) != 0)
    return BELAY_OK;
  char *text = NULL;
  if (belay_text_file_read("ASCEND_OPP_PATH", path, MAX_LIST_BYTES, &text) != BELAY_TEXT_FILE_READ)
    return BELAY_RT_INVALID_ARGUMENT;
  strrchr(path, '/')[1] = '\0';
  const char *key = strstr(text, "load_priority");
  const belay_status status =
      key ? find_in_packages(path, key + strlen("load_priority"), "=, \t\r", type, out_op)
          : BELAY_OK;
  free(text);
  return status;
}

belay_status belay_aclop_find_in_projects(const char *type, const belay_aclop_row **out_row) {
  const project_row *known = __atomic_load_n(&rows, __ATOMIC_ACQUIRE);
  while (known && strcmp(known->op->name, type) != 0) known = known->next;
  *out_row = known ? &known->row : NULL;
  if (known) return BELAY_OK;

  const belay_core_operator *op = NULL;
  const char *folders = getenv("ASCEND_CUSTOM_OPP_PATH");
  if (folders) BELAY_TRY(find_in_packages("", folders, ":", type, &op));
  if (!op) BELAY_TRY(find_installed(type, &op));
  if (!op) return BELAY_OK;
  project_row *added = malloc(sizeof *added);
  if (!added) return belay_fail(BELAY_OUT_OF_MEMORY, "cannot allocate a row for %s", op->name);
  *added = (project_row){{BELAY_ACLOP(project, "input?... -> output?..."), .plan = plan}, .op = op};
  added->row.op.name = op->name;
  added->row.op.call_count = &added->call_count;
  // Two threads may each add one, which does no harm.
  while (!__atomic_compare_exchange_n(&rows, &added->next, added, true, __ATOMIC_RELEASE,
                                      __ATOMIC_RELAXED)) {
  }
  *out_row = &added->row;
  return BELAY_OK;
}
