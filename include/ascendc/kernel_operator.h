// Ascend C: the language's extensions, and namespace AscendC. C++17.
//
// The templates only check types and pack arguments: belay/aicore.h does the work. Each takes the
// line of its call as a last, defaulted argument.
#ifndef ASCENDC_KERNEL_OPERATOR_H_
#define ASCENDC_KERNEL_OPERATOR_H_

#include "../kernel_operator_list_tensor_intf.h"
#include "detail/compare.h"
#include "detail/copy.h"
#include "detail/core.h"
#include "detail/cube.h"
#include "detail/elementwise.h"
#include "detail/lanes.h"
#include "detail/library.h"
#include "detail/normalize.h"
#include "detail/operators.h"
#include "detail/pipe.h"
#include "detail/reduce.h"
#include "detail/scalar.h"
#include "detail/sort.h"
#include "detail/sync.h"

#endif  // ASCENDC_KERNEL_OPERATOR_H_
