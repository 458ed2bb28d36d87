// The macros that open the two phases and each step.
#ifndef OPDEV_OP_DFX_H_
#define OPDEV_OP_DFX_H_

#include <array>
#include <tuple>

#include "op_executor.h"
#include "op_log.h"

namespace op::internal {

template <class... T>
struct DfxPack {
  const char *names;  // "self, other"
  std::tuple<const T &...> values;
};

template <class... T>
DfxPack<T...> MakeDfxPack(const char *names, const std::tuple<const T &...> &values) {
  return {names, values};
}

template <class... T>
std::tuple<const T &...> Refer(const T &...values) {
  return {values...};
}

// The declaration of one operator, made at its first call. It has no destructor, so it stays valid
// while the process exits.
template <size_t Count>
struct Declaration {
  template <class... In, class... Out>
  Declaration(const char *name, const DfxPack<In...> &in, const DfxPack<Out...> &out) {
    const std::array<belay_param_kind, Count> kinds = {KindOf<In>()..., KindOf<Out>()...};
    for (size_t i = 0; i < Count; ++i) {
      const bool is_input = i < sizeof...(In);
      belay_list_item(is_input ? in.names : out.names, is_input ? i : i - sizeof...(In),
                      sizeof names[i], names[i].data());
      params[i].name = names[i].data();
      params[i].kind = kinds[i];
      // The operator checks for null itself.
      params[i].flags = BELAY_PARAM_OPTIONAL | (is_input ? BELAY_PARAM_READ : BELAY_PARAM_WRITTEN);
    }
    op.name = name;
    op.params = params.data();
    op.param_count = static_cast<int32_t>(Count);
  }

  std::array<std::array<char, 48>, Count> names = {};
  std::array<belay_param, Count> params = {};
  belay_operator op = {};
};

class PhaseOne {
 public:
  // `Site` is a type of the calling function's own, which gives it its own declaration.
  template <class Site, class... In, class... Out>
  PhaseOne(Site, const char *name, const DfxPack<In...> &in, const DfxPack<Out...> &out,
           uint64_t *workspaceSize, aclOpExecutor **executor) {
    constexpr size_t count = sizeof...(In) + sizeof...(Out);
    static const Declaration<count> declaration(name, in, out);
    const auto arguments = std::apply(
        [](const auto &...values) {
          return std::array<belay_argument, count>{ArgumentOf(values)...};
        },
        std::tuple_cat(in.values, out.values));
    status = belay_phase_one_begin(&phase_, &declaration.op, arguments.data(), workspaceSize,
                                   executor, &isDone);
  }
  ~PhaseOne() { belay_phase_one_end(&phase_); }
  BELAY_PINNED(PhaseOne);

  aclnnStatus status = ACLNN_SUCCESS;
  bool isDone = false;

 private:
  belay_phase_one phase_;
};

}  // namespace op::internal

#define DFX_IN(...) op::internal::MakeDfxPack(#__VA_ARGS__, op::internal::Refer(__VA_ARGS__))
#define DFX_OUT(...) op::internal::MakeDfxPack(#__VA_ARGS__, op::internal::Refer(__VA_ARGS__))

// Stands first in phase one, whose last parameters are `workspaceSize` and `executor`. It returns
// from that function if the cache has a plan for these arguments, so the two packs must hold every
// argument that the plan depends on.
#define L2_DFX_PHASE_1(name, in, out)                                                     \
  const op::internal::PhaseOne belay_dfx([] {}, #name, in, out, workspaceSize, executor); \
  if (belay_dfx.status != ACLNN_SUCCESS || belay_dfx.isDone) return belay_dfx.status

#define L2_DFX_PHASE_2(name) InitL2Phase2Context(#name, executor)

// The arguments after the name are not evaluated.
#define L0_DFX(...) BELAY_L0_DFX(__VA_ARGS__, 0)
#define BELAY_L0_DFX(name, ...) InitL0Context(#name, executor)

#endif  // OPDEV_OP_DFX_H_
