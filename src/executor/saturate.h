// Operators on a device whose floats saturate.
//
// What an operator has computed into its caller's float32, float16 and bfloat16 tensors is mended
// afterwards: an infinity becomes the largest finite value, a NaN becomes zero, and either raises
// the stream's overflow flag. Its temporaries are left alone, so the result does not depend on
// fusion. What it only moves keeps its bits.
#ifndef BELAY_EXECUTOR_SATURATE_H_
#define BELAY_EXECUTOR_SATURATE_H_

#include "executor/graph.h"

// Adds the nodes for that to a graph whose buffers are resolved, and which is not yet fused.
belay_status belay_graph_saturate(belay_graph *graph);

#endif  // BELAY_EXECUTOR_SATURATE_H_
