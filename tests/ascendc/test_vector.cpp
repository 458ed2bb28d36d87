// The vector instructions, against plain loops.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "cores.h"

namespace {

using Floats = std::vector<float>;

template <class T>
size_t Place(int repeat, int lane, int blockStride, int repeatStride) {
  constexpr int kBlock = 32 / sizeof(T);
  return (repeat * repeatStride + lane / kBlock * blockStride) * kBlock + lane % kBlock;
}

template <class T>
void CheckMasksAndStrides() {
  constexpr int kLanes = 256 / sizeof(T);
  constexpr size_t kCount = 4096;
  for (int round = 0; round < 200; ++round) {
    const auto a = Random<T>(kCount);
    const auto b = Random<T>(kCount);
    auto expected = Random<T>(kCount);
    const auto stride = [&](int usual, int most) {
      return round % 3 == 0 ? usual : static_cast<int>(test_random_integer(0, most));
    };
    const BinaryRepeatParams p(1 + stride(0, 2), stride(1, 3), stride(1, 3), stride(8, 24),
                               stride(8, 24), stride(8, 24));
    const int repeats = static_cast<int>(test_random_integer(0, 5));
    const int first =
        static_cast<int>(test_random_integer(0, 2) ? test_random_integer(0, kLanes) : kLanes);
    const int total = static_cast<int>(test_random_integer(0, 5 * kLanes));
    const uint64_t bits[2] = {test_random(), test_random()};
    const int form = round % 4;
    std::vector<T> actual;
    RunKernel([&] {
      const LocalTensor<T> dst = Local(0, expected), x = Local(1, a), y = Local(2, b);
      if (form == 0) Sub(dst, x, y, first, repeats, p);
      if (form == 1) Sub(dst, x, y, bits, repeats, p);
      if (form == 2) SetVectorMask<T>(bits[1], bits[0]);
      if (form == 3) SetMaskCount(), SetVectorMask<T, MaskMode::COUNTER>(total);
      if (form >= 2) Sub<T, false>(dst, x, y, MASK_PLACEHOLDER, repeats, p);
      actual = Read(dst, kCount);
    });
    for (int r = 0; r < (form == 3 ? 5 : repeats); ++r)
      for (int lane = 0; lane < kLanes; ++lane)
        if (form == 0   ? lane < first
            : form == 3 ? r * kLanes + lane < total
                        : bits[lane / 64] >> lane % 64 & 1)
          expected[Place<T>(r, lane, p.dstBlkStride, p.dstRepStride)] =
              static_cast<T>(a[Place<T>(r, lane, p.src0BlkStride, p.src0RepStride)] -
                             b[Place<T>(r, lane, p.src1BlkStride, p.src1RepStride)]);
    AssertValues(actual, expected);
  }
}

void every_form_picks_its_lanes(void **) {
  CheckMasksAndStrides<float>();
  CheckMasksAndStrides<half>();
  CheckMasksAndStrides<int16_t>();
  CheckMasksAndStrides<int32_t>();
}

void a_repeat_reads_what_the_last_one_wrote(void **) {
  Floats sums;
  RunKernel([&] {
    const auto total = Local(0, Floats(64, 0));
    Add(total, Local(1, Floats(640, 1.5F)), total, 64, 10, {1, 1, 1, 0, 8, 0});
    Adds(total, total, 100, 64, 256, {});  // wraps to no repeat
    sums = Read(total, 64);
  });
  AssertValues(sums, Floats(64, 15));
}

using Tensor = LocalTensor<float>;
struct Formula {
  void (*run)(const Tensor &dst, const Tensor &a, const Tensor &b, int count);
  double (*reference)(double d, double a, double b);
};
#define FORMULA(call, result)                                                                 \
  Formula {                                                                                   \
    [](const Tensor &d, const Tensor &a, [[maybe_unused]] const Tensor &b, int n) { call; },  \
        []([[maybe_unused]] double d, [[maybe_unused]] double a, [[maybe_unused]] double b) { \
          return static_cast<double>(result);                                                 \
        }                                                                                     \
  }

void formulas_match_and_touch_only_their_count(void **) {
  const Formula formulas[] = {
    FORMULA(Add(d, a, b, n), a + b),
    FORMULA(Mul(d, a, b, n), a * b),
    FORMULA(Div(d, a, b, n), a / b),
    FORMULA(Max(d, a, b, n), fmax(a, b)),
    FORMULA(Mins(d, a, 0.25, n), fmin(a, 0.25)),
    FORMULA(AddRelu(d, a, b, n), fmax(a + b, 0)),
    FORMULA(SubRelu(d, a, b, n), fmax(a - b, 0)),
    FORMULA(MulAddDst(d, a, b, n), a * b + d),
    FORMULA(FusedMulAdd(d, a, b, n), a * d + b),
    FORMULA(Axpy(d, a, 3, n), d + 3 * a),
    FORMULA(LeakyRelu(d, a, 0.5, n), a < 0 ? a / 2 : a),
    FORMULA(Abs(d, a, n), fabs(a)),
    FORMULA(Relu(d, a, n), fmax(a, 0)),
    FORMULA(Exp(d, a, n), exp(a)),
    FORMULA(Ln(d, b, n); (void)a, log(b)),
    FORMULA(Sqrt(d, b, n); (void)a, sqrt(b)),
    FORMULA(Rsqrt(d, b, n); (void)a, 1 / sqrt(b)),
    FORMULA(Reciprocal(d, a, n), 1 / a),
    FORMULA(Log2(d, b, n); (void)a, log2(b)),
    FORMULA(Log10(d, b, n); (void)a, log10(b)),
    FORMULA(Sin(d, a, n), sin(a)),
    FORMULA(Cos(d, a, n), cos(a)),
    FORMULA(Tan(d, a, n), tan(a)),
    FORMULA(Atan(d, a, n), atan(a)),
    FORMULA(Tanh(d, a, n), tanh(a)),
    FORMULA(Erf(d, a, n), erf(a)),
    FORMULA(Muls(d, a, 0.25, n); Asin(d, d, n), asin(a / 4)),
    FORMULA(Muls(d, a, 0.25, n); Acos(d, d, n), acos(a / 4)),
    FORMULA(Sigmoid(d, a, n), 1 / (1 + exp(-a))),
    FORMULA(Silu(d, a, n), a / (1 + exp(-a))),
    FORMULA(Floor(d, a, n), floor(a)),
    FORMULA(Ceil(d, a, n), ceil(a)),
    FORMULA(Round(d, a, n), rint(a)),
    FORMULA(Trunc(d, a, n), trunc(a)),
    FORMULA(Sign(d, a, n), (a > 0) - (a < 0)),
    FORMULA(Power(d, b, a, n), pow(b, a)),
    FORMULA(Fmod(d, a, b, n), fmod(a, b)),
    FORMULA(ClampMin(d, a, 1, n), fmax(a, 1)),
    FORMULA(ClampMax(d, a, Local<uint8_t>(3), 1, n), fmin(a, 1)),
    FORMULA(Duplicate(d, 7, n); (void)a, 7)
  };
  for (const Formula &formula : formulas)
    for (const int count : {1, 17, 100}) {
      Floats a(128), b(128), d = Random<float>(128), actual;
      for (float &value : a) value = static_cast<float>(test_random_real(-3, 3));
      for (float &value : b) value = static_cast<float>(test_random_real(0.5, 3));
      RunKernel([&] {
        formula.run(Local(0, d), Local(1, a), Local(2, b), count);
        actual = Read(Local<float>(0), 128);
      });
      for (int i = 0; i < 128; ++i) {
        const double expected = i < count ? formula.reference(d[i], a[i], b[i]) : d[i];
        if (!(fabs(actual[i] - expected) <= 2e-6 * (1 + fabs(expected))))
          fail_msg("formula %td gives %g at %d, not %g", &formula - formulas, actual[i], i,
                   expected);
      }
    }
}

void operators_cover_whole_tensors(void **) {
  Floats values;
  uint8_t bits = 0;
  RunKernel([&] {
    const LocalTensor<float> dst(TPosition::VECCALC, 0, 2),
        a = Local<float>(1, {6, 1, 5}), b = Local<float>(2, {3, 4, 5, 0, 0, 0, 0, 0});
    Duplicate(dst, 9, 3);
    dst = a / b;
    dst = dst - b;
    values = Read(dst, 3);
    Local<uint8_t>(3) = a <= b;
    bits = Local<uint8_t>(3)(0);
  });
  AssertValues(values, {-1, -3.75F, 9});
  assert_int_equal(bits, 6);
}

void integers_wrap_and_shift(void **) {
  std::vector<int16_t> words;
  std::vector<uint32_t> shifted;
  RunKernel([&] {
    const auto x = Local<int16_t>(0, {32767, -8, 12});
    const auto out = Local<int16_t>(1, std::vector<int16_t>(80));
    Adds(out, x, 1, 3);
    ShiftRight(out[16], x, 2, 3);
    Not(out[32], x, 3);
    And(out[48], x, out, 3);
    Or(out[64], x, out, 3);
    for (int i = 0; i < 80; i += 16) words.insert(words.end(), {out(i), out(i + 1), out(i + 2)});
    const auto y = Local<uint32_t>(2, {0x80000001U});
    ShiftRight(y[8], y, 1, 1);
    ShiftLeft(y, y, 1, 1);
    shifted = {y(0), y(8)};
  });
  AssertValues(words, {-32768, -7, 13, 8191, -2, 3, -32768, 7, -13, 0, -8, 12, -1, -7, 13});
  AssertValues(shifted, {2, 0x40000000U});
}

template <class To, class From>
std::vector<To> CastOf(const std::vector<From> &values, RoundMode mode) {
  std::vector<To> result;
  RunKernel([&] {
    Cast(Local<To>(0), Local(1, values), mode, values.size());
    result = Read(Local<To>(0), values.size());
  });
  return result;
}

void casts_to_integers_round_and_saturate(void **) {
  const Floats x = {2.5F, -2.5F, 3.5F, -0.3F, 1e20F, -1e20F, NAN};
  constexpr int32_t kMost = INT32_MAX, kLeast = INT32_MIN;
  AssertValues(CastOf<int32_t>(x, RoundMode::CAST_RINT), {2, -2, 4, 0, kMost, kLeast, 0});
  AssertValues(CastOf<int32_t>(x, RoundMode::CAST_FLOOR), {2, -3, 3, -1, kMost, kLeast, 0});
  AssertValues(CastOf<int32_t>(x, RoundMode::CAST_CEIL), {3, -2, 4, 0, kMost, kLeast, 0});
  AssertValues(CastOf<int32_t>(x, RoundMode::CAST_ROUND), {3, -3, 4, 0, kMost, kLeast, 0});
  AssertValues(CastOf<int64_t>(x, RoundMode::CAST_TRUNC), {2, -2, 3, 0, INT64_MAX, INT64_MIN, 0});
  AssertValues((CastOf<uint8_t, half>({-1, 0.5, 1.5, 300}, RoundMode::CAST_NONE)), {0, 0, 2, 255});
  AssertValues((CastOf<int16_t, int32_t>({70000, -70000, 5}, RoundMode::CAST_NONE)),
               {32767, -32768, 5});
  AssertValues((CastOf<float, float>({1.5F, -1.5F}, RoundMode::CAST_FLOOR)), {1, -2});

  std::vector<half> back;
  uint8_t packed = 0;
  RunKernel([&] {
    const auto nibbles = Local<uint8_t>(0).ReinterpretCast<int4b_t>();
    Cast(nibbles, Local<half>(1, {3, -2, 100, -100}), RoundMode::CAST_RINT, 4);
    packed = Local<uint8_t>(0)(0);
    Cast(Local<half>(2), nibbles, RoundMode::CAST_NONE, 4);
    back = Read(Local<half>(2), 4);
  });
  assert_int_equal(packed, 0xe3);
  AssertValues(back, {3, -2, 7, -8});
  AssertFaults("from float32 to int32 the chip has only CAST_RINT to CAST_TRUNC",
               [] { Cast(Local<int32_t>(0), Local<float>(1), RoundMode::CAST_NONE, 8); });
}

// The reference searches the sorted values of the type.
template <class To>
void CheckNarrowing(int firstMode, int lastMode, uint16_t infinity, double lowest, double highest) {
  std::vector<double> all(infinity);
  for (uint16_t bits = 0; bits < infinity; ++bits) all[bits] = To::FromBits(bits);
  Floats x(2000);
  for (size_t i = 0; i < x.size(); ++i) {
    const size_t near = test_random_integer(0, infinity - 2);
    x[i] = static_cast<float>(i % 3 == 0   ? (all[near] + all[near + 1]) / 2
                              : i % 3 == 1 ? exp2(test_random_real(lowest, highest))
                                           : all[near]);
    if (test_random() & 1) x[i] = -x[i];
  }
  for (int mode = firstMode; mode <= lastMode; ++mode) {
    std::vector<To> expected;
    for (const float value : x) {
      const size_t up = std::lower_bound(all.begin(), all.end(), std::fabs(value)) - all.begin();
      const size_t down = up - (all[up] != std::fabs(value));
      const double lean = 2.0 * std::fabs(value) - all[down] - all[up];
      const size_t even = lean == 0 ? (up & 1 ? down : up) : lean > 0 ? up : down;
      const size_t picks[] = {even,
                              even,
                              value < 0 ? up : down,
                              value < 0 ? down : up,
                              lean >= 0 ? up : down,
                              down,
                              up & 1 ? up : down};
      expected.push_back(copysign(all[picks[mode]], value));
    }
    AssertValues(CastOf<To>(x, static_cast<RoundMode>(mode)), expected);
  }
}

void casts_to_floats_have_every_mode(void **) {
  CheckNarrowing<half>(0, 6, 0x7c00, -28, 15.9);
  CheckNarrowing<bfloat16_t>(1, 5, 0x7f80, -120, 120);
  AssertValues((CastOf<half, float>({1e6F, -1e6F}, RoundMode::CAST_TRUNC)), {65504, -65504});
  const int64_t big = (INT64_C(1) << 60) + 1;
  AssertValues((CastOf<float, int64_t>({big, -big}, RoundMode::CAST_CEIL)),
               {0x1.000002p60F, -0x1p60F});
  AssertValues((CastOf<float, int32_t>({16777217}, RoundMode::CAST_ROUND)), {16777218});
}

void a_cast_can_narrow_in_place(void **) {
  const auto x = Random<float>(1000);
  std::vector<half> actual;
  RunKernel([&] {
    Cast(Local<half>(0), Local(0, x), RoundMode::CAST_NONE, x.size());
    actual = Read(Local<half>(0), x.size());
  });
  AssertValues(actual, std::vector<half>(x.begin(), x.end()));
}

void comparisons_drive_selections(void **) {
  const auto a = Random<half>(384, -2, 2), b = Random<half>(384, -2, 2);
  for (int mode = 0; mode < 6; ++mode) {
    std::vector<half> picked, scalars, reused;
    RunKernel([&] {
      const auto bits = Local<uint8_t>(0);
      const auto x = Local(1, a), y = Local(2, b), out = Local<half>(3);
      Compare(bits, x, y, static_cast<CMPMODE>(mode), 1, 3, {});  // the mask does not count
      Select(out, bits, x, y, SELMODE::VSEL_TENSOR_TENSOR_MODE, 384);
      picked = Read(out, 384);
      CompareScalar(bits, x, 1, static_cast<CMPMODE>(mode), 384);
      Select(out, bits, x, 9, SELMODE::VSEL_TENSOR_SCALAR_MODE, 128, 3, {});
      scalars = Read(out, 384);
      Select(out, bits, x, y, SELMODE::VSEL_CMPMASK_SPR, 128, 3, {});
      reused = Read(out, 384);
    });
    const auto holds = [&](float x, float y) {
      const bool results[] = {(x < y), (x > y), x == y, x <= y, x >= y, x != y};
      return results[mode];
    };
    for (int i = 0; i < 384; ++i) {
      assert_true(picked[i] == (holds(a[i], b[i]) ? a[i] : b[i]));
      assert_true(scalars[i] == (holds(a[i], 1) ? a[i] : half(9)));
      assert_true(reused[i] == (holds(a[i % 128], 1) ? a[i] : b[i]));
    }
  }
}

void reductions_have_their_layouts(void **) {
  const auto x = Random<float>(1000, -100, 100);
  Floats all, whole, blocks, pairs, rows;
  uint32_t places[2] = {};
  half rounded = 0;
  RunKernel([&] {
    const auto src = Local(1, x), out = Local<float>(0), work = Local<float>(2);
    ReduceSum(out, src, work, 1000);
    ReduceSum(out[1], src, work, 10, 3, 16);
    ReduceMax(out[2], src, work, 1000, true);
    all = Read(out, 3);
    places[0] = out.ReinterpretCast<uint32_t>()(3);
    WholeReduceMin(out, src, 50, 2, 1, 1, 8);
    whole = {out(0), out(2)};
    places[1] = out.ReinterpretCast<uint32_t>()(3);
    BlockReduceSum(out, src, 2, 64, 1, 1, 8);
    blocks = Read(out, 16);
    PairReduceSum(out, src, 2, 64, 1, 1, 8);
    pairs = Read(out, 64);
    Sum(out, src, {3, 104, 99});
    rows = Read(out, 3);
    const uint32_t shape[] = {2, 5};
    ReduceSum<float, Pattern::Reduce::AR>(out, src, shape, true);
    rows.push_back(out(1));
    // In a tree, each 1 is lost beside a 2048.
    ReduceSum(Local<half>(0), Local<half>(1, {2048, 1, 1, 2048}), Local<half>(2), 4);
    rounded = Local<half>(0)(0);
  });
  const auto sum = [&](int first, int count) {
    return std::accumulate(&x[first], &x[first] + count, 0.0F);
  };
  const auto highest = std::max_element(x.begin(), x.end());
  const float *lowest = std::min_element(&x[64], &x[114]);
  AssertValues(all, {sum(0, 1000), sum(0, 10) + sum(128, 10) + sum(256, 10), *highest});
  assert_int_equal(places[0], highest - x.begin());
  AssertValues(whole, {*std::min_element(&x[0], &x[50]), *lowest});
  assert_int_equal(places[1], lowest - &x[64]);
  for (int i = 0; i < 16; ++i) assert_true(blocks[i] == sum(8 * i, 8));
  for (int i = 0; i < 64; ++i) assert_true(pairs[i] == sum(2 * i, 2));
  AssertValues(rows, {sum(0, 99), sum(104, 99), sum(208, 99), sum(8, 5)});
  assert_true(rounded == 4096);
}

void lanes_move(void **) {
  Floats odd, masked, gathered, spread, rows, columns, unpadded, padded;
  std::vector<half> transposed;
  uint64_t kept[2] = {};
  RunKernel([&] {
    const auto index = Local<float>(1), out = Local<float>(0);
    CreateVecIndex(index, 0, 256);
    GatherMask(out, index, 2, false, 0, {1, 2, 8, 0}, kept[0]);
    odd = {out(0), out(1), out(63)};
    GatherMask(out, index, Local<uint32_t>(2, {0x1005}), true, 8, {1, 2, 2, 0}, kept[1]);
    masked = Read(out, 4);
    Gather(out, index, Local<uint32_t>(2, {40, 0, 400}), 8, 3);
    gathered = Read(out, 3);
    Brcb(out, index, 2, {1, 8});
    spread = {out(7), out(8), out(127)};
    const uint32_t shape[] = {2, 3}, row[] = {1, 3}, column[] = {2, 1};
    BroadCast<float, 2, 0>(out, index, shape, row);
    rows = Read(out, 6);
    UnPad(out, index, {0, 6}, {2, 8});
    unpadded = Read(out, 4);
    Pad(out, index, {1, 1, -1}, {2, 8, 2});
    padded = Read(out, 8);
    BroadCast<float, 2, 1>(index, index, shape, column);
    columns = Read(index, 6);
    ArithProgression(Local<half>(3), 1, 2, 256);
    Transpose(Local<half>(3), Local<half>(3));
    transposed = Read(Local<half>(3), 3);
  });
  assert_int_equal(kept[0], 64);
  assert_int_equal(kept[1], 4);
  AssertValues(odd, {1, 3, 127});
  AssertValues(masked, {0, 2, 16, 18});
  AssertValues(gathered, {12, 2, 102});
  AssertValues(spread, {0, 1, 15});
  AssertValues(rows, {0, 1, 2, 0, 1, 2});
  AssertValues(columns, {0, 0, 0, 1, 1, 1});
  AssertValues(unpadded, {0, 1, 8, 9});
  AssertValues(padded, {-1, 0, 1, -1, -1, 8, 9, -1});
  AssertValues(transposed, {1, 33, 65});
}

template <class T>
void CheckSorting() {
  const auto scores = Random<T>(128);
  std::vector<uint32_t> order(128), merged, sorted;
  std::iota(order.begin(), order.end(), 0);
  std::vector<T> values;
  uint16_t taken[4] = {};
  RunKernel([&] {
    const auto runs = Local<T>(0), records = Local<T>(3), out = Local<T>(4);
    const auto indices = Local<uint32_t>(5);
    const uint32_t run = GetSortLen<T>(32);
    const uint16_t lengths[] = {32, 32, 32, 32};
    Sort32(runs, Local(1, scores), Local(2, order), 4);
    MrgSort(records, {runs, runs[run], runs[2 * run], runs[3 * run]}, {lengths, false, 15, 1});
    Extract(out, indices, records, 4);
    merged = Read(indices, 128);
    values = Read(out, 128);
    MrgSort(records, {runs, runs, runs, runs}, {lengths, true, 3, 1});
    GetMrgSortResult(taken[0], taken[1], taken[2], taken[3]);
    Sort<T, true>(records, Local<T>(1), Local<uint32_t>(2), runs, 4);
    Extract(out, indices, records, 4);
    sorted = Read(indices, 128);
  });
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return scores[a] > scores[b]; });
  AssertValues(merged, order);
  AssertValues(sorted, order);
  for (int i = 0; i < 128; ++i) assert_true(values[i] == scores[order[i]]);
  assert_true(taken[0] == 32 && taken[1] < 32 && taken[2] == 0);
}

void sorting_is_descending_and_stable(void **) {
  CheckSorting<float>();
  CheckSorting<half>();
}

}  // namespace

int main() {
  const CMUnitTest tests[] = {
      cmocka_unit_test(every_form_picks_its_lanes),
      cmocka_unit_test(a_repeat_reads_what_the_last_one_wrote),
      cmocka_unit_test(formulas_match_and_touch_only_their_count),
      cmocka_unit_test(operators_cover_whole_tensors),
      cmocka_unit_test(integers_wrap_and_shift),
      cmocka_unit_test(casts_to_integers_round_and_saturate),
      cmocka_unit_test(casts_to_floats_have_every_mode),
      cmocka_unit_test(a_cast_can_narrow_in_place),
      cmocka_unit_test(comparisons_drive_selections),
      cmocka_unit_test(reductions_have_their_layouts),
      cmocka_unit_test(lanes_move),
      cmocka_unit_test(sorting_is_descending_and_stable),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
