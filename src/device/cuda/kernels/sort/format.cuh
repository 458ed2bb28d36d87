// The format of keys is an argument, so all types of one size share their kernels.
#pragma once
#include "kernels/sort/key.h"

__forceinline__ belay_key_format format_of(const arguments &a) {
  return {(uint64_t)a.sign, (uint64_t)a.infinity, a.is_truth != 0};
}
