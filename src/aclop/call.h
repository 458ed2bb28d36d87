// What the plan of a legacy operator works with. The rules are those of belay/compose.h: an
// attribute of the wrong kind makes a failure stick, and reads as if it were not set.
#ifndef BELAY_ACLOP_CALL_H_
#define BELAY_ACLOP_CALL_H_

#include "aclop/table.h"
#include "base/arith.h"
#include "belay/expect.h"
#include "belay/text.h"

struct belay_aclop_call {
  belay_executor *ex;
  const belay_aclop_row *row;

  // One for each name of the row, in plain formats. Null if left out, constant or unread.
  const belay_tensor *const *in, *const *out;
  int64_t input_count, output_count;
  const belay_tensor *const *stored;  // the inputs, still in any tiles

  belay_bytes attributes;
  const belay_tensor *serial;  // a slot that differs from call to call, for random numbers
};

// The first operand of that name; null if the row has none, or if it is left out.
const belay_tensor *belay_aclop_operand_named(const belay_aclop_call *call, const char *name);

// Each gives `fallback`, or an empty list, for an attribute that is not set.
int64_t belay_aclop_int(const belay_aclop_call *call, const char *name, int64_t fallback);
double belay_aclop_real(const belay_aclop_call *call, const char *name, double fallback);
belay_ints belay_aclop_ints(const belay_aclop_call *call, const char *name);
bool belay_aclop_text_is(const belay_aclop_call *call, const char *name, const char *text);

// As the argument for a parameter of that kind. It must be set.
belay_value belay_aclop_value(const belay_aclop_call *call, const char *name,
                              belay_param_kind kind);

// A list of `count` numbers, as a float64 vector on the host.
const belay_tensor *belay_aclop_reals(const belay_aclop_call *call, const char *name,
                                      int64_t count);

// A copy of `call` with one more attribute, which has the name of `list`.
belay_aclop_call belay_aclop_with(const belay_aclop_call *call, belay_ints list);

// Plans aclnn operators, one after another: "InplaceCopy(y, x); InplaceFillDiagonal(y, value, 0)".
// Each argument is converted to the kind of its parameter, and is one of these:
//
//   x               an operand of the row, or else an attribute, which must be set
//   axis=-1         an attribute, with the value that it has if it is not set
//   mode=a{a|b}     the same for a text, which becomes its place in the braces
//   pads[2:4]       some entries of a list
//   -1  [1 0]       a number; a list
//   null            nothing
//   type(y)         the type of an operand; shape(y) and plane(y), its dimensions, or those after
//                   the second
//   $0              a member of `extras`
belay_status belay_aclop_run(const belay_aclop_call *call, const char *recipe,
                             belay_tensors extras);
#define BELAY_RUN(call, recipe, ...) belay_aclop_run((call), (recipe), BELAY_TENSORS(__VA_ARGS__))

// strtod, whatever the program's locale.
double belay_aclop_read_number(const char *text, char **out_end);

// A row of coordinates in `shape` for each of `places`, which count its elements in order.
const belay_tensor *belay_aclop_coordinates(belay_executor *ex, const belay_tensor *places,
                                            const belay_shape *shape);

#endif  // BELAY_ACLOP_CALL_H_
