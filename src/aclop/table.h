// The legacy operators that belay has. A row gives a type's operands, and how aclnn operators do
// its work. The rows are in types/, by family.
#ifndef BELAY_ACLOP_TABLE_H_
#define BELAY_ACLOP_TABLE_H_

#include "aclop/attributes.h"
#include "belay/operator.h"

typedef struct belay_aclop_call belay_aclop_call;

typedef struct belay_aclop_row {
  belay_operator op;  // named as the type

  // The names of the inputs and outputs, as in "@x filter bias? #size rest... -> y".
  //
  //   name?    may be left out, or described with ACL_DT_UNDEFINED
  //   name...  stands for one or more
  //   #name    decides the plan, so it is read at once and becomes the attribute of that name
  //   @name    is an image, whose format must not put the channels last
  //   *name    is all of its storage, as a vector
  //   _        is not read, and may be left out
  const char *operands;

  // Either calls of aclnn operators, as call.h describes them, or a function, which may run those.
  const char *recipe;
  belay_status (*plan)(belay_executor *ex, const belay_aclop_call *call);

  // Optional: what the attributes must be. The first of a type's rows that fits is used.
  //
  //   name         is set
  //   name=value   has that value, or is not set
  //   name==value  is set to that value
  const char *when;
} belay_aclop_row;

// The arguments of a row's operator: two lists of tensors, the attributes as an array of words, the
// address of the row, and how many calls of the row came before.
enum {
  BELAY_ACLOP_INPUTS,
  BELAY_ACLOP_OUTPUTS,
  BELAY_ACLOP_ATTRIBUTES,
  BELAY_ACLOP_ROW,
  BELAY_ACLOP_SERIAL,
  BELAY_ACLOP_PARAMS
};
extern const belay_param belay_aclop_params[BELAY_ACLOP_PARAMS];
belay_status belay_aclop_plan(belay_executor *ex, const belay_value *values);

// The start of a row.
#define BELAY_ACLOP(type, names)            \
  .op = {.name = #type,                     \
         .params = belay_aclop_params,      \
         .param_count = BELAY_ACLOP_PARAMS, \
         .plan = belay_aclop_plan,          \
         .call_count = &(uint64_t){0}},     \
  .operands = (names)

// Each ends with a row of zeros.
extern const belay_aclop_row belay_aclop_boxes[], belay_aclop_fused[], belay_aclop_indexing[],
    belay_aclop_losses[], belay_aclop_norms[], belay_aclop_optimizers[], belay_aclop_pointwise[],
    belay_aclop_products[], belay_aclop_quantizers[], belay_aclop_random[], belay_aclop_recurrent[],
    belay_aclop_reductions[], belay_aclop_resizing[], belay_aclop_shapes[], belay_aclop_windows[];

// For `belay ops`: row `index` of them all, or null past the last.
BELAY_API const belay_aclop_row *belay_private_aclop_row(size_t index);

belay_status belay_aclop_find(const char *type, const belay_bytes *attributes,
                              const belay_aclop_row **out_row);

// One of the names in a row's `operands`.
typedef struct belay_aclop_operand {
  char name[32];
  bool is_optional, repeats, is_constant, is_image, is_storage, is_unread;
} belay_aclop_operand;

// Reads the name at `*cursor` and moves past it. False after the last input, with the cursor at the
// first output, and after the last output.
bool belay_aclop_next_operand(const char **cursor, belay_aclop_operand *out_operand);

#endif  // BELAY_ACLOP_TABLE_H_
