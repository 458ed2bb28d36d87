// total += sign * (sum of weights[i] * parts[i]) + offset. It has a list, an optional input, an
// output in place, a list with a default, nested tiling data and a workspace.
#include "register/op_def_registry.h"
#include "register/tilingdata_base.h"

namespace optiling {

// clang-format off
BEGIN_TILING_DATA_DEF(Inner)
  TILING_DATA_FIELD_DEF(int8_t, pad);
  TILING_DATA_FIELD_DEF_ARR(int64_t, 3, weights);
END_TILING_DATA_DEF;
BEGIN_TILING_DATA_DEF(Outer)
  TILING_DATA_FIELD_DEF(uint16_t, hasOffset);
  TILING_DATA_FIELD_DEF_STRUCT(Inner, inner);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(WeighNV2, Outer)
// clang-format on

static ge::graphStatus Tile(gert::TilingContext *context) {
  const auto *weights = context->GetAttrs()->GetListInt(0);
  if (weights->GetSize() != 3 || !context->GetDynamicInputShape(0, 2)) return ge::GRAPH_FAILED;
  Outer tiling;
  tiling.set_hasOffset(context->GetInputShape(3) != nullptr);
  tiling.inner.set_weights(weights->GetData());
  tiling.SaveToBuffer(context->GetRawTilingData()->GetData(), tiling.GetDataSize());
  context->GetRawTilingData()->SetDataSize(tiling.GetDataSize());
  context->SetTilingKey(strcmp(context->GetAttrs()->GetStr(1), "minus") == 0 ? 2 : 1);
  context->GetWorkspaceSizes(1)[0] = (16 << 20) + 2 * 64;
  return context->SetBlockDim(context->GetOutputShape(0)->GetStorageShape().GetDim(0));
}

}  // namespace optiling

namespace ops {

struct WeighNV2 : OpDef {
  explicit WeighNV2(const char *type) : OpDef(type) {
    const std::vector<ge::DataType> types = {ge::DT_FLOAT, ge::DT_INT32};
    Input("parts").ParamType(DYNAMIC).DataType(types);
    Input("offset").ParamType(OPTIONAL).DataType(types);
    Input("total").DataType(types);
    Output("total").DataType(types);
    Attr("weights").AttrType(OPTIONAL).ListInt({1, 10, 100});
    Attr("sign").AttrType(OPTIONAL).String("minus");
    AICore().SetTiling(optiling::Tile).AddConfig("ascend910b");
  }
};

OP_ADD(WeighNV2);

}  // namespace ops
