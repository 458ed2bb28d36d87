// The descriptor classes and the types around them.
#include <cmath>
#include <limits>

#include "aclnn/opdev/tensor_view_utils.h"
#include "support/face.h"

namespace {

using op::Shape;

template <class Face, class C>
constexpr bool kIsFaceOf = std::is_standard_layout_v<Face> && sizeof(Face) == sizeof(C);
static_assert(kIsFaceOf<aclTensor, belay_tensor> && kIsFaceOf<gert::Tensor, belay_tensor>);
static_assert(kIsFaceOf<aclStorage, belay_storage> && kIsFaceOf<aclScalar, belay_scalar>);
static_assert(kIsFaceOf<aclIntArray, belay_array> && kIsFaceOf<aclTensorList, belay_list>);
static_assert(kIsFaceOf<aclOpExecutor, belay_executor> && kIsFaceOf<Shape, belay_shape>);
static_assert(sizeof(Shape) == 26 * sizeof(int64_t) && kIsFaceOf<op::fp16_t, uint16_t>);

template <class T>
std::vector<T> Contents(const aclTensor &tensor) {
  assert_int_equal(tensor.GetPlacement(), gert::kOnHost);
  const T *data = static_cast<const T *>(tensor.GetData());
  return {data, data + tensor.Numel()};
}

void types_have_sizes_and_names(void **) {
  assert_int_equal(op::TypeSize(op::DT_FLOAT16), 2);
  assert_int_equal(op::TypeSize(op::DataType::DT_COMPLEX128), 16);
  assert_int_equal(op::TypeSize(op::DT_INT4), 1004);
  assert_int_equal(op::TypeSize(op::DT_UNDEFINED), 0);
  assert_int_equal(op::TypeBits(op::DT_FLOAT16), 16);
  assert_int_equal(op::TypeBits(op::DT_FLOAT6_E3M2), 6);
  assert_int_equal(op::CalcShapeBytes(5, op::DT_INT4), 3);
  assert_int_equal(op::CalcShapeBytes(9, op::DT_FLOAT, true), 64);
  assert_int_equal(op::CalcShapeBytes(INT64_MAX, op::DT_DOUBLE), -1);
  assert_int_equal(op::PromoteType(op::DT_FLOAT16, op::DT_BF16), op::DT_FLOAT);
  assert_int_equal(op::PromoteType(op::DT_INT8, op::DT_UINT8), op::DT_INT16);
  assert_int_equal(op::PromoteType(op::DT_FLOAT, op::DT_STRING), op::DT_UNDEFINED);
  assert_true(op::CheckType(op::DT_BOOL, {op::DT_INT8, op::DT_BOOL}));
  assert_false(op::CheckType(op::DT_BOOL, {op::DT_INT8}));
  assert_text(op::ToString(op::DT_FLOAT), "DT_FLOAT");
  assert_text(op::ToString(op::DT_FLOAT8_E4M3FN), "DT_FLOAT8_E4M3FN");
  assert_text(op::ToString(op::DT_UNDEFINED), "DT_UNDEFINED");
  assert_text(op::ToString(ACL_BF16), "ACL_BF16");
  assert_text(op::ToString(ACL_DT_UNDEFINED), "ACL_DT_UNDEFINED");
  assert_text(op::ToString(op::FORMAT_FRACTAL_NZ), "FRACTAL_NZ");
}

void shapes_and_strides(void **) {
  Shape shape = {2, 3};
  shape.AppendDim(4);
  assert_int_equal(shape.GetShapeSize(), 24);
  op::Strides strides;
  op::ToContiguousStrides(shape, strides);
  assert_text(op::ToString(strides), "[12, 4, 1]");
  shape.SetDim(1, 1);
  shape[0] = 5;
  Shape both;
  assert_true(op::BroadcastInferShape(shape, {7, 1}, both) && both == Shape({5, 7, 4}));
  assert_false(op::BroadcastInferShape(shape, {3}, both));
  for (int i = 0; i < 30; ++i) shape.AppendDim(1);
  assert_int_equal(shape.GetDimNum(), 25);
  assert_int_equal(shape.GetDim(25), Shape::kInvalidDimValue);
  shape.SetScalar();
  assert_true(shape.IsScalar() && shape.GetShapeSize() == 1);
}

// Every tie between two neighbouring values, and the doubles on either side of it. Those round to
// the tie in float, so going through float would get half of them wrong.
template <class Half>
void CheckEveryTie(uint16_t infinity) {
  for (uint16_t bits = 0; bits + 1 < infinity; ++bits) {
    const double low = Half::FromBits(bits);
    const double tie = (low + Half::FromBits(bits + 1)) / 2;
    assert_int_equal(Half(low).val, bits);
    assert_int_equal(Half(tie).val, bits + bits % 2);
    assert_int_equal(Half(std::nextafter(tie, 0.0)).val, bits);
    assert_int_equal(aclScalar(-std::nextafter(tie, 1e300)).To<Half>().val, 0x8000 | (bits + 1));
  }
  assert_int_equal(Half(1e300).val, infinity);
  assert_true(std::isnan(Half(std::nan(""))));
}

void narrowing_rounds_once(void **) {
  CheckEveryTie<op::fp16_t>(0x7c00);
  CheckEveryTie<op::bfloat16>(0x7f80);
  assert_true(op::fp16_t::FromBits(0x3555) == 0x1.554p-2F &&
              op::bfloat16::FromBits(0xc049) == -3.140625F);
  assert_int_equal(op::fp16_t(65519.99).val, 0x7bff);
  assert_int_equal(op::fp16_t(65520).val, 0x7c00);
  const int64_t past_tie = (INT64_C(1) << 62) + (INT64_C(1) << 54) + 1;
  assert_true(op::bfloat16(past_tie) == 0x1.02p62F && aclScalar(past_tie).ToBf16() == 0x1.02p62F);
}

void storage_keeps_its_members(void **) {
  int memory = 0;
  assert_true(aclStorage().GetAddr() == nullptr && !aclStorage().IsFromWorkspace());
  assert_ptr_equal(aclStorage(&memory).GetAddr(), &memory);
  assert_true(aclStorage(true).IsFromWorkspace());
  aclStorage storage(&memory, true);
  assert_true(storage.GetAddr() == &memory && storage.IsFromWorkspace());
  storage.SetAddr(&storage);
  storage.SetFromWorkspace(false);
  storage.SetWorkspaceOffset(512);
  storage.SetStorageOffset(7);
  storage.SetExtend(&memory);
  assert_true(storage.GetAddr() == &storage && !storage.IsFromWorkspace());
  assert_true(storage.GetWorkspaceOffset() == 512 && storage.GetStorageOffset() == 7);
  assert_ptr_equal(storage.GetExtend(), &memory);
}

void arrays_copy_their_values(void **) {
  std::vector<int64_t> numbers(20, INT64_MAX);
  const aclIntArray ints(numbers.data(), numbers.size());
  numbers[19] = 0;
  assert_true(ints.Size() == 20 && ints.GetData()[19] == INT64_MAX && ints[0] == INT64_MAX);
  assert_int_equal(aclArray<float>().Size(), 0);
  assert_int_equal(aclIntArray(nullptr, 3).Size(), 0);
  assert_text(aclIntArray(numbers.data() + 18, 2).ToString(), "[9223372036854775807, 0]");
  aclIntArray *made_in_c = test_ints(Dims({4, 5}));
  assert_true(made_in_c->Size() == 2 && (*made_in_c)[1] == 5);
}

void tensors_over_device_memory(void **) {
  static_assert(!std::is_constructible_v<aclTensor, aclTensor &&>);
  float memory[32];
  const int64_t dims[] = {2, 3};
  const int64_t strides[] = {1, 2};
  const int64_t stored = 32;
  aclTensor tensor(dims, 2, ACL_FLOAT, strides, 4, ACL_FORMAT_ND, &stored, 1, memory);
  assert_true(tensor.GetViewShape() == Shape({2, 3}) && tensor.GetStorageShape() == Shape({32}));
  assert_true(tensor.GetViewStrides() == op::Strides({1, 2}) && !op::IsContiguous(&tensor));
  assert_true(tensor.GetViewOffset() == 4 && tensor.GetData() == memory + 4 && tensor.Numel() == 6);
  assert_true(tensor.GetStorageAddr() == memory && tensor.GetStorage()->GetAddr() == memory);
  assert_int_equal(tensor.GetPlacement(), gert::kOnDeviceHbm);
  assert_true(tensor.GetTensor()->GetSize() == 128 &&
              tensor.GetTensor()->GetData<float>() == memory);

  aclTensor view(tensor, {5}, 7);
  assert_true(view.IsView() && !tensor.IsView() && view.GetData() == memory + 7);
  tensor.SetStorageAddr(memory + 1);
  view.SetViewOffset(2);
  view.SetView(false);
  assert_true(view.GetData() == memory + 3 && !view.IsView());

  assert_fails(tensor.InitTensor(dims, 26, ACL_INT8, nullptr, 0, ACL_FORMAT_ND, nullptr, 0, memory),
               161002, "rank 26");
  assert_int_equal(tensor.GetDataType(), op::DT_FLOAT);
  assert_ok(tensor.InitTensor(dims, 1, ACL_INT8, nullptr, 0, ACL_FORMAT_NCL, dims, 1, memory));
  assert_true(tensor.GetDataType() == op::DT_INT8 && tensor.GetViewFormat() == op::FORMAT_NCL);
  assert_fails(aclDestroyTensor(&tensor), 161002, "belongs to the caller");

  const aclTensor dense({4, 2}, op::DT_INT32, op::FORMAT_NC, memory);
  assert_true(dense.GetViewStrides() == op::Strides({2, 1}) && !dense.IsFromWorkspace());
  const aclTensor tiled({1, 1, 2, 2, 8}, {1, 3, 2, 2}, op::DT_FLOAT, op::FORMAT_NC1HWC0,
                        op::FORMAT_NCHW, memory);
  assert_true(tiled.GetViewShape() == tiled.GetOriginalShape() && tiled.GetStorageShape()[4] == 8);
  assert_true(tiled.GetStorageFormat() == op::FORMAT_NC1HWC0 &&
              tiled.GetOriginalFormat() == op::FORMAT_NCHW);
  assert_int_equal(aclTensor({-1}, op::DT_FLOAT, op::FORMAT_ND, memory).GetDataType(),
                   op::DT_UNDEFINED);
}

void tensors_in_the_workspace(void **) {
  assert_true(aclTensor().GetViewShape().IsScalar() && aclTensor().GetStorageAddr() == nullptr);
  assert_true(aclTensor({0, 3}, op::DT_BF16, op::FORMAT_ND).IsEmpty());
  assert_true(aclTensor({8}, {2, 3}, op::DT_BF16, op::FORMAT_ND, op::FORMAT_NC).IsFromWorkspace());
  aclTensor tensor(op::DT_FLOAT, op::FORMAT_NHWC, op::FORMAT_NCHW);
  assert_true(tensor.IsFromWorkspace() && tensor.GetStorageFormat() == op::FORMAT_NHWC);
  tensor.SetViewShape({2, 3});
  assert_true(tensor.GetViewStrides() == op::Strides({3, 1}));
  tensor.SetViewStrides({1, 2});
  tensor.SetViewStrides({1});
  tensor.SetStorageShape({6});
  tensor.SetOriginalShape({3, 2});
  tensor.SetDataType(op::DT_INT16);
  tensor.SetViewFormat(op::FORMAT_NC);
  tensor.SetStorageFormat(op::FORMAT_ND);
  tensor.SetOriginalFormat(op::FORMAT_CN);
  assert_text(tensor.ToString(),
              "tensor(int16 [2, 3], strides [1, 2], offset 0, ND, in the workspace)");
  assert_true(tensor.GetStorageShape()[0] == 6 && tensor.GetOriginalShape()[0] == 3);
  assert_true(tensor.GetViewFormat() == op::FORMAT_NC &&
              tensor.GetOriginalFormat() == op::FORMAT_CN);
  tensor.SetFromWorkspace(false);
  assert_false(tensor.GetStorage()->IsFromWorkspace());
}

struct Samples {
  int64_t ints[2] = {INT64_MAX - 1, -2};
  bool bools[2] = {true, false};
  float floats[2] = {0.1F, -2.75F};
  op::fp16_t halves[2] = {1.5, -2};
  op::bfloat16 bfloats[2] = {256, 0.25};
  aclIntArray int_array{ints, 2};
  aclBoolArray bool_array{bools, 2};
  aclFloatArray float_array{floats, 2};
  aclFp16Array fp16_array{halves, 2};
  aclBf16Array bf16_array{bfloats, 2};
  aclScalar scalar{int16_t{-7}};
};

void tensors_of_host_values(void **) {
  const Samples s;
  assert_true(Contents<int64_t>({&s.int_array, op::DT_INT64}) ==
              std::vector<int64_t>({INT64_MAX - 1, -2}));
  assert_true(Contents<float>({&s.bool_array, op::DT_FLOAT}) == std::vector<float>({1, 0}));
  assert_true(Contents<int32_t>({&s.float_array, op::DT_INT32}) == std::vector<int32_t>({0, -2}));
  assert_true(Contents<double>({&s.fp16_array, op::DT_DOUBLE}) == Values({1.5, -2}));
  assert_true(Contents<double>({&s.bf16_array, op::DT_DOUBLE}) == Values({256, 0.25}));
  assert_true(Contents<double>({&s.scalar, op::DT_DOUBLE}) == Values({-7}));

  aclTensor tensor(s.halves, 2, op::DT_DOUBLE);
  assert_ok(tensor.SetData(1, 9, op::DT_DOUBLE));
  assert_true(Contents<double>(tensor) == Values({1.5, 9}));
  assert_ok(tensor.SetBoolData(s.bools, 1, op::DT_DOUBLE));
  assert_true(Contents<double>(tensor) == Values({1, 9}));
  assert_ok(tensor.SetIntData(s.ints + 1, 1, op::DT_DOUBLE));
  assert_true(Contents<double>(tensor) == Values({-2, 9}));
  assert_ok(tensor.SetFloatData(s.floats + 1, 1, op::DT_DOUBLE));
  assert_true(Contents<double>(tensor) == Values({-2.75, 9}));
  assert_ok(tensor.SetFp16Data(s.halves, 2, op::DT_DOUBLE));
  assert_fails(tensor.SetData(2, 9, op::DT_DOUBLE), 161002, "do not fit in 2 elements");
  assert_fails(tensor.SetData(0, 9, op::DT_FLOAT), 161002, "must be the tensor's type");
  assert_true(Contents<double>(tensor) == Values({1.5, -2}));
}

template <class T>
void CheckScalarOf(T value, op::DataType dataType) {
  const aclScalar scalar(value);
  assert_int_equal(scalar.GetDataType(), dataType);
  assert_true(scalar.To<T>() == value && aclScalar(&value, dataType).To<T>() == value);
}

void scalars_keep_their_type_and_value(void **) {
  CheckScalarOf<int8_t>(-128, op::DT_INT8);
  CheckScalarOf<int16_t>(-32768, op::DT_INT16);
  CheckScalarOf<int32_t>(INT32_MIN, op::DT_INT32);
  CheckScalarOf<int64_t>(INT64_MIN + 1, op::DT_INT64);
  CheckScalarOf<uint8_t>(255, op::DT_UINT8);
  CheckScalarOf<uint16_t>(65535, op::DT_UINT16);
  CheckScalarOf<uint32_t>(UINT32_MAX, op::DT_UINT32);
  CheckScalarOf<uint64_t>(UINT64_MAX - 1, op::DT_UINT64);
  CheckScalarOf(0.1F, op::DT_FLOAT);
  CheckScalarOf(0.1, op::DT_DOUBLE);
  CheckScalarOf<op::fp16_t>(0.1, op::DT_FLOAT16);
  CheckScalarOf<op::bfloat16>(0.1, op::DT_BF16);
  CheckScalarOf(true, op::DT_BOOL);
  assert_text(aclScalar().ToStr(), "float32(0)");
}

void scalars_convert(void **) {
  const aclScalar x(-300.75);
  assert_true(x.ToFloat() == -300.75F && x.ToDouble() == -300.75 && x.ToBool());
  assert_true(x.ToInt8() == -44 && x.ToInt16() == -300 && x.ToInt32() == -300 &&
              x.ToInt64() == -300);
  assert_true(x.ToUint8() == 212 && x.ToUint16() == 65236 && x.ToUint32() == 4294966996U);
  assert_true(x.ToUint64() == UINT64_MAX - 299 && x.ToFp16() == -300.75F);
  assert_true(x.ToBf16() == -300.0F && x.BFloat16() == -300.0F);
  assert_true(x.ToComplex64() == -300.75F && x.ToComplex128() == -300.75);
  assert_true(aclScalar(std::complex<double>(2, 3)).ToInt32() == 2 &&
              aclScalar(std::complex<float>(0, 1)).ToBool());
  assert_true(aclScalar(NAN).ToInt32() == 0 && aclScalar(NAN).ToBool());
  assert_true(aclScalar(1e30).ToInt64() == INT64_MAX && aclScalar(-1e30).ToInt64() == INT64_MIN);
  assert_true(aclScalar(1e19).ToUint64() == 10000000000000000000U &&
              aclScalar(1e30).ToUint64() == UINT64_MAX);
  assert_true(aclScalar(INT64_MAX - 1).ToUint64() == INT64_MAX - 1 &&
              std::isinf(aclScalar(1e300).ToFloat()));
}

void lists_borrow_their_members(void **) {
  const aclTensor tensor;
  const aclScalar scalar(3);
  const aclTensor *tensors[] = {&tensor, nullptr};
  const aclScalar *scalars[] = {&scalar};
  assert_true(aclTensorList().Size() == 0 && aclScalarList().Size() == 0);
  assert_true(aclTensorList(tensors, 2)[0] == &tensor && aclTensorList(tensors, 2)[2] == nullptr);
  assert_int_equal(aclScalarList(scalars, 1)[0]->ToInt32(), 3);
  uint64_t size = 0;
  const aclTensorList list(tensors, 2);
  assert_ok(aclGetTensorListSize(&list, &size));
  assert_int_equal(size, 2);
}

template <class T>
void CheckText(const T &object, const std::string &expected) {
  assert_text(op::ToString(object), expected.c_str());
  assert_text(op::ToString(&object), expected.c_str());
  assert_text(op::ToString(static_cast<const T *>(nullptr)), "null");
}

void everything_prints(void **) {
  const Samples s;
  const aclTensor tensor(s.floats, 2, op::DT_FLOAT);
  const aclTensor *tensors[] = {&tensor, nullptr};
  const aclScalar big(UINT64_MAX);
  const aclScalar *scalars[] = {&s.scalar, &big};
  const std::string text = "tensor(float32 [2], strides [1], offset 0, ND, on the host)";
  CheckText(tensor, text);
  CheckText(aclTensorList(tensors, 2), "[" + text + ", null]");
  CheckText(s.int_array, "[9223372036854775806, -2]");
  CheckText(s.bool_array, "[true, false]");
  CheckText(s.float_array, "[0.1, -2.75]");
  CheckText(s.fp16_array, "[1.5, -2]");
  CheckText(s.bf16_array, "[256, 0.25]");
  CheckText(aclScalar(std::complex<double>(0.1, -1)), "complex128((0.1, -1))");
  CheckText(aclScalarList(scalars, 2), "[int16(-7), uint64(18446744073709551615)]");
}

// A C++ program frees these arrays with delete[], which AddressSanitizer checks.
void shapes_are_freed_with_delete(void **) {
  int64_t *dims = nullptr;
  uint64_t rank = 0;
  assert_ok(aclGetViewShape(Output({4, 5})->handle, &dims, &rank));
  assert_true(rank == 2 && dims[1] == 5);
  delete[] dims;
}

}  // namespace

int main() {
  const CMUnitTest tests[] = {
      TEST_CASE(types_have_sizes_and_names),
      TEST_CASE(shapes_and_strides),
      TEST_CASE(narrowing_rounds_once),
      TEST_CASE(storage_keeps_its_members),
      TEST_CASE(arrays_copy_their_values),
      TEST_CASE(tensors_over_device_memory),
      TEST_CASE(tensors_in_the_workspace),
      TEST_CASE(tensors_of_host_values),
      TEST_CASE(scalars_keep_their_type_and_value),
      TEST_CASE(scalars_convert),
      TEST_CASE(lists_borrow_their_members),
      TEST_CASE(everything_prints),
      TEST_CASE(shapes_are_freed_with_delete),
  };
  return TEST_MAIN(tests);
}
