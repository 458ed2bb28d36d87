// Launching a kernel from the host. belay's kernel compiler turns
//
//   kernel<<<blocks, l2, stream>>>(arguments)
//
// into
//
//   kernel * Launch(&description, blocks, l2, stream)(arguments)
#ifndef ASCENDC_DETAIL_LAUNCH_H_
#define ASCENDC_DETAIL_LAUNCH_H_

#include <cstdio>
#include <utility>

#include "../../belay/aicore_launch.h"
#include "language.h"

namespace belay::ascendc {

// Any pointer passes for any other, and a struct may be given by its address.
template <class Parameter, class Argument>
Parameter Pass(const Argument &argument) {
  if constexpr (std::is_pointer_v<Parameter>)
    return (Parameter)argument;
  else if constexpr (std::is_pointer_v<Argument> && std::is_class_v<Parameter>)
    return *reinterpret_cast<const Parameter *>(argument);
  else
    return static_cast<Parameter>(argument);
}

template <class... Parameters>
struct Invoker {
  template <size_t... index>
  static void Call(void (*function)(), [[maybe_unused]] void *const *values,
                   std::index_sequence<index...>) {
    reinterpret_cast<void (*)(Parameters...)>(function)(
        *static_cast<std::decay_t<Parameters> *>(values[index])...);
  }
  static void Invoke(void (*function)(), void *const *values) {
    Call(function, values, std::index_sequence_for<Parameters...>());
  }

  template <class Run>
  static belay_status With(const Run &run, const belay_core_kernel *kernel,
                           void (*function)(Parameters...), int64_t blocks,
                           const std::decay_t<Parameters> &...values) {
    const belay_core_argument arguments[] = {
        {&values, sizeof values, std::is_pointer_v<Parameters>}..., {}};
    const belay_core_call call = {
        kernel, Invoke, reinterpret_cast<void (*)()>(function), arguments, sizeof...(values),
        blocks};
    return run(&call);
  }
};

// Gives `run` the call of `function` with these arguments.
template <class Run, class... Parameters, class... Arguments>
belay_status Start(const Run &run, const belay_core_kernel *kernel, void (*function)(Parameters...),
                   int64_t blocks, const Arguments &...arguments) {
  static_assert(sizeof...(Parameters) == sizeof...(Arguments),
                "the launch has not as many arguments as the kernel has parameters");
  return Invoker<Parameters...>::With(run, kernel, function, blocks,
                                      Pass<std::decay_t<Parameters>>(arguments)...);
}

// What aclrtlaunch_<kernel> does.
template <class Function, class... Arguments>
uint32_t Queue(const belay_core_kernel *kernel, Function *function, int64_t blocks, void *stream,
               const Arguments &...arguments) {
  const auto run = [&](const belay_core_call *call) { return belay_core_launch(call, stream); };
  return Start(run, kernel, function, blocks, arguments...);
}

// A call that lacks only its blocks and the values of its arguments.
template <class... Parameters>
belay_core_call ModelOf(const belay_core_kernel *kernel, void (*function)(Parameters...)) {
  static const belay_core_argument sizes[] = {
      {nullptr, sizeof(Parameters), std::is_pointer_v<Parameters>}..., {}};
  return {kernel, Invoker<Parameters...>::Invoke, reinterpret_cast<void (*)()>(function),
          sizes,  sizeof...(Parameters),          0};
}

// Calls the kernel of an operator, which has `count` pointers.
template <size_t count, class... Parameters>
void Enter(void (*function)(Parameters...), void *const *values) {
  static_assert(sizeof...(Parameters) == count && (std::is_pointer_v<Parameters> && ...),
                "an operator's kernel takes a GM_ADDR for each input, for each output, for the "
                "workspace and for the tiling data");
  Invoker<Parameters...>::Invoke(reinterpret_cast<void (*)()>(function), values);
}

template <class Body>
struct Pending {
  Body body;
  template <class... Parameters>
  friend uint32_t operator*(void (*function)(Parameters...), const Pending &pending) {
    return pending.body(function);
  }
};
template <class Body>
Pending(Body) -> Pending<Body>;

struct Launch {
  Launch(const belay_core_kernel *of, int64_t blockDim, const void * = nullptr, void *on = nullptr)
      : kernel(of), blocks(blockDim), stream(on) {}

  // The result refers to the arguments, until the end of the expression.
  template <class... Arguments>
  auto operator()(const Arguments &...arguments) const {
    return Pending{[&](auto *function) {
      const uint32_t status = Queue(kernel, function, blocks, stream, arguments...);
      // No program looks at the result of this form.
      if (status != BELAY_OK) fprintf(stderr, "belay: %s\n", belay_message());
      return status;
    }};
  }

  const belay_core_kernel *kernel;
  int64_t blocks;
  void *stream;
};

// A launch that stands where the host's pass over the file does not look.
struct DroppedLaunch {
  template <class... Ignored>
  explicit DroppedLaunch(belay_core_line line, const Ignored &...) {
    belay_core_drop_launch(&line);
  }
  template <class... Ignored>
  auto operator()(const Ignored &...) const {
    return Pending{[](auto *) { return 0U; }};
  }
};

}  // namespace belay::ascendc

#endif  // ASCENDC_DETAIL_LAUNCH_H_
