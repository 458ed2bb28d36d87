// Philox4x32-10 against the known answers published with Random123.
#include "kernels/random/philox.h"
#include "support/tensors.h"

static void every_lane_gives_the_known_answers(void **state) {
  (void)state;
  static const struct {
    uint64_t number, offset, seed;
    uint32_t words[4];
  } answers[] = {
      {0, 0, 0, {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}},
      {UINT64_MAX, UINT64_MAX, UINT64_MAX, {0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}},
      {0x85a308d3243f6a88,
       0x0370734413198a2e,
       0x299f31d0a4093822,
       {0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}},
  };
  for (size_t k = 0; k < BELAY_COUNT_OF(answers); ++k) {
    for (uint64_t place = 0; place < BELAY_PHILOX_BLOCKS; ++place) {
      belay_philox_batch batch;
      BELAY_ISA_SELECT(belay_philox_kernels)
          ->bits((belay_philox){answers[k].seed, answers[k].offset}, answers[k].number - place,
                 &batch);
      assert_memory_equal(&batch.words[4 * place], answers[k].words, sizeof answers[k].words);
    }
  }
}

static void draws_stay_below_one(void **state) {
  (void)state;
  belay_philox_batch floats = {.pairs = {UINT64_MAX, 0}};
  belay_philox_batch doubles = floats;
  BELAY_ISA_SELECT(belay_philox_kernels)->to_floats(&floats);
  BELAY_ISA_SELECT(belay_philox_kernels)->to_doubles(&doubles);
  assert_true(floats.floats[0] == 1 - 0x1p-24 && floats.floats[2] == 0);
  assert_true(doubles.doubles[0] == 1 - 0x1p-53 && doubles.doubles[1] == 0);
}

int main(void) {
  const struct CMUnitTest cases[] = {
      cmocka_unit_test(every_lane_gives_the_known_answers),
      cmocka_unit_test(draws_stay_below_one),
  };
  return test_isa_is_missing() ? 77 : cmocka_run_group_tests(cases, NULL, NULL);
}
