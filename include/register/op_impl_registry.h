// An operator's functions, registered under its name when its library is loaded.
#ifndef REGISTER_OP_IMPL_REGISTRY_H_
#define REGISTER_OP_IMPL_REGISTRY_H_

#include "../exe_graph/runtime/tiling_context.h"

namespace belay::project {

struct Functions {
  using Tile = ge::graphStatus (*)(gert::TilingContext *);
  using Infer = ge::graphStatus (*)(gert::InferShapeContext *);
  using InferType = ge::graphStatus (*)(gert::InferDataTypeContext *);
  using Parse = ge::graphStatus (*)(gert::TilingParseContext *);

  Functions &Tiling(Tile function, size_t = 0) { return tile = function, *this; }
  Functions &InferShape(Infer function) { return infer = function, *this; }
  Functions &InferDataType(InferType) { return *this; }
  template <class Info>
  Functions &TilingParse(Parse function) {
    parse = function;
    makeInfo = [] { return std::shared_ptr<void>(std::make_shared<Info>()); };
    return *this;
  }

  Tile tile = nullptr;
  Infer infer = nullptr;
  Parse parse = nullptr;
  std::shared_ptr<void> (*makeInfo)() = nullptr;
};

// Each library has its own.
__attribute__((visibility("hidden"))) inline std::map<std::string, Functions> &Registry() {
  static std::map<std::string, Functions> functions;
  return functions;
}

// No exception may reach the library's C.
template <class Body>
bool Succeeds(const Body &body) {
  try {
    return body() == ge::GRAPH_SUCCESS;
  } catch (const std::exception &error) {
    return belay_fail(false, "it threw: %s", error.what());
  }
}

inline bool Tile(belay_core_context *c) {
  const Functions &functions = Registry().at(c->op->name);
  if (!functions.tile) return belay_fail(false, "none is registered");
  return Succeeds([&] {
    const std::shared_ptr<void> info = functions.parse ? functions.makeInfo() : nullptr;
    gert::TilingParseContext parsing(c->op->name, info.get());
    if (info && functions.parse(&parsing) != ge::GRAPH_SUCCESS) return ge::GRAPH_FAILED;
    gert::TilingContext context(*c, info.get());
    return functions.tile(&context);
  });
}

inline bool InferShape(belay_core_context *c) {
  const Functions &functions = Registry().at(c->op->name);
  if (!functions.infer) return belay_fail(false, "none is registered");
  gert::InferShapeContext context(*c);
  return Succeeds([&] { return functions.infer(&context); });
}

}  // namespace belay::project

#define BELAY_JOIN_NOW(first, second) first##second
#define BELAY_JOIN(first, second) BELAY_JOIN_NOW(first, second)
#define BELAY_AT_LOAD [[maybe_unused]] static const auto &BELAY_JOIN(belayAtLoad, __COUNTER__) =

#define IMPL_OP(Name) BELAY_AT_LOAD ::belay::project::Registry()[#Name]
#define IMPL_OP_OPTILING(Name) IMPL_OP(Name)
#define IMPL_OP_INFERSHAPE(Name) IMPL_OP(Name)

#endif  // REGISTER_OP_IMPL_REGISTRY_H_
