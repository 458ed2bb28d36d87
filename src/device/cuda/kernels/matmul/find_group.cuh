// Checks a list of groups, and leaves the start and size of one in `range`.
#include "kernels/matmul/group_list.h"

KERNEL(1) {
  const belay_group_list list = {a.list, a.count, a.stride, is_same<list_t, int64_t>,
                                 a.lists_sizes != 0};
  int64_t fault[4];
  if (!belay_group_find(&list, a.group, a.total, &a.range[0], &a.range[1], fault))
    raise_fault(a, fault[0], fault[1], fault[2], fault[3]);
}
