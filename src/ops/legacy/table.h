// The legacy operators that belay has: those through which PyTorch works on tiled tensors. Each is
// a plan over the aclnn families, which sees its operands in plain formats.
#ifndef BELAY_OPS_LEGACY_TABLE_H_
#define BELAY_OPS_LEGACY_TABLE_H_

#include "belay/operator.h"
#include "ops/legacy/attributes.h"

enum { BELAY_LEGACY_MAX_OPERANDS = 8 };

// Optional operands that were not given are null.
typedef struct belay_legacy_call {
  const belay_tensor *in[BELAY_LEGACY_MAX_OPERANDS];
  const belay_tensor *out[BELAY_LEGACY_MAX_OPERANDS];
  const belay_attributes *attributes;
  const struct belay_legacy_row *row;
} belay_legacy_call;

typedef struct belay_legacy_row {
  belay_operator op;  // named as the type
  belay_status (*plan)(belay_executor *ex, const belay_legacy_call *call);
  int least_inputs, most_inputs, outputs;

  // Of a pointwise operator: its formula, the inputs that this takes by their numbers if not all in
  // order, and the float attributes that follow those.
  const char *formula, *order, *parameters[2];

  // How many of the last inputs decide a shape. They are on the host, and the plan gets each as an
  // attribute that is named by its place: "input[1]".
  int constants;
} belay_legacy_row;

// The arguments of a row's operator: two lists of tensors, the attributes as an array of words, and
// the address of the row.
enum {
  BELAY_LEGACY_INPUTS,
  BELAY_LEGACY_OUTPUTS,
  BELAY_LEGACY_ATTRIBUTES,
  BELAY_LEGACY_ROW,
  BELAY_LEGACY_PARAMS
};

// Null if there is none.
const belay_legacy_row *belay_legacy_find(const char *type);

#endif  // BELAY_OPS_LEGACY_TABLE_H_
