// Cast, with every rounding mode. Integers saturate, and NaN becomes 0.
#include <math.h>

#include "ascendc/lanes.h"
#include "ascendc/watch.h"
#include "kernels/convert.h"

enum { CHUNK = 256 };

static const char *const mode_names[] = {"NONE", "RINT", "FLOOR", "CEIL", "ROUND", "TRUNC", "ODD"};

static void widen(aclDataType from, int64_t count, const char *values, float *out_floats) {
  if (from != ACL_INT4) {
    belay_converter(ACL_FLOAT, from)(count, out_floats, 1, values, 1);
    return;
  }
  for (int64_t i = 0; i < count; ++i)
    out_floats[i] = (float)((int8_t)((uint8_t)values[i / 2] << (i & 1 ? 0 : 4)) >> 4);
}

static void round_to_integers(belay_core_rounding rounding, int64_t count, float *values) {
  static const belay_core_formula formulas[] = {
      BELAY_CORE_RINT, BELAY_CORE_RINT, BELAY_CORE_FLOOR,
      BELAY_CORE_CEIL, [BELAY_CAST_TRUNC] = BELAY_CORE_TRUNC};
  if (rounding != BELAY_CAST_ROUND)
    belay_formula_apply(formulas[rounding], ACL_FLOAT, count, (char *)values, (char *)values, NULL,
                        0);
  else
    for (int64_t i = 0; i < count; ++i) values[i] = roundf(values[i]);
}

static void store_saturated(aclDataType to, int64_t count, int64_t *integers, char *out_values) {
  const int bits = belay_dtype_bits(to);
  const int64_t highest = to == ACL_UINT8 ? UINT8_MAX : INT64_MAX >> (64 - bits);
  const int64_t lowest = to == ACL_UINT8 ? 0 : -highest - 1;
  for (int64_t i = 0; i < count; ++i)
    integers[i] = belay_max(lowest, belay_min(integers[i], highest));
  if (to != ACL_INT4) {
    belay_converter(to, ACL_INT64)(count, out_values, 1, integers, 1);
    return;
  }
  for (int64_t i = 0; i < count; i += 2) {
    const int64_t high = i + 1 < count ? integers[i + 1] : out_values[i / 2] >> 4;
    out_values[i / 2] = (char)((integers[i] & 15) | (high & 15) << 4);
  }
}

// `*bits` is the nearest float to `exact`. Floats of one sign are ordered like their bits, so the
// other candidate is one step away.
static void redirect(belay_core_rounding rounding, long double exact, aclDataType to,
                     uint32_t *bits) {
  const belay_convert_fn value_of = belay_converter(ACL_DOUBLE, to);
  double nearest;
  value_of(1, &nearest, 1, bits, 1);
  if (isnan(nearest) || nearest == exact) return;
  const uint32_t inner = *bits - (fabs(nearest) > fabsl(exact));
  const uint32_t candidates[] = {inner, inner + 1};
  double values[2];
  for (int i = 0; i < 2; ++i) value_of(1, &values[i], 1, &candidates[i], 1);
  switch (rounding) {
    case BELAY_CAST_FLOOR: *bits = inner + (exact < 0); break;
    case BELAY_CAST_CEIL: *bits = inner + (exact > 0); break;
    case BELAY_CAST_TRUNC: *bits = inner; break;
    case BELAY_CAST_ODD: *bits = inner | 1; break;
    default:
      if (exact - values[0] == values[1] - exact) *bits = inner + 1;
  }
}

static void cast_to_float(aclDataType from, aclDataType to, belay_core_rounding rounding,
                          int64_t count, const char *values, char *out_values) {
  float floats[CHUNK];
  int64_t integers[CHUNK];
  if (from == ACL_INT4) widen(from, count, values, floats);
  belay_converter(to, from == ACL_INT4 ? ACL_FLOAT : from)(
      count, out_values, 1, from == ACL_INT4 ? (const char *)floats : values, 1);
  if (rounding <= BELAY_CAST_RINT) return;

  const bool is_real = belay_dtype_in(from, BELAY_FLOATS);
  if (is_real)
    widen(from, count, values, floats);
  else
    belay_converter(ACL_INT64, from)(count, integers, 1, values, 1);
  const size_t size = (size_t)belay_dtype_size(to);
  for (int64_t i = 0; i < count; ++i) {
    uint32_t bits = 0;
    memcpy(&bits, out_values + i * size, size);
    redirect(rounding, is_real ? floats[i] : (long double)integers[i], to, &bits);
    memcpy(out_values + i * size, &bits, size);
  }
}

// For at most CHUNK values. The two arrays may coincide.
static void cast_chunk(aclDataType from, aclDataType to, belay_core_rounding rounding,
                       int64_t count, const char *values, char *out_values) {
  float floats[CHUNK];
  int64_t integers[CHUNK];
  if (from != to && belay_dtype_in(to, BELAY_FLOATS)) {
    if (values == out_values)
      values = memcpy(integers, values, (size_t)belay_dtype_bytes(from, count));
    cast_to_float(from, to, rounding, count, values, out_values);
    return;
  }
  if (belay_dtype_in(from, BELAY_FLOATS)) {
    widen(from, count, values, floats);
    round_to_integers(rounding, count, floats);
    if (to == ACL_FLOAT) {
      memcpy(out_values, floats, (size_t)count * sizeof(float));
      return;
    }
    belay_converter(ACL_INT64, ACL_FLOAT)(count, integers, 1, floats, 1);
  } else {
    belay_converter(ACL_INT64, from)(count, integers, 1, values, 1);
  }
  store_saturated(to, count, integers, out_values);
}

void belay_core_cast_scalar(aclDataType from, aclDataType to, belay_core_rounding rounding,
                            const void *value, void *out_value) {
  if (rounding == BELAY_CAST_ODD && to != ACL_FLOAT16) rounding = BELAY_CAST_RINT;
  cast_chunk(from, to, rounding, 1, value, out_value);
}

static void cast_strip(const belay_strip *strip) {
  const belay_core_tensor from = strip->vector->a.tensor;
  const belay_core_tensor to = strip->vector->to.tensor;
  const int64_t from_bits = belay_core_bits(from);
  const int64_t to_bits = belay_core_bits(to);
  belay_junk_combine(strip->core, strip->count, (belay_junk_lanes){strip->to, to_bits},
                     (const belay_junk_lanes[3]){{strip->a, from_bits}}, false);
  for (int64_t i = 0; i < strip->count; i += CHUNK)
    cast_chunk(from.dtype, to.dtype, *(const belay_core_rounding *)strip->context,
               belay_min(CHUNK, strip->count - i), strip->a + i * from_bits / 8,
               strip->to + i * to_bits / 8);
}

static void check_mode(belay_core *core, aclDataType from, aclDataType to,
                       belay_core_rounding rounding) {
#define ROW(from, to, first, last) {ACL_##from, ACL_##to, BELAY_CAST_##first, BELAY_CAST_##last},
  static const struct {
    aclDataType from, to;
    belay_core_rounding first, last;
  } casts[] = {BELAY_CORE_CASTS(ROW)};
  for (size_t i = 0; i < BELAY_COUNT_OF(casts); ++i)
    if (casts[i].from == from && casts[i].to == to &&
        (rounding < casts[i].first || rounding > casts[i].last))
      belay_core_fault(core, "has CAST_%s, but from %s to %s the chip has only CAST_%s%s%s",
                       rounding <= BELAY_CAST_ODD ? mode_names[rounding] : "?",
                       belay_dtype_name(from), belay_dtype_name(to), mode_names[casts[i].first],
                       casts[i].last ? " to CAST_" : "",
                       casts[i].last ? mode_names[casts[i].last] : "");
}

void belay_core_cast(const belay_core_vector *vector, belay_core_rounding rounding) {
  belay_core *core = belay_core_begin(&vector->at, BELAY_PIPE_V);
  if (!core) return;
  const belay_core_tensor from = vector->a.tensor;
  const belay_core_tensor to = vector->to.tensor;
  check_mode(core, from.dtype, to.dtype, rounding);
  const belay_sweep sweep =
      belay_sweep_begin(core, vector, belay_max(belay_core_bits(from), belay_core_bits(to)));
  belay_sweep_run(core, vector, &sweep, &(belay_lanewise){cast_strip, &rounding, .sources = 1});
}
