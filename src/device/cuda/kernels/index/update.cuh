// What a scatter does to a pack of the table.
#pragma once

#ifdef COMBINE
constexpr bool REPLACES = false;
#else
constexpr bool REPLACES = true;
#define COMBINE(old, value) (value)
#endif

typedef pack<table_t, VECTOR> table_pack;

__forceinline__ table_pack load_target(const table_t *target) {
  return REPLACES ? table_pack{} : load_pack<VECTOR>(target);
}

__forceinline__ table_pack update(table_pack target, const plain_t *plain) {
  const auto values = load_pack<VECTOR>(plain);
#pragma unroll
  for (int i = 0; i < VECTOR; ++i) target[i] = COMBINE(target[i], convert<table_t>(values[i]));
  return target;
}
