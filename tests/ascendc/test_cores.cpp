// Memories, copies, queues, and how the cores of a launch work together.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>

#include "cores.h"

namespace {

using Ints = std::vector<int32_t>;

Ints Count(size_t count) {
  Ints values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

void copies_follow_their_bursts(void **) {
  const Global<int32_t> in(Count(64)), out(Ints(12, -1));
  Ints whole, bursts, padded, repeated, unpadded;
  RunKernel([&] {
    const auto local = Local(0, Ints(32, -1));
    DataCopy(local, in[1], 12);
    whole = {local(7), local(8)};
    DataCopy(local, in, {2, 1, 2, 1});
    bursts = {local(7), local(8), local(16)};
    DataCopyPad(local, in, {2, 12, 4, 0, 0}, {true, 1, 1, 99});
    padded = Read(local, 12);
    DataCopyPad(out, local, DataCopyExtParams{2, 12, 0, 8, 0});
    DataCopyPad(local, in[5], {2, 8, 4, 0, 0}, {true, 0, 0, 99});
    repeated = Read(local, 12);
    DataCopyPad(local, in[9], {1, 8, 0, 0, 0}, {});
    unpadded = Read(local, 4);
  });
  AssertValues(whole, {8, -1});
  AssertValues(bursts, {7, -1, 24});
  AssertValues(padded, {99, 0, 1, 2, 99, 99, 99, 99, 99, 4, 5, 6});
  AssertValues(repeated, {5, 6, 5, 5, 5, 5, 5, 5, 8, 9, 8, 8});
  AssertValues(unpadded, {9, 10, 9, 9});
  AssertValues(out.Values(), {99, 0, 1, -1, -1, 99, 4, 5, -1, -1, -1, -1});
}

void local_memory_starts_as_junk_in_every_block(void **) {
  Ints seen(100);
  RunKernel(
      [&] {
        seen[GetBlockIdx()] = Local<int32_t>(2)(5);
        Duplicate(Local<int32_t>(2), 0, 64);
      },
      100);
  AssertValues(seen, Ints(100, 0x5a5a5a5a));
}

void a_like_queue_can_free_a_tensor(void **) {
  Ints seen;
  RunKernel([&] {
    TPipe pipe;
    TQue<TPosition::VECIN, 1> one, other;
    pipe.InitBuffer(one, 1, 32);
    pipe.InitBuffer(other, 1, 32);
    auto tensor = one.AllocTensor<int32_t>();
    tensor.SetValue(0, 7);
    other.FreeTensor(tensor);
    seen = {one.AllocTensor<int32_t>().GetValue(0)};
  });
  AssertValues(seen, {7});
}

void queues_are_first_in_first_out(void **) {
  Ints seen;
  RunKernel([&] {
    TPipe pipe;
    TQue<TPosition::VECIN, 2> queue;
    pipe.InitBuffer(queue, 3, 10);
    for (int i = 0; i < 3; ++i) {
      const auto tensor = queue.AllocTensor<int32_t>();
      tensor.SetValue(0, 10 + i);
      seen.push_back(queue.EnQue(tensor));
    }
    seen.push_back(queue.HasIdleBuffer());
    while (queue.HasTensorInQue()) seen.push_back(queue.DeQue<int32_t>()(0));
    seen.push_back(pipe.AllocEventID<HardEvent::V_S>());
    seen.push_back(GetTPipePtr()->FetchEventID(HardEvent::V_S));
  });
  AssertValues(seen, {1, 1, 0, 0, 10, 11, 0, 1});
}

void each_core_knows_its_place(void **) {
  Ints vectors(6), cubes(3);
  RunKernel(
      [&] {
        (g_coreType == AIV ? vectors : cubes)[GetBlockIdx()] =
            static_cast<int32_t>(100 * GetBlockNum() + 10 * GetTaskRation() + GetSubBlockIdx());
      },
      3, {1, 2});
  AssertValues(vectors, {320, 321, 320, 321, 320, 321});
  AssertValues(cubes, {310, 310, 310});

  std::atomic<int64_t> sum = 0;
  RunKernel([&] { sum += GetBlockIdx(); }, 65535);
  assert_int_equal(sum, INT64_C(65535) * 65534 / 2);
  assert_fails(TryKernel([] {}, 65536), BELAY_RT_INVALID_ARGUMENT, "blockDim is 65536");
  assert_fails(TryKernel([] {}, 0), BELAY_RT_INVALID_ARGUMENT, "blockDim is 0");
}

// Each block passes its row to its neighbour, 48 times.
void barriers_hold_with_more_blocks_than_threads(void **) {
  const Global<int32_t> rows(Count(48 * 8));
  RunKernel(
      [&] {
        for (int step = 0; step < 48; ++step) {
          DataCopy(Local<int32_t>(0), rows[8 * GetBlockIdx()], 8);
          Adds(Local<int32_t>(0), Local<int32_t>(0), 1, 8);
          SyncAll();
          DataCopy(rows[8 * ((GetBlockIdx() + 1) % 48)], Local<int32_t>(0), 8);
          SyncAll();
        }
      },
      48);
  Ints expected = Count(48 * 8);
  for (int32_t &value : expected) value += 48;
  AssertValues(rows.Values(), expected);
}

void flags_pass_work_between_cores(void **) {
  Ints parts(48), sums(24), seen(48), chain(48);
  RunKernel(
      [&] {
        const int64_t index = GetBlockIdx();
        if ASCEND_IS_AIC {
          CrossCoreWaitFlag(3);
          sums[index] = parts[2 * index] + parts[2 * index + 1];
          CrossCoreSetFlag<2, PIPE_FIX>(4);
          return;
        }
        parts[index] = 1 + index % 2;
        CrossCoreSetFlag<2, PIPE_MTE3>(3);
        CrossCoreWaitFlag(4);
        CrossCoreSetFlag<0, PIPE_MTE3>(5);
        CrossCoreWaitFlag(5);
        seen[index] = std::accumulate(sums.begin(), sums.end(), 0);
      },
      24, {1, 2});
  AssertValues(seen, Ints(48, 72));

  RunKernel(
      [&] {
        const auto index = static_cast<int32_t>(GetBlockIdx());
        if (index < 47) IBWait({}, {}, index + 1, 0);
        chain[47 - index] = index < 47 ? chain[46 - index] + 1 : 0;
        IBSet({}, {}, index, 0);
      },
      48);
  AssertValues(chain, Count(48));
}

void atomics_add_in_the_order_of_the_blocks(void **) {
  std::vector<float> terms(200);
  for (float &term : terms) term = static_cast<float>(exp2(test_random_real(0, 24)));
  for (int round = 0; round < 5; ++round) {
    const Global<float> sum(std::vector<float>(8)), most(std::vector<float>(8));
    RunKernel(
        [&] {
          Duplicate(Local<float>(0), terms[GetBlockIdx()], 8);
          SetAtomicAdd<float>();
          DataCopy(sum, Local<float>(0), 8);
          SetAtomicMax<float>();
          DataCopy(most, Local<float>(0), 8);
          SetAtomicNone();
        },
        200);
    AssertValues(sum.Values(),
                 std::vector<float>(8, std::accumulate(terms.begin(), terms.end(), 0.0F)));
    AssertValues(most.Values(),
                 std::vector<float>(8, *std::max_element(terms.begin(), terms.end())));
  }
}

void faults_name_their_line(void **) {
  char fragment[100];
  snprintf(fragment, sizeof fragment, "test_cores.cpp:%d: Abs in block 7 has src at byte 4 of UB",
           __LINE__ + 1);
  const auto unaligned = [] { Abs(Local<float>(1), Local<float>(0)[GetBlockIdx() >= 7], 8); };
  AssertFaults(fragment, unaligned, 48);
  AssertFaults("of UB, which has 196608", [] { Duplicate(Local<float>(5), 0, 8193); });
  AssertFaults("where no device memory is",
               [] { DataCopy(Local<float>(0), GlobalTensor<float>(), 8); });
  AssertFaults("ids are 0 to 7", [] { SetFlag<HardEvent::V_S>(8); });
  AssertFaults("only with EQ",
               [] { CompareScalar(Local<uint8_t>(0), Local<int32_t>(1), 0, CMPMODE::LT, 64); });
  AssertFaults("an element of src",
               [] { Gather(Local<float>(0), Local<float>(1), Local<uint32_t>(2), 0, 1); });
  AssertFaults("fails: GetBlockNum() == 2", [] { ascendc_assert(GetBlockNum() == 2); });
  assert_fails(belay_core_debug_free(fragment), BELAY_RT_INVALID_ARGUMENT, "not from GmAlloc");
}

void a_deadlock_says_who_waits_for_what(void **) {
  AssertFaults("V waits for flag 2 of MTE2_V", [] { WaitFlag<HardEvent::MTE2_V>(2); });
  AssertFaults(
      "for block 48, which cannot start", [] { SyncAll(); }, 49);
  const auto leaves_early = [] {
    if (GetBlockIdx() != 5) SyncAll();
  };
  AssertFaults("for block 5, which has ended", leaves_early, 8);
  AssertFaults("on flag 1 for vector core 0 of block 0, which waits too",
               [] { CrossCoreWaitFlag(1); }, 1, {1, 2});
  RunKernel([] { SyncAll(); }, 48);
}

}  // namespace

int main() {
  const CMUnitTest tests[] = {
      cmocka_unit_test(copies_follow_their_bursts),
      cmocka_unit_test(local_memory_starts_as_junk_in_every_block),
      cmocka_unit_test(a_like_queue_can_free_a_tensor),
      cmocka_unit_test(queues_are_first_in_first_out),
      cmocka_unit_test(each_core_knows_its_place),
      cmocka_unit_test(barriers_hold_with_more_blocks_than_threads),
      cmocka_unit_test(flags_pass_work_between_cores),
      cmocka_unit_test(atomics_add_in_the_order_of_the_blocks),
      cmocka_unit_test(faults_name_their_line),
      cmocka_unit_test(a_deadlock_says_who_waits_for_what),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
