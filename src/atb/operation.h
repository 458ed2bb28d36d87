// ATB's operations, each of which is a two-phase operator behind another calling convention.
//
// A program makes one from a struct of parameters and calls its methods, or calls a pair of C
// functions. Either way lengths come as int32 tensors on the host, and the operator sees arrays.
// An operation belongs to one thread at a time.
#ifndef BELAY_ATB_OPERATION_H_
#define BELAY_ATB_OPERATION_H_

#include "atb/abi.h"
#include "belay/operator.h"

// ---- Declaring the operator

#define ATB_TENSOR(label, types, access) \
  { .name = (label), .kind = BELAY_PARAM_TENSOR, .flags = (access), .dtypes = (types) }
#define ATB_IN(label, types) ATB_TENSOR(label, types, BELAY_PARAM_READ)
#define ATB_OPTIONAL(label, types) ATB_TENSOR(label, types, BELAY_PARAM_READ | BELAY_PARAM_OPTIONAL)
#define ATB_OUT(label, types) ATB_TENSOR(label, types, BELAY_PARAM_WRITTEN)
#define ATB_INOUT(label, types) ATB_TENSOR(label, types, BELAY_PARAM_READ | BELAY_PARAM_WRITTEN)
#define ATB_REFUSED(label) ATB_TENSOR(label, 0, BELAY_PARAM_READ | BELAY_PARAM_REFUSED)
#define ATB_LENGTHS(label, more) \
  { .name = (label), .kind = BELAY_PARAM_INT_ARRAY, .flags = BELAY_PARAM_READ | (more) }
#define ATB_INTEGER(label) \
  { .name = (label), .kind = BELAY_PARAM_INTEGER }
#define ATB_ONLY(label, value) \
  { .name = (label), .kind = BELAY_PARAM_INTEGER, .flags = BELAY_PARAM_REFUSED, .only = (value) }
#define ATB_REAL(label) \
  { .name = (label), .kind = BELAY_PARAM_REAL }

#define ATB_OPERATOR(label, list, ...) \
  { .name = (label), .params = (list), .param_count = BELAY_COUNT_OF(list), __VA_ARGS__ }

#define ATB_FLOAT BELAY_DTYPE(ACL_FLOAT)
#define ATB_INT8 BELAY_DTYPE(ACL_INT8)
#define ATB_INT32 BELAY_DTYPE(ACL_INT32)

enum { BELAY_ATB_MAX_PARAMS = 32, BELAY_ATB_MAX_NUMBERS = 6 };

// ---- Operations with methods

// What a struct of parameters asks for. A pack's inputs go to the parameters that are read, and its
// outputs to those that are written, each in order.
typedef struct belay_atb_choice {
  const belay_operator *op;
  uint32_t absent;  // a bit for each parameter that the pack leaves out
  uint32_t raw;     // and for each whose shape spells out its tiles, if it is in FRACTAL_NZ
  belay_argument numbers[BELAY_ATB_MAX_NUMBERS];  // for the parameters that are neither
} belay_atb_choice;

// Ends a CreateOperation, whose parameters were accepted if `status` is BELAY_OK.
atb_status belay_atb_create(belay_status status, const belay_atb_choice *choice,
                            atb_operation **out_operation);

// Defines atb::CreateOperation<atb::infer::Type>. `mangled` is the type's length and name, and
// `choose` is a belay_status (const c_type *, belay_atb_choice *).
#define ATB_CREATE_OPERATION(mangled, c_type, choose)                                     \
  BELAY_API atb_status belay_atb_##choose(                                                \
      const c_type *param,                                                                \
      atb_operation **out_operation) __asm__("_ZN3atb15CreateOperationINS_5infer" mangled \
                                             "EEEiRKT_PPNS_9OperationE");                 \
  atb_status belay_atb_##choose(const c_type *param, atb_operation **out_operation) {     \
    belay_atb_choice choice = {0};                                                        \
    return belay_atb_create(choose(param, &choice), &choice, out_operation);              \
  }

// Fails unless `value` is among `taken`, which has a bit for each value from 0 to 31.
belay_status belay_atb_expect_among(const char *name, int64_t value, uint32_t taken);
#define ATB_BIT(value) (UINT32_C(1) << (value))
#define ATB_EXPECT(param, member, taken) \
  BELAY_TRY(belay_atb_expect_among(#member, (param)->member, (taken)))

// ---- Operations that are a pair of functions

// Phase one. It makes `*operation` if that is null, and leaves the work in it.
atb_status belay_atb_prepare(const belay_operator *op, const belay_argument *arguments,
                             uint64_t *out_workspace_size, atb_operation **operation,
                             atb_context *context);

atb_status belay_atb_launch(void *workspace, uint64_t workspace_size, atb_operation *operation,
                            atb_context *context);

// Defines phase two, and starts the definition of phase one, whose own parameters follow `name`.
#define ATB_FUNCTIONS(name, ...)                                                                \
  BELAY_API atb_status name(void *, uint64_t, atb_operation *, atb_context *);                  \
  atb_status name(void *workspace, uint64_t workspaceSize, atb_operation *operation,            \
                  atb_context *context) {                                                       \
    return belay_atb_launch(workspace, workspaceSize, operation, context);                      \
  }                                                                                             \
  BELAY_API atb_status name##GetWorkspaceSize(__VA_ARGS__, uint64_t *workspaceSize,             \
                                              atb_operation **operation, atb_context *context); \
  atb_status name##GetWorkspaceSize(__VA_ARGS__, uint64_t *workspaceSize,                       \
                                    atb_operation **operation, atb_context *context)

#endif  // BELAY_ATB_OPERATION_H_
