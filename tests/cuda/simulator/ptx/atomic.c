// atom and red. They are atomic on the host too, as two streams may run at once.
#include <float.h>
#include <math.h>

#include "belay/half.h"
#include "ptx/decoder.h"

#define OPERATIONS "add min max inc dec and or xor exch cas"
enum { ADD, MIN, MAX, INC, DEC, AND, OR, XOR, EXCH, CAS };

// An f32 addition to global memory flushes subnormal numbers.
static float flushed(float value, bool flush) {
  return flush && fabsf(value) < FLT_MIN ? copysignf(0, value) : value;
}

static uint64_t add_floats(char kind, int bytes, bool global, uint64_t a, uint64_t b) {
  if (bytes == 8) {
    double x, y;
    memcpy(&x, &a, sizeof x);
    memcpy(&y, &b, sizeof y);
    x += y;
    return *(uint64_t *)memcpy(&a, &x, sizeof x);
  }
  if (kind == 'f')
    return belay_f32_bits(flushed(
        flushed(belay_f32_from_bits(a), global) + flushed(belay_f32_from_bits(b), global), global));
  uint64_t sum = 0;
  for (int shift = 0; shift < 8 * bytes; shift += 16) {
    const uint16_t x = a >> shift, y = b >> shift;
    sum |= (uint64_t)(kind == 'h' ? belay_f32_to_f16(belay_f16_to_f32(x) + belay_f16_to_f32(y))
                                  : belay_f32_to_bf16(belay_bf16_to_f32(x) + belay_bf16_to_f32(y)))
           << shift;
  }
  return sum;
}

// `mode` is the operation, and `count` the kind of the type.
static uint64_t update(const sim_op *op, bool global, uint64_t old, uint64_t b, uint64_t c) {
  const char kind = op->count;
  const uint64_t bias = kind == 's' ? UINT64_C(1) << (8 * op->element_bytes - 1) : 0;
  switch (op->mode) {
    case ADD:
      return strchr("fhB", kind) ? add_floats(kind, op->element_bytes, global, old, b) : old + b;
    case MIN: return (old ^ bias) < (b ^ bias) ? old : b;
    case MAX: return (old ^ bias) > (b ^ bias) ? old : b;
    case INC: return old >= b ? 0 : old + 1;
    case DEC: return old == 0 || old > b ? b : old - 1;
    case AND: return old & b;
    case OR: return old | b;
    case XOR: return old ^ b;
    case EXCH: return b;
    default: return old == b ? c : old;
  }
}

#define ATOMIC(name, T)                                                                    \
  static void name(sim_warp *warp, const sim_op *op, uint32_t mask) {                      \
    char *pointers[SIM_LANES];                                                             \
    sim_resolve(warp, op, mask, op->space, op->src[0], op->immediate, sizeof(T),           \
                SIM_WRITE | SIM_SYNCHRONIZING, pointers);                                  \
    SIM_EACH_ACTIVE(lane, mask) {                                                          \
      T *word = (T *)pointers[lane], old = __atomic_load_n(word, __ATOMIC_RELAXED);        \
      const T b = sim_lane(warp, op->src[1], sizeof(T), lane);                             \
      const T c = sim_lane(warp, op->src[2], sizeof(T), lane);                             \
      const bool global =                                                                  \
          (uintptr_t)word - (uintptr_t)warp->block->shared >= warp->block->shared_bytes;   \
      while (!__atomic_compare_exchange_n(word, &old, update(op, global, old, b, c), true, \
                                          __ATOMIC_SEQ_CST, __ATOMIC_RELAXED)) {           \
      }                                                                                    \
      sim_set_lane(warp, op->dst[0], sizeof(T), lane, old);                                \
    }                                                                                      \
  }
ATOMIC(atomic16, uint16_t)
ATOMIC(atomic32, uint32_t)
ATOMIC(atomic64, uint64_t)

static void decode_atomic(sim_decoder *d) {
  const sim_type type = d->types[0];
  const int first = *d->name == 'a', operation = sim_require_one(d, OPERATIONS);
  if (type.bytes < 2 || (sim_is_float(type) && operation != ADD)) sim_unknown(d);
  sim_take(d, "relaxed acquire release acq_rel");
  sim_take(d, "cta cluster gpu sys");
  sim_take(d, "noftz");
  const sim_operand b = sim_source(d, first + 1, type);
  const sim_operand c = operation == CAS ? sim_source(d, first + 2, type) : 0;
  const sim_handler run = type.bytes == 8 ? atomic64 : type.bytes == 4 ? atomic32 : atomic16;
  sim_op *op = sim_emit_access(d, run, sim_address_at(d, first, sim_take_space(d)));
  op->src[1] = b;
  op->src[2] = c;
  op->mode = operation;
  op->count = type.kind;
  op->element_bytes = type.bytes;
  if (!first) return;
  op->dst[0] = sim_new_register(d, sim_lane_bytes(type), true);
  sim_assign(d, type, op->dst[0]);
}

bool sim_decode_atomic(sim_decoder *d) {
  static const sim_instruction table[] = {{"atom", decode_atomic}, {"red", decode_atomic}};
  return sim_decode_from(d, table, SIM_COUNT(table));
}
