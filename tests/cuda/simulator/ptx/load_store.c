// ld, st and fences.
#include <stdatomic.h>

#include "ptx/decoder.h"

sim_space sim_take_space(sim_decoder *d) {
  static const sim_space spaces[] = {SIM_GENERIC, SIM_GLOBAL, SIM_GLOBAL, SIM_SHARED, SIM_SHARED,
                                     SIM_LOCAL,   SIM_PARAM,  SIM_PARAM,  SIM_PARAM};
  return spaces[1 + sim_take_one(d,
                                 "global const shared shared::cta local param param::entry "
                                 "param::func")];
}

sim_address sim_address_at(sim_decoder *d, int index, sim_space space) {
  const sim_argument *argument = sim_argument_at(d, index);
  if (argument->kind != SIM_IS_ADDRESS) sim_reject(d->parser, "%s expects an address", d->opcode);
  const sim_argument *base = argument->items;
  sim_address address = {base->is_variable ? base->space : space, 0, argument->number.bits};
  if (base->kind == SIM_IS_REGISTER && sim_register_bytes(d, base->operand) == 4)
    address.base = sim_extend(d, base->operand, SIM_B32, 8);
  else if (base->kind == SIM_IS_NUMBER && !base->is_dynamic_shared)
    address.base = sim_constant_of(d, 0, 8), address.offset += base->number.bits;
  else
    address.base = sim_value(d, base, SIM_B64);
  return address;
}

sim_op *sim_emit_access(sim_decoder *d, sim_handler run, sim_address address) {
  sim_op *op = sim_emit(d, run);
  op->space = address.space;
  op->src[0] = address.base;
  op->immediate = address.offset;
  return op;
}

// `mode` is the sim_access. T is the type in memory, and R that of a lane. The lanes' vectors pass
// through one array, so that the compiler can transpose them with shuffles.
#define BY_COUNT(function, op, ...)              \
  ((op)->count == 4   ? function(4, __VA_ARGS__) \
   : (op)->count == 2 ? function(2, __VA_ARGS__) \
                      : function(1, __VA_ARGS__))

#define LOAD(name, R, T)                                                                           \
  __attribute__((always_inline)) static inline void name##_vectors(                                \
      int count, sim_warp *warp, const sim_op *op, uint32_t mask) {                                \
    char *pointers[SIM_LANES];                                                                     \
    sim_resolve(warp, op, mask, op->space, op->src[0], op->immediate, count * sizeof(T), op->mode, \
                pointers);                                                                         \
    T packed[4 * SIM_LANES];                                                                       \
    R rows[4][SIM_LANES];                                                                          \
    SIM_EACH_LANE(lane) memcpy(packed + count * lane, pointers[lane], count * sizeof(T));          \
    SIM_EACH_LANE(lane)                                                                            \
      for (int i = 0; i < count; ++i) rows[i][lane] = (R)packed[count * lane + i];                 \
    for (int i = 0; i < count; ++i) sim_write(warp, op->dst[i], rows[i], sizeof(R), mask);         \
  }                                                                                                \
  static void name(sim_warp *warp, const sim_op *op, uint32_t mask) {                              \
    BY_COUNT(name##_vectors, op, warp, op, mask);                                                  \
  }                                                                                                \
  static void name##_parameter(sim_warp *warp, const sim_op *op, uint32_t mask) {                  \
    const T *values = (const T *)(warp->block->launch->parameters + op->immediate);                \
    for (int i = 0; i < op->count; ++i) {                                                          \
      R row[SIM_LANES];                                                                            \
      SIM_EACH_LANE(lane) row[lane] = (R)values[i];                                                \
      sim_write(warp, op->dst[i], row, sizeof(R), mask);                                           \
    }                                                                                              \
  }
LOAD(load_u8, uint32_t, uint8_t)
LOAD(load_s8, int32_t, int8_t)
LOAD(load_u16, uint32_t, uint16_t)
LOAD(load_s16, int32_t, int16_t)
LOAD(load32, uint32_t, uint32_t)
LOAD(load64, uint64_t, uint64_t)

#define STORE(name, R, T)                                                                          \
  __attribute__((always_inline)) static inline void name##_vectors(                                \
      int count, sim_warp *warp, const sim_op *op, uint32_t mask) {                                \
    char *pointers[SIM_LANES];                                                                     \
    sim_resolve(warp, op, mask, op->space, op->src[0], op->immediate, count * sizeof(T), op->mode, \
                pointers);                                                                         \
    T packed[4 * SIM_LANES];                                                                       \
    const R *rows[4];                                                                              \
    for (int i = 0; i < count; ++i) rows[i] = sim_row(warp, op->src[1 + i]);                       \
    SIM_INDEPENDENT SIM_EACH_LANE(lane) for (int i = 0; i < count; ++i) packed[count * lane + i] = \
        rows[i][lane];                                                                             \
    SIM_EACH_LANE(lane) memcpy(pointers[lane], packed + count * lane, count * sizeof(T));          \
  }                                                                                                \
  static void name(sim_warp *warp, const sim_op *op, uint32_t mask) {                              \
    BY_COUNT(name##_vectors, op, warp, op, mask);                                                  \
  }
STORE(store8, uint32_t, uint8_t)
STORE(store16, uint32_t, uint16_t)
STORE(store32, uint32_t, uint32_t)
STORE(store64, uint64_t, uint64_t)

// Takes what changes nothing on a machine that runs one access at a time.
static sim_access take_hints(sim_decoder *d) {
  while (sim_take(d,
                  "nc ca cg cs lu cv wb wt weak cta cluster gpu sys L1::evict_normal "
                  "L1::evict_unchanged L1::evict_first L1::evict_last L1::no_allocate L2::64B "
                  "L2::128B L2::256B L2::evict_normal L2::evict_last")) {
  }
  return sim_take(d, "volatile relaxed acquire release") ? SIM_SYNCHRONIZING : 0;
}

static int take_vector_length(sim_decoder *d) {
  const int count = 1 << (1 + sim_take_one(d, "v2 v4"));
  if (!d->types[0].bytes || count * d->types[0].bytes > 16) sim_unknown(d);
  return count;
}

static void decode_load(sim_decoder *d) {
#define BOTH(name) \
  { name, name##_parameter }
  static const sim_handler handlers[4][2][2] = {{BOTH(load_u8), BOTH(load_s8)},
                                                {BOTH(load_u16), BOTH(load_s16)},
                                                {BOTH(load32), BOTH(load32)},
                                                {BOTH(load64), BOTH(load64)}};
  const sim_type type = d->types[0];
  const int count = take_vector_length(d), size_bytes = count * type.bytes;
  const sim_address address = sim_address_at(d, 1, sim_take_space(d));
  // A parameter at a fixed place is checked once, here.
  const bool checked = address.space == SIM_PARAM && address.base == sim_constant_of(d, 0, 8) &&
                       address.offset >= 0 && address.offset % size_bytes == 0 &&
                       address.offset + size_bytes <= d->kernel->parameter_bytes;
  sim_op *op =
      sim_emit_access(d, handlers[__builtin_ctz(type.bytes)][type.kind == 's'][checked], address);
  op->count = count;
  op->mode = SIM_READ | take_hints(d);
  sim_operand values[4];
  for (int i = 0; i < count; ++i)
    values[i] = op->dst[i] = sim_new_register(d, sim_lane_bytes(type), true);
  for (int i = 0; i < count; ++i) sim_assign_to(d, sim_item(d, 0, i, count), type, values[i]);
}

static void decode_store(sim_decoder *d) {
  static const sim_handler handlers[] = {store8, store16, store32, store64};
  const sim_type type = d->types[0];
  const int count = take_vector_length(d);
  sim_operand values[4] = {0};
  for (int i = 0; i < count; ++i) {
    const sim_argument *item = sim_item(d, 1, i, count);
    if (item->kind != SIM_IS_REGISTER || item->operand) values[i] = sim_value(d, item, type);
  }
  const sim_address address = sim_address_at(d, 0, sim_take_space(d));
  sim_op *op = sim_emit_access(d, handlers[__builtin_ctz(type.bytes)], address);
  op->count = count;
  op->mode = SIM_WRITE | take_hints(d);
  memcpy(op->src + 1, values, sizeof values);
}

static void decode_prefetch(sim_decoder *d) {
  sim_take_space(d);
  sim_take(d, "L1 L2");
  take_hints(d);
}

// Other streams' kernels, and the host, run on other threads.
static void fence(sim_warp *warp, const sim_op *op, uint32_t mask) {
  (void)warp, (void)op, (void)mask;
  static atomic_int word;
  atomic_fetch_add(&word, 0);  // a full fence that the thread sanitizer understands
}

static void decode_fence(sim_decoder *d) {
  sim_take(d, "sc acq_rel");
  sim_take(d, "gl");
  take_hints(d);
  sim_emit(d, fence);
}

bool sim_decode_load_store(sim_decoder *d) {
  static const sim_instruction table[] = {{"ld", decode_load},      {"ldu", decode_load},
                                          {"st", decode_store},     {"prefetch", decode_prefetch},
                                          {"membar", decode_fence}, {"fence", decode_fence}};
  return sim_decode_from(d, table, SIM_COUNT(table));
}
