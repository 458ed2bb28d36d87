// The instructions that apply a formula to each lane.
#include "ascendc/lanes.h"
#include "ascendc/watch.h"
#include "kernels/convert.h"

enum { CHUNK = 512 };

void belay_fill_elements(char *to, int64_t count, int64_t size_bytes, uint64_t bits) {
  char block[2 * CORE_BLOCK];
  for (int64_t width = 8 * size_bytes; width < 64; width *= 2)
    bits = (bits & ((UINT64_C(1) << width) - 1)) | bits << width;
  for (size_t i = 0; i < sizeof block; i += sizeof bits) memcpy(block + i, &bits, sizeof bits);
  size_t left = (size_t)(count * size_bytes);
  for (; left >= sizeof block; left -= sizeof block, to += sizeof block)
    memcpy(to, block, sizeof block);
  if (left > 0) memcpy(to, block, left);
}

static bool reads_destination(belay_core_formula formula) {
  return formula == BELAY_CORE_MUL_ADD_DST || formula == BELAY_CORE_DST_MUL_ADD;
}

// Narrow integers are widened first, and wrap when they are narrowed again.
static void integer_loop(belay_core_formula formula, int64_t count, int64_t *to, const int64_t *a,
                         const int64_t *b) {
#define EACH(name, result)                              \
  case BELAY_CORE_##name:                               \
    for (int64_t i = 0; i < count; ++i) to[i] = result; \
    return
  switch (formula) {
    EACH(ADD, a[i] + b[i]);
    EACH(SUB, a[i] - b[i]);
    EACH(MUL, a[i] * b[i]);
    EACH(MAX, belay_max(a[i], b[i]));
    EACH(MIN, belay_min(a[i], b[i]));
    EACH(ADD_RELU, belay_max(a[i] + b[i], 0));
    EACH(SUB_RELU, belay_max(a[i] - b[i], 0));
    EACH(RELU, belay_max(a[i], 0));
    EACH(AND, a[i] & b[i]);
    EACH(OR, a[i] | b[i]);
    EACH(XOR, a[i] ^ b[i]);
    EACH(NOT, ~a[i]);
    EACH(SHIFT_LEFT, (int64_t)((uint64_t)a[i] << (b[i] & 63)));
    EACH(SHIFT_RIGHT, a[i] >> (b[i] & 63));
    default: __builtin_trap();  // the templates take no integers for the others
  }
}

void belay_formula_apply(belay_core_formula formula, aclDataType dtype, int64_t count, char *to,
                         const char *a, const char *b, uint64_t scalar) {
  const int64_t size = belay_dtype_size(dtype);
  if (formula == BELAY_CORE_FILL) {
    belay_fill_elements(to, count, size, scalar);
    return;
  }
  if (formula == BELAY_CORE_COPY) {
    memmove(to, a, (size_t)(count * size));
    return;
  }
  const belay_real_loops *reals = BELAY_ISA_SELECT(belay_core_real_loops);
  if (dtype == ACL_FLOAT) {
    float value;
    memcpy(&value, &scalar, sizeof value);
    reals->loops[formula](count, (float *)to, (const float *)a, (const float *)b, value);
    return;
  }

  const aclDataType wide = belay_dtype_in(dtype, BELAY_HALVES) ? ACL_FLOAT : ACL_INT64;
  const belay_convert_fn widen = belay_converter(wide, dtype);
  const belay_convert_fn narrow = belay_converter(dtype, wide);
  union {
    float reals[CHUNK];
    int64_t integers[CHUNK];
  } x, y, z;
  if (!b) widen(belay_min(count, wide == ACL_FLOAT ? 1 : CHUNK), &y, 1, &scalar, 0);
  for (int64_t i = 0; i < count; i += CHUNK) {
    const int64_t n = belay_min(CHUNK, count - i);
    widen(n, &x, 1, a + i * size, 1);
    if (b) widen(n, &y, 1, b + i * size, 1);
    if (reads_destination(formula)) widen(n, &z, 1, to + i * size, 1);
    if (wide == ACL_FLOAT)
      reals->loops[formula](n, z.reals, x.reals, b ? y.reals : NULL, y.reals[0]);
    else
      integer_loop(formula, n, z.integers, x.integers, y.integers);
    narrow(n, to + i * size, 1, &z, 1);
  }
}

static void map_strip(const belay_strip *strip) {
  const belay_core_formula formula = *(const belay_core_formula *)strip->context;
  const belay_core_tensor to = strip->vector->to.tensor;
  if (strip->core->watch) {
    const int64_t bits = belay_core_bits(to);
    const belay_junk_lanes sources[] = {
        {strip->a, bits}, {strip->b, bits}, {reads_destination(formula) ? strip->to : NULL, bits}};
    // A mask of zeros, or of ones, makes a value of junk.
    belay_junk_combine(strip->core, strip->count, (belay_junk_lanes){strip->to, bits}, sources,
                       formula == BELAY_CORE_AND || formula == BELAY_CORE_OR);
  }
  belay_formula_apply(formula, to.dtype, strip->count, strip->to, strip->a, strip->b,
                      strip->vector->scalar);
}

void belay_core_map(const belay_core_vector *vector, belay_core_formula formula) {
#define SOURCES_OF(name, sources) sources,
  static const int source_counts[] = {BELAY_CORE_FORMULAS(SOURCES_OF)};
  belay_core *core = belay_core_begin(&vector->at, BELAY_PIPE_V);
  if (!core) return;
  // The logical instructions have lanes of 16 bits, whatever the type of the tensors.
  belay_core_vector words;
  if (formula == BELAY_CORE_AND || formula == BELAY_CORE_OR || formula == BELAY_CORE_NOT) {
    words = *vector;
    words.to.tensor.dtype = words.a.tensor.dtype = words.b.tensor.dtype = ACL_UINT16;
    vector = &words;
  }
  const belay_sweep sweep = belay_sweep_begin(core, vector, belay_core_bits(vector->to.tensor));
  const int sources = source_counts[formula];
  belay_sweep_run(core, vector, &sweep,
                  &(belay_lanewise){map_strip, &formula, sources - (vector->has_scalar && sources),
                                    reads_destination(formula)});
}

static void progression_strip(const belay_strip *strip) {
  const double *terms = strip->context;
  const belay_core_tensor to = strip->vector->to.tensor;
  const belay_convert_fn narrow = belay_converter(to.dtype, ACL_DOUBLE);
  const int64_t size = belay_core_size(to);
  double values[CHUNK];
  for (int64_t i = 0; i < strip->count; i += CHUNK) {
    const int64_t n = belay_min(CHUNK, strip->count - i);
    for (int64_t k = 0; k < n; ++k)
      values[k] = terms[0] + terms[1] * (double)(strip->first + i + k);
    narrow(n, strip->to + i * size, 1, values, 1);
  }
  belay_junk_write(strip->core, strip->to, strip->count * size, 0);
}

void belay_core_progression(const belay_core_vector *vector, double first, double step) {
  belay_core *core = belay_core_begin(&vector->at, BELAY_PIPE_V);
  if (!core) return;
  const belay_sweep sweep = belay_sweep_begin(core, vector, belay_core_bits(vector->to.tensor));
  belay_sweep_run(core, vector, &sweep,
                  &(belay_lanewise){progression_strip, .context = (const double[]){first, step}});
}
