// The classes of 8 bits and fewer, against tables made from each type's definition.
#include <algorithm>
#include <cmath>
#include <vector>

#include "aclnn/opdev/float4_e1m2.h"
#include "aclnn/opdev/float4_e2m1.h"
#include "aclnn/opdev/float6_e2m3.h"
#include "aclnn/opdev/float6_e3m2.h"
#include "aclnn/opdev/float8_e4m3fn.h"
#include "aclnn/opdev/float8_e5m2.h"
#include "aclnn/opdev/float8_e8m0.h"
#include "aclnn/opdev/hifloat8.h"
#include "support/face.h"

namespace {

static_assert(sizeof(op::Float4E2M1) == 1 && std::is_standard_layout_v<op::HiFloat8>);

// `values` are those of the first codes. A double just beside a tie shows a second rounding.
template <class T>
void CheckTable(const std::vector<double> &values, unsigned sign) {
  for (unsigned code = 0; code < values.size(); ++code) {
    assert_true(T::FromBits(code).toFloat() == values[code]);
    assert_int_equal(T(values[code]).val, code);
    assert_int_equal(T(-values[code]).val, sign | code);
    if (code == 0) continue;
    const double tie = (values[code - 1] + values[code]) / 2;
    assert_int_equal(T(tie).val, code - code % 2);
    assert_int_equal(T(std::nextafter(tie, 0)).val, code - 1);
    assert_int_equal(T(std::nextafter(tie, INFINITY)).val, code);
  }
}

std::vector<double> Minifloats(int count, int fraction_bits, int bias) {
  std::vector<double> values;
  for (int code = 0; code < count; ++code) {
    const int exponent = code >> fraction_bits;
    const double fraction = std::ldexp(code % (1 << fraction_bits), -fraction_bits);
    values.push_back(std::ldexp(fraction + (exponent > 0), std::max(exponent, 1) - bias));
  }
  return values;
}

void every_code_and_tie(void **) {
  CheckTable<op::Float8E4M3FN>(Minifloats(127, 3, 7), 0x80);
  CheckTable<op::Float8E5M2>(Minifloats(124, 2, 15), 0x80);
  CheckTable<op::Float6E3M2>(Minifloats(32, 2, 3), 0x20);
  CheckTable<op::Float6E2M3>(Minifloats(32, 3, 1), 0x20);
  CheckTable<op::Float4E2M1>({0, 0.5, 1, 1.5, 2, 3, 4, 6}, 8);
  CheckTable<op::Float4E1M2>({0, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 1.75}, 8);
  for (int code = 0; code < 255; ++code) {
    assert_true(op::Float8E8M0::FromBits(code) == std::ldexp(1.0F, code - 127));
    assert_int_equal(op::Float8E8M0(std::ldexp(1.0, code - 127)).val, code);
  }
}

void hifloat8_tapers(void **) {
  int count = 0;
  for (int exponent = -22; exponent <= 15; ++exponent) {
    const int size = std::abs(exponent);
    const int steps = size > 15 ? 1 : size > 7 ? 2 : size > 3 ? 4 : 8;
    for (int step = 0; step < (exponent == 15 ? 1 : steps); ++step, ++count) {
      const double value = std::ldexp(1 + 1.0 * step / steps, exponent);
      assert_true(op::HiFloat8(value) == value && op::HiFloat8(-value) == -value);
      assert_true(op::HiFloat8(value + std::ldexp(0.5 / steps, exponent)) > value);
    }
  }
  assert_int_equal(count, 126);
  assert_int_equal(op::HiFloat8(1).val, 0x08);
  assert_int_equal(op::HiFloat8(-0.0).val, 0);
}

void overflow_and_arithmetic(void **) {
  assert_true(std::isnan(op::Float8E4M3FN(465).toFloat()) && op::Float8E4M3FN(464) == 448);
  assert_true(std::isinf(op::Float8E5M2(61440).toFloat()) && op::Float4E2M1(-100) == -6);
  assert_true(std::isinf(op::HiFloat8(40960).toFloat()) && op::Float6E2M3(NAN) == 0);
  op::Float4E2M1 sum = op::fp16_t(1.5);
  sum += 1.25F;
  assert_true(sum == 3 && op::Float8E5M2(sum) * 2 == 6);
}

}  // namespace

int main() {
  const CMUnitTest tests[] = {
      TEST_CASE(every_code_and_tie),
      TEST_CASE(hifloat8_tapers),
      TEST_CASE(overflow_and_arithmetic),
  };
  return TEST_MAIN(tests);
}
