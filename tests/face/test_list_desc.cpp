// AscendC::ListTensorDesc, on blocks written out by hand.
#include <cstring>
#include <type_traits>
#include <vector>

#include "kernel_operator_list_tensor_intf.h"
#include "support/test.h"

namespace {

using AscendC::ListTensorDesc;
using AscendC::TensorDesc;
using Words = std::vector<uint64_t>;

static_assert(std::is_standard_layout_v<ListTensorDesc> &&
              sizeof(ListTensorDesc) == sizeof(belay_list_desc));
static_assert(std::is_standard_layout_v<TensorDesc<float>> &&
              sizeof(TensorDesc<float>) == sizeof(belay_tensor_desc));

int32_t first[6];
int32_t second[120];

uint64_t head(uint64_t rank, uint64_t index) { return rank | index << 32; }
uint64_t address(const void *pointer) { return reinterpret_cast<uintptr_t>(pointer); }

Words two_tensors() {
  return {72, head(3, 0), 1, 2, 3, head(3, 1), 4, 5, 6, address(first), address(second)};
}

void reads_two_tensors(void **) {
  Words block = two_tensors();
  ListTensorDesc list(static_cast<__gm__ void *>(block.data()));
  assert_int_equal(list.GetSize(), 2);
  assert_ptr_equal(list.GetDataPtr<int32_t>(0), first);
  assert_ptr_equal(list.GetDataPtr<int32_t>(1), second);

  uint64_t shape[4] = {0, 0, 0, 77};
  TensorDesc<int32_t> member;
  member.SetShapeAddr(shape);
  for (uint32_t index : {0U, 1U, 0U}) {
    list.GetDesc(member, index);
    assert_int_equal(member.GetDim(), 3);
    assert_int_equal(member.GetIndex(), index);
    assert_ptr_equal(member.GetDataPtr(), index ? second : first);
    for (uint32_t d = 0; d < 3; ++d) {
      assert_int_equal(member.GetShape(d), 3 * index + d + 1);
      assert_int_equal(shape[d], 3 * index + d + 1);
    }
    assert_int_equal(shape[3], 77);
  }
}

void reads_mixed_ranks_at_any_address(void **) {
  const Words words = {40, head(0, 0), head(1, 1), 9, head(0, 2), 10, 20, 30};
  std::vector<char> bytes(1 + 8 * words.size());
  std::memcpy(&bytes[1], words.data(), 8 * words.size());
  ListTensorDesc list;
  assert_int_equal(list.GetSize(), 0);
  list.Init(&bytes[1], 64, 3);
  assert_int_equal(list.GetSize(), 3);
  TensorDesc<char> member;
  for (uint32_t index : {2U, 1U, 0U}) {
    list.GetDesc(member, index);
    assert_int_equal(member.GetDim(), index == 1);
    assert_int_equal(member.GetShape(0), index == 1 ? 9 : 0);
    assert_int_equal(address(member.GetDataPtr()), 10 * (index + 1));
  }
}

void gives_null_out_of_range(void **) {
  Words block = two_tensors();
  ListTensorDesc list(block.data());
  assert_null(list.GetDataPtr<int32_t>(2));
  TensorDesc<int32_t> member;
  list.GetDesc(member, 1);
  list.GetDesc(member, 0xffffffff);
  assert_null(member.GetDataPtr());
  assert_int_equal(member.GetDim(), 0);
}

void refuses_bad_blocks(void **) {
  Words block = two_tensors();
  assert_int_equal(ListTensorDesc(nullptr).GetSize(), 0);
  assert_int_equal(ListTensorDesc(block.data(), 88, 2).GetSize(), 2);
  for (uint32_t count : {0U, 1U, 3U})
    assert_int_equal(ListTensorDesc(block.data(), 88, count).GetSize(), 0);
  for (uint32_t length = 0; length < 88; ++length) {
    // An exact copy, so that a sanitizer sees any read past it.
    const char *bytes = reinterpret_cast<const char *>(block.data());
    std::vector<char> cut(bytes, bytes + length);
    assert_int_equal(ListTensorDesc(cut.data(), length).GetSize(), 0);
  }
  for (uint64_t offset : {UINT64_C(0), UINT64_C(64), UINT64_C(73), UINT64_MAX - 7}) {
    block[0] = offset;
    assert_int_equal(ListTensorDesc(block.data(), 88).GetSize(), 0);
  }
  for (uint64_t rank : {25U, 26U}) {
    Words deep(rank + 3, 1);
    deep[0] = 8 * (rank + 2);
    deep[1] = head(rank, 0);
    assert_int_equal(ListTensorDesc(deep.data()).GetSize(), rank == 25);
  }
}

void packs_operands_in_that_layout(void **) {
  const int64_t dims[] = {1, 2, 3, 4, 5, 6};
  const belay_view views[] = {{first, dims, nullptr, 6, 3, ACL_INT32},
                              {second, dims + 3, nullptr, 120, 3, ACL_INT32}};
  void *block = nullptr;
  uint32_t length = 0;
  assert_ok(belay_list_desc_pack(views, 2, &block, &length));
  assert_int_equal(length, 88);
  assert_memory_equal(block, two_tensors().data(), 88);
  belay_scratch_pop(block);
  assert_fails(belay_list_desc_pack(nullptr, 2, &block, nullptr), 161001, "views");
  assert_fails(belay_list_desc_pack(views, -1, &block, nullptr), 161002, "count is -1");
}

}  // namespace

int main() {
  const CMUnitTest tests[] = {
      cmocka_unit_test(reads_two_tensors),
      cmocka_unit_test(reads_mixed_ranks_at_any_address),
      cmocka_unit_test(gives_null_out_of_range),
      cmocka_unit_test(refuses_bad_blocks),
      cmocka_unit_test(packs_operands_in_that_layout),
  };
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
