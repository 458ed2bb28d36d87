// The product of factors that may be quantized, whole or by groups. Every quantized operator is a
// front to this. Types and scales choose how it is computed:
//
//   int8 by int8, or int4 by int4,     exactly, by the integer tile. An int32 bias is added to the
//   with scales by row and column      sums, and a float one after the scales
//   integer weights otherwise          in floats, with the weights expanded as they are read
//   anything else                      in floats, after both factors have been dequantized
#ifndef BELAY_OPS_MATMUL_SCALED_H_
#define BELAY_OPS_MATMUL_SCALED_H_

#include "ops/matmul/factors.h"

// (values + offset) * scale, and the product's bias. All but the values are optional.
typedef struct belay_weight {
  const belay_tensor *values, *scale, *offset, *bias;
} belay_weight;

typedef enum belay_group_list_type {
  BELAY_LISTS_ENDS,
  BELAY_LISTS_SIZES,
  BELAY_LISTS_PAIRS,  // a row for each group, with the number of its weight and its size
} belay_group_list_type;

typedef struct belay_groups {
  const belay_tensor *list;  // null for a whole product
  int64_t list_type;
  bool splits_depth;  // and not the rows. The result then has a matrix for each group
  bool accumulates;   // with `splits_depth`: adds to `out`
  bool clears_rest;   // writes zeros to rows after the last group, in a dense `out`
} belay_groups;

typedef struct belay_scaled_product {
  const belay_tensor *x, *x_scale;

  // By groups, each member of a weight has a first dimension more. There is one weight that stacks
  // all the groups, or a stack of one for each.
  const belay_weight *weights;
  int64_t weight_count;
  belay_groups groups;

  int64_t block_rows, block_columns, block_depth;  // that share a scale; zero to infer it
  const belay_formula *activation;                 // optional

  // Optional: then `* out_scale + out_offset`. An int8 `out` is rounded between the two.
  const belay_tensor *out_scale, *out_offset;
} belay_scaled_product;

// A chip multiplies int8 by int4 in two halves, which leaves `x - 8`. So there the bias must hold 8
// times the sum of each dequantized column. It is added before `x_scale`.
belay_status belay_plan_scaled_product(belay_executor *ex, const belay_scaled_product *p,
                                       const belay_tensor *out);

// The same in a new temporary.
const belay_tensor *belay_scaled_matmul(belay_executor *ex, belay_scaled_product p,
                                        aclDataType dtype);

// Sets the blocks from the argument `groupSize`, which has those of m, n and k in 16 bits each.
belay_status belay_read_group_size(int64_t group_size, belay_scaled_product *p);

// A matrix of `rows`, each of which is the row of `table` for its group, or zeros.
const belay_tensor *belay_spread_groups(belay_executor *ex, belay_groups groups,
                                        const belay_tensor *table, int64_t rows);

#endif  // BELAY_OPS_MATMUL_SCALED_H_
