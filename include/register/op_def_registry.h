// The definition of an operator. belay's project builder reads it, and writes the aclnn function.
#ifndef REGISTER_OP_DEF_REGISTRY_H_
#define REGISTER_OP_DEF_REGISTRY_H_

#include <deque>

#include "op_impl_registry.h"

namespace ops {

enum Option { IGNORE, OPTIONAL, REQUIRED, DYNAMIC };

// Place i across all of an operator's type lists is one combination that it takes.
struct OpParamDef {
  OpParamDef &ParamType(Option value) { return option = value, *this; }
  OpParamDef &DataType(std::vector<ge::DataType> values) {
    return types = std::move(values), *this;
  }
  OpParamDef &InitValue(uint64_t value) { return initial = {value}, *this; }

  // Operands reach a kernel dense, in the format that they have.
  OpParamDef &Format(const std::vector<ge::Format> &values) { return formats = values, *this; }
  OpParamDef &UnknownShapeFormat(const std::vector<ge::Format> &) { return *this; }
  OpParamDef &AutoContiguous() { return *this; }
  OpParamDef &IgnoreContiguous() { return *this; }

  std::string name;
  Option option = REQUIRED;
  std::vector<ge::DataType> types = {};
  std::vector<ge::Format> formats = {};
  std::vector<uint64_t> initial = {};
};

struct OpAttrDef {
  OpAttrDef &AttrType(Option) { return *this; }
  OpAttrDef &Int() { return Is("Int", {}); }
  OpAttrDef &Int(int64_t value) { return Is("Int", {std::to_string(value)}); }
  OpAttrDef &Bool() { return Is("Bool", {}); }
  OpAttrDef &Bool(bool value) { return Is("Bool", {std::to_string(value)}); }
  OpAttrDef &Float() { return Is("Float", {}); }
  OpAttrDef &Float(float value) { return Is("Float", {Text(value)}); }
  OpAttrDef &String(const char *value = "") { return Is("String", {value}); }
  OpAttrDef &ListInt(const std::vector<int64_t> &values = {}) { return List("ListInt", values); }
  OpAttrDef &ListFloat(const std::vector<float> &values = {}) { return List("ListFloat", values); }
  OpAttrDef &ListBool(const std::vector<bool> &values = {}) { return List("ListBool", values); }

  std::string name;
  const char *kind = "";
  std::vector<std::string> fallback = {};

 private:
  static std::string Text(int64_t value) { return std::to_string(value); }
  static std::string Text(bool value) { return std::to_string(value); }
  static std::string Text(float value) {
    char text[32];
    snprintf(text, sizeof text, "%.9g", static_cast<double>(value));
    return text;
  }
  OpAttrDef &Is(const char *of, std::vector<std::string> values) {
    kind = of;
    fallback = std::move(values);
    return *this;
  }
  template <class T>
  OpAttrDef &List(const char *of, const std::vector<T> &values) {
    Is(of, {});
    for (const T value : values) fallback.push_back(Text(value));
    return *this;
  }
};

// The tensors of an operator, or those that one chip has in their place.
struct OpPorts {
  OpParamDef &Input(const char *name) { return Named(inputs, name); }
  OpParamDef &Output(const char *name) { return Named(outputs, name); }
  std::deque<OpParamDef> inputs, outputs;

 protected:
  template <class T>
  static T &Named(std::deque<T> &all, const char *name) {
    for (T &each : all)
      if (each.name == name) return each;
    return all.emplace_back(T{name});
  }
};

// The flags steer a chip's graph compiler, which an aclnn call does not pass through.
struct OpAICoreConfig : OpPorts {
  OpAICoreConfig &DynamicCompileStaticFlag(bool) { return *this; }
  OpAICoreConfig &DynamicFormatFlag(bool) { return *this; }
  OpAICoreConfig &DynamicRankSupportFlag(bool) { return *this; }
  OpAICoreConfig &DynamicShapeSupportFlag(bool) { return *this; }
  OpAICoreConfig &NeedCheckSupportFlag(bool) { return *this; }
  OpAICoreConfig &PrecisionReduceFlag(bool) { return *this; }
  OpAICoreConfig &ExtendCfgInfo(const char *key, const char *value) {
    return settings[key] = value, *this;
  }
  std::map<std::string, std::string> settings;
};

struct OpAICoreDef {
  OpAICoreDef &SetTiling(belay::project::Functions::Tile function) {
    functions.Tiling(function);
    return *this;
  }
  OpAICoreDef &AddConfig(const char *chip, const OpAICoreConfig &config = {}) {
    return configs[chip] = config, *this;
  }
  belay::project::Functions &functions;
  std::map<std::string, OpAICoreConfig> configs;
};

class OpDef : public OpPorts {
 public:
  explicit OpDef(const char *type) : name(type), core{belay::project::Registry()[type], {}} {}
  OpAttrDef &Attr(const char *attribute) { return Named(attributes, attribute); }
  OpDef &SetInferShape(belay::project::Functions::Infer function) {
    core.functions.InferShape(function);
    return *this;
  }
  OpDef &SetInferDataType(belay::project::Functions::InferType) { return *this; }
  OpAICoreDef &AICore() { return core; }

  std::string name;
  std::deque<OpAttrDef> attributes;
  OpAICoreDef core;
};

}  // namespace ops

namespace belay::project {

__attribute__((visibility("hidden"))) inline std::deque<ops::OpDef> &Definitions() {
  static std::deque<ops::OpDef> definitions;
  return definitions;
}

}  // namespace belay::project

#define OP_ADD(Name, ...) BELAY_AT_LOAD ::belay::project::Definitions().emplace_back(Name(#Name))

#endif  // REGISTER_OP_DEF_REGISTRY_H_
