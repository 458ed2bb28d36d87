// Tiling keys that choose the template arguments of a kernel. The host and the kernel include this.
//
// A key is a hash of the arguments, so it has another value than on a chip. The project's builder
// reads the selections from the marks, and makes an instance of the kernel for each.
#ifndef ASCENDC_HOST_API_TILING_TEMPLATE_ARGUMENT_H_
#define ASCENDC_HOST_API_TILING_TEMPLATE_ARGUMENT_H_

#include <cstdint>

namespace belay::ascendc {

template <class... Values>
constexpr uint64_t TemplateKey(Values... values) {
  uint64_t key = 0;
  ((key = (key ^ key >> 29 ^ (static_cast<uint64_t>(values) + 1)) * 0x9e3779b97f4a7c15), ...);
  return key;
}

}  // namespace belay::ascendc

#define GET_TPL_TILING_KEY(...) ::belay::ascendc::TemplateKey(__VA_ARGS__)
#define ASCENDC_TPL_ARGS_DECL(...) static_assert(true)

#ifdef BELAY_ASCENDC_COMPILER
#define ASCENDC_TPL_SEL(...) __belay_selections(__VA_ARGS__) static_assert(true)
#else
#define ASCENDC_TPL_SEL(...) static_assert(true)
#endif

#endif  // ASCENDC_HOST_API_TILING_TEMPLATE_ARGUMENT_H_
