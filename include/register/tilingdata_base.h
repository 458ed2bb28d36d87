// Classes of tiling data. One has only its fields, in order and naturally aligned, so its bytes are
// those of the plain struct that the project's builder writes for the kernel.
#ifndef REGISTER_TILINGDATA_BASE_H_
#define REGISTER_TILINGDATA_BASE_H_

#include <type_traits>

#include "op_impl_registry.h"

namespace belay::project {

struct Field {
  std::string type, name;
  size_t count;  // 0 if it is no array
};

struct Struct {
  std::string name;
  std::vector<Field> fields;
};

// The structs that one class needs, itself last.
using Structs = std::vector<Struct>;

// By operator.
__attribute__((visibility("hidden"))) inline std::map<std::string, Structs> &TilingStructs() {
  static std::map<std::string, Structs> structs;
  return structs;
}

template <int number>
struct Place {};

template <class Data, int... numbers>
void DescribeFields(Structs &all, std::integer_sequence<int, numbers...>) {
  Struct own = {Data::BelayName(), {}};
  (Data::BelayField(Place<numbers + 1>(), own, all), ...);
  all.push_back(own);
}

template <class T>
std::string Describe(Structs &all) {
  if constexpr (std::is_class_v<T>) {
    DescribeFields<T>(all, std::make_integer_sequence<int, T::kBelayFieldCount>());
    return T::BelayName();
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == sizeof(float) ? "float" : "double";
  } else if constexpr (std::is_same_v<T, bool>) {
    return "bool";
  } else {
    return (std::is_signed_v<T> ? "int" : "uint") + std::to_string(8 * sizeof(T)) + "_t";
  }
}

}  // namespace belay::project

#define BEGIN_TILING_DATA_DEF(Name)                                     \
  class Name {                                                          \
   public:                                                              \
    static const char *BelayName() { return #Name; }                    \
    size_t GetDataSize() const { return (sizeof *this + 7) / 8 * 8; }   \
    void SaveToBuffer(void *buffer, size_t capacity) const {            \
      memset_s(buffer, capacity, 0, std::min(capacity, GetDataSize())); \
      memcpy_s(buffer, capacity, this, sizeof *this);                   \
    }                                                                   \
    static constexpr int kBelayFirstField = __COUNTER__;

#define BELAY_TILING_FIELD(Type, name, count)                                             \
  static void BelayField(::belay::project::Place<__COUNTER__ - kBelayFirstField>,         \
                         ::belay::project::Struct &own, ::belay::project::Structs &all) { \
    own.fields.push_back({::belay::project::Describe<Type>(all), #name, count});          \
  }

#define TILING_DATA_FIELD_DEF(Type, name)          \
  BELAY_TILING_FIELD(Type, name, 0)                \
  void set_##name(Type value) { name##_ = value; } \
  Type get_##name() const { return name##_; }      \
  Type name##_ = {};

#define TILING_DATA_FIELD_DEF_ARR(Type, count, name)                                \
  BELAY_TILING_FIELD(Type, name, count)                                             \
  void set_##name(const Type *values) { memmove(name##_, values, sizeof name##_); } \
  Type *get_##name() { return name##_; }                                            \
  Type name##_[count] = {};

#define TILING_DATA_FIELD_DEF_STRUCT(Type, name) \
  BELAY_TILING_FIELD(Type, name, 0)              \
  Type name;

#define END_TILING_DATA_DEF                                                   \
  static constexpr int kBelayFieldCount = __COUNTER__ - kBelayFirstField - 1; \
  }                                                                           \
  ;

#define REGISTER_TILING_DATA_CLASS(Op, Name) \
  BELAY_AT_LOAD ::belay::project::Describe<Name>(::belay::project::TilingStructs()[#Op]);

#endif  // REGISTER_TILINGDATA_BASE_H_
