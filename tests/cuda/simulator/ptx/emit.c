// Operands and ops, and the moves that fit a value to a register of another width.
#include "ptx/decoder.h"

SIM_MAP(copy32, uint32_t, uint32_t, a)
SIM_MAP(copy64, uint64_t, uint64_t, a)
SIM_MAP(truncate64, uint32_t, uint64_t, a)
SIM_MAP(extend_u32, uint64_t, uint32_t, a)
SIM_MAP(extend_s32, int64_t, int32_t, a)
SIM_MAP(extend_unsigned, uint32_t, uint32_t, a << mode >> mode)
SIM_MAP(extend_signed, int32_t, uint32_t, (int32_t)(a << mode) >> mode)

static void copy_predicate(sim_warp *warp, const sim_op *op, uint32_t mask) {
  sim_write_predicate(warp, op->dst[0], sim_predicate(warp, op->src[0]) ^ op->mode, mask);
}

sim_operand sim_new_register(sim_decoder *d, int bytes, bool temporary) {
  *SIM_APPEND(d->registers) = (sim_register){bytes, temporary};
  return 2 * (d->registers.count - 1);
}

int sim_register_bytes(const sim_decoder *d, sim_operand operand) {
  return operand & 1 ? d->constants.items[operand / SIM_ROW_BYTES].bytes
                     : d->registers.items[operand / 2].bytes;
}

static sim_operand intern(sim_decoder *d, sim_constant constant) {
  if (constant.bytes == 4) constant.bits &= UINT32_MAX;
  size_t i = 0;
  for (const sim_constant *other = d->constants.items; i < d->constants.count; ++i, ++other)
    if (other->bits == constant.bits && other->bytes == constant.bytes &&
        other->after_static_shared == constant.after_static_shared)
      break;
  if (i == d->constants.count) *SIM_APPEND(d->constants) = constant;
  return i * SIM_ROW_BYTES | 1;
}

sim_operand sim_constant_of(sim_decoder *d, uint64_t bits, int bytes) {
  return intern(d, (sim_constant){bits, bytes, false});
}

sim_op *sim_emit(sim_decoder *d, sim_handler run) {
  sim_op *op = SIM_APPEND(d->kernel->ops);
  *op = d->blank;
  op->run = run;
  return op;
}

sim_op *sim_last_op(sim_decoder *d) { return &d->kernel->ops.items[d->kernel->ops.count - 1]; }

sim_operand sim_compute(sim_decoder *d, sim_handler run, int bytes, sim_operand a, sim_operand b,
                        sim_operand c) {
  if (!run) sim_unknown(d);
  sim_op *op = sim_emit(d, run);
  op->src[0] = a;
  op->src[1] = b;
  op->src[2] = c;
  return op->dst[0] = sim_new_register(d, bytes, true);
}

sim_operand sim_unary(sim_decoder *d, sim_handler run, int bytes, sim_operand a) {
  return sim_compute(d, run, bytes, a, 0, 0);
}

sim_operand sim_not(sim_decoder *d, sim_operand predicate) {
  const sim_operand result = sim_unary(d, copy_predicate, 0, predicate);
  sim_last_op(d)->mode = SIM_ALL_LANES;
  return result;
}

sim_operand sim_extend(sim_decoder *d, sim_operand value, sim_type type, int bytes) {
  if (type.bytes == 8) return bytes == 8 ? value : sim_unary(d, truncate64, 4, value);
  const bool is_signed = type.kind == 's';
  if (type.bytes < 4) {
    value = sim_unary(d, is_signed ? extend_signed : extend_unsigned, 4, value);
    sim_last_op(d)->mode = 32 - 8 * type.bytes;
  }
  return bytes == 8 ? sim_unary(d, is_signed ? extend_s32 : extend_u32, 8, value) : value;
}

sim_operand sim_value(sim_decoder *d, const sim_argument *argument, sim_type type) {
  const int bytes = sim_lane_bytes(type);
  if (!type.kind) sim_unknown(d);
  if (argument->kind == SIM_IS_NUMBER) {
    if (!bytes) return sim_constant_of(d, argument->number.bits ? SIM_ALL_LANES : 0, 4);
    return intern(d, (sim_constant){sim_number_as(argument->number, type), bytes,
                                    argument->is_dynamic_shared});
  }
  if (argument->kind == SIM_IS_LIST || argument->kind == SIM_IS_ADDRESS)
    sim_reject(d->parser, "%s expects a register or a number", d->opcode);
  const sim_operand value = argument->kind == SIM_IS_SPECIAL
                                ? sim_read_special(d, argument->number.bits)
                                : argument->operand;
  const int held = sim_register_bytes(d, value);
  if (held == 8 && bytes == 4) return sim_extend(d, value, SIM_B64, 4);
  if (held != bytes) sim_reject(d->parser, "a source of %s has the wrong type", d->opcode);
  return argument->negated ? sim_not(d, value) : value;
}

sim_operand sim_source(sim_decoder *d, int index, sim_type type) {
  return sim_value(d, sim_argument_at(d, index), type);
}

void sim_assign_to(sim_decoder *d, const sim_argument *argument, sim_type type, sim_operand value) {
  if (argument->kind != SIM_IS_REGISTER)
    sim_reject(d->parser, "the result of %s must be a register", d->opcode);
  if (!argument->operand) return;
  const int bytes = sim_register_bytes(d, argument->operand);
  if (bytes == 8 && sim_lane_bytes(type) == 4)
    value = sim_extend(d, value, type, 8);
  else if (bytes != sim_lane_bytes(type))
    sim_reject(d->parser, "the result of %s has the wrong type", d->opcode);

  // The op that just made a temporary can as well write the register.
  if (!(value & 1) && d->registers.items[value / 2].temporary) {
    sim_op *last = sim_last_op(d);
    for (size_t i = 0; i < SIM_COUNT(last->dst); ++i) {
      if (last->dst[i] != value) continue;
      last->dst[i] = argument->operand;
      return;
    }
  }
  sim_op *op = sim_emit(d, bytes == 8 ? copy64 : bytes ? copy32 : copy_predicate);
  op->src[0] = value;
  op->dst[0] = argument->operand;
}

void sim_assign(sim_decoder *d, sim_type type, sim_operand value) {
  sim_assign_to(d, sim_argument_at(d, 0), type, value);
}
