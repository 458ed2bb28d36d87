#include "fuzz/operators/mutate.h"

#include <stdio.h>
#include <string.h>

#include "base/arith.h"

static const belay_param *param_of(const fuzz_call *call, const fuzz_item *item) {
  return &call->op->params[item->param];
}

static bool holds_sizes(const fuzz_item *item) {
  return !item->is_null && (item->kind == BELAY_PARAM_TENSOR || item->kind == BELAY_PARAM_INTEGER ||
                            item->kind == BELAY_PARAM_INT_ARRAY);
}

static bool has_sizes(const fuzz_item *item) { return holds_sizes(item) && item->count > 0; }

static bool has_shape(const fuzz_item *item) {
  return holds_sizes(item) && item->kind != BELAY_PARAM_INTEGER;
}

// Null if no item passes the test.
static fuzz_item *any_item(fuzz_dice *dice, fuzz_call *call, bool (*passes)(const fuzz_item *)) {
  fuzz_item *chosen = NULL;
  int64_t seen = 0;
  for (fuzz_item *item = call->items; item < call->items + call->count; ++item)
    if (passes(item) && !(param_of(call, item)->flags & BELAY_PARAM_REFUSED) &&
        fuzz_one_in(dice, ++seen))
      chosen = item;
  return chosen;
}

// A number that the call has already, or one near it.
static int64_t related_size(fuzz_dice *dice, fuzz_call *call) {
  const fuzz_item *item = any_item(dice, call, has_sizes);
  if (!item) return 1;
  const uint64_t size = (uint64_t)item->integers[fuzz_below(dice, item->count)];
  switch (fuzz_below(dice, 12)) {
    case 0: return (int64_t)(size + 1);
    case 1: return (int64_t)(size - 1);
    case 2: return (int64_t)(size * (uint64_t)(2 + fuzz_below(dice, 3)));
    case 3: return (int64_t)size / 2;
    case 4: return belay_dims_product(item->integers, item->count);
    default: return (int64_t)size;
  }
}

static void set_value(fuzz_dice *dice, fuzz_call *call, fuzz_item *item, int64_t at, bool gently) {
  if (fuzz_holds_reals(item))
    item->reals[at] = gently ? (double)fuzz_below(dice, 5) / 2 : fuzz_real(dice);
  else if (item->kind == BELAY_PARAM_BOOL_ARRAY)
    item->integers[at] = fuzz_below(dice, 2);
  else if (fuzz_one_in(dice, 3))
    item->integers[at] = related_size(dice, call);
  else if (item->kind == BELAY_PARAM_TENSOR)
    item->integers[at] = gently ? 1 + fuzz_below(dice, 4) : fuzz_size(dice);
  else
    item->integers[at] = gently ? fuzz_below(dice, 3) : fuzz_integer(dice);
}

static void insert_value(fuzz_item *item, int64_t at, int64_t value) {
  if (item->count == FUZZ_MAX_VALUES || at < 0 || at > item->count) return;
  memmove(&item->integers[at + 1], &item->integers[at],
          (size_t)(item->count++ - at) * sizeof(int64_t));
  item->integers[at] = value;
}

static void remove_value(fuzz_item *item, int64_t at) {
  if (at < 0 || at >= item->count) return;
  memmove(&item->integers[at], &item->integers[at + 1],
          (size_t)(--item->count - at) * sizeof(int64_t));
}

void fuzz_set_count(fuzz_dice *dice, fuzz_item *item, int64_t count) {
  count = belay_max(0, belay_min(count, FUZZ_MAX_VALUES));
  while (item->count > count) remove_value(item, fuzz_below(dice, item->count));
  while (item->count < count) {
    const int64_t at = fuzz_below(dice, item->count + 1);
    const bool repeats = item->count > 0 && item->count < 6 && fuzz_one_in(dice, 2);
    const int64_t value = repeats ? item->integers[at % item->count] : 1;
    insert_value(item, at, value);
    if (fuzz_holds_reals(item) && !repeats) item->reals[at] = 1;
  }
}

static void copy_values(fuzz_item *item, const fuzz_item *model) {
  item->count = model->count;
  memmove(item->integers, model->integers, sizeof item->integers);
}

static void set_dtype(fuzz_dice *dice, const fuzz_call *call, fuzz_item *item, aclDataType dtype) {
  const belay_dtype_set allowed = param_of(call, item)->dtypes;
  item->dtype = !allowed || belay_dtype_in(dtype, allowed) ? dtype : fuzz_dtype(dice, allowed);
}

void fuzz_supply(fuzz_dice *dice, fuzz_call *call, int32_t index) {
  fuzz_item *item = &call->items[index];
  const fuzz_item *model = any_item(dice, call, fuzz_is_tensor);
  item->is_null = false;
  if (fuzz_is_list(item)) {
    fuzz_set_member_count(dice, call, index, 1 + fuzz_below(dice, 2));
  } else if (item->kind == BELAY_PARAM_TENSOR) {
    if (model) copy_values(item, model);
    set_dtype(dice, call, item, model ? model->dtype : ACL_FLOAT);
  } else if (item->kind == BELAY_PARAM_SCALAR) {
    item->dtype = fuzz_one_in(dice, 2) ? ACL_INT64 : ACL_DOUBLE;
    set_value(dice, call, item, 0, true);
  } else if (item->kind != BELAY_PARAM_STRING) {
    fuzz_set_count(dice, item, 1 + fuzz_below(dice, 3));
  }
}

void fuzz_set_member_count(fuzz_dice *dice, fuzz_call *call, int32_t list, int64_t count) {
  call->items[list].is_null = false;
  const int32_t period = fuzz_member_count(call, list);
  for (int32_t k = period; k > count && k > 0; --k) fuzz_member_drop(call, list);
  for (int32_t k = period; k < count; ++k) {
    fuzz_item *member = fuzz_member_append(call, list);
    if (!member) break;
    if (k > 0)
      *member = member[-belay_max(period, 1)];
    else
      fuzz_supply(dice, call, list + 1);
  }
}

void fuzz_sketch(fuzz_dice *dice, const belay_operator *op, fuzz_call *out_call) {
  fuzz_call_init(out_call, op);
  fuzz_item model = {.count = fuzz_below(dice, 6)};
  const int64_t size = fuzz_below(dice, 4);
  for (int64_t d = 0; d < model.count; ++d)
    model.integers[d] = size > 0 ? size : 1 + fuzz_below(dice, 4);
  const aclDataType dtype = fuzz_one_in(dice, 4) ? fuzz_dtype(dice, 0) : ACL_FLOAT;
  const int64_t members = 1 + fuzz_below(dice, 2);
  const int64_t odds_of_optional = 1 + fuzz_below(dice, 4);
  for (int32_t i = 0; i < out_call->count; ++i) {
    fuzz_item *item = &out_call->items[i];
    const uint32_t flags = param_of(out_call, item)->flags;
    if (flags & BELAY_PARAM_REFUSED ||
        (flags & BELAY_PARAM_OPTIONAL && !item->is_member && !fuzz_one_in(dice, odds_of_optional)))
      continue;
    if (fuzz_is_list(item))
      fuzz_set_member_count(dice, out_call, i, members);
    else if (item->is_null)
      fuzz_supply(dice, out_call, i);
    else if (item->kind != BELAY_PARAM_TENSOR)
      set_value(dice, out_call, item, 0, true);
    if (item->kind != BELAY_PARAM_TENSOR) continue;
    copy_values(item, &model);
    set_dtype(dice, out_call, item, dtype);
  }
}

// ---- One item

static void mutate_values(fuzz_dice *dice, fuzz_call *call, fuzz_item *item, bool gently) {
  const int64_t at = fuzz_below(dice, belay_max(item->count, 1));
  const fuzz_item *model = any_item(dice, call, has_shape);
  switch (item->count == 0 ? fuzz_below(dice, 3) : fuzz_below(dice, 10)) {
    case 0: fuzz_set_count(dice, item, item->count + 1); break;
    case 1:
      fuzz_set_count(dice, item, fuzz_below(dice, !gently && fuzz_one_in(dice, 8) ? 28 : 7));
      break;
    case 2:
      if (!model || !has_shape(item)) break;
      copy_values(item, model);
      // Its last dimensions, or its first.
      for (int64_t end = fuzz_below(dice, 2); item->count > 1 && fuzz_one_in(dice, 2);)
        remove_value(item, end * (item->count - 1));
      break;
    case 3: remove_value(item, at); break;
    case 4: {
      const int64_t value = item->integers[at];
      remove_value(item, at);
      insert_value(item, fuzz_below(dice, item->count + 1), value);
      break;
    }
    case 5:
      set_value(dice, call, item, 0, gently);
      for (int64_t i = 1; i < item->count; ++i) item->integers[i] = item->integers[0];
      break;
    default: set_value(dice, call, item, at, gently);
  }
}

static void mutate_layout(fuzz_dice *dice, fuzz_item *item) {
  item->layout = (fuzz_layout)fuzz_below(dice, fuzz_one_in(dice, 4) ? FUZZ_LAYOUT_COUNT : FUZZ_FAR);
  item->axis = item->layout == FUZZ_DENSE ? 0 : fuzz_below(dice, 3 * item->count + 1);
}

static void mutate_fill(fuzz_dice *dice, fuzz_item *item) {
  item->fill = fuzz_one_in(dice, 40) ? FUZZ_NOTHING : (fuzz_fill)fuzz_below(dice, FUZZ_NOTHING);
}

// Shares the memory of another tensor: as the very same view, as a shifted one, or as it comes.
static void make_alias(fuzz_dice *dice, fuzz_call *call, fuzz_item *item) {
  fuzz_item *other = any_item(dice, call, fuzz_is_tensor);
  if (!other || other == item) {
    item->alias = 0;
    return;
  }
  if (other->alias == 0) other->alias = 1 + fuzz_below(dice, 3);
  item->alias = other->alias;
  if (fuzz_one_in(dice, 3)) return;
  item->layout = other->layout;
  item->axis = other->axis;
  item->offset = fuzz_one_in(dice, 2) ? other->offset : fuzz_below(dice, 4);
}

static aclDataType any_dtype_at_all(fuzz_dice *dice) {
  return fuzz_one_in(dice, 4) ? (aclDataType)(int32_t)fuzz_integer(dice) : fuzz_dtype(dice, 0);
}

static void mutate_tensor(fuzz_dice *dice, fuzz_call *call, fuzz_item *item, bool gently) {
  switch (fuzz_below(dice, gently ? 8 : 20)) {
    case 0: item->dtype = fuzz_dtype(dice, param_of(call, item)->dtypes); break;
    case 8:
      if (fuzz_one_in(dice, 2))
        item->dtype = any_dtype_at_all(dice);
      else
        item->format = fuzz_one_in(dice, 2) ? fuzz_below(dice, 50) : (int32_t)fuzz_integer(dice);
      break;
    case 9: item->offset = fuzz_one_in(dice, 4) ? fuzz_integer(dice) : fuzz_below(dice, 9); break;
    case 10:
    case 11:
    case 12: mutate_layout(dice, item); break;
    case 13:
    case 14:
    case 15:
    case 16: mutate_fill(dice, item); break;
    case 17:
    case 18: make_alias(dice, call, item); break;
    case 19: item->dtype = fuzz_dtype(dice, param_of(call, item)->dtypes); break;
    default: mutate_values(dice, call, item, gently);
  }
}

static void mutate_string(fuzz_dice *dice, fuzz_item *item) {
  static const char *const hostile[] = {"", "_", "%s%n", "\xff\xfe"};
  if (fuzz_one_in(dice, 4))
    memset(item->string, 'B', sizeof item->string - 1);
  else
    (void)snprintf(item->string, sizeof item->string, "%s", FUZZ_ANY_OF(dice, hostile));
}

static int64_t any_member_count(fuzz_dice *dice) {
  return fuzz_below(dice, fuzz_one_in(dice, 8) ? 40 : 5);
}

void fuzz_mutate_item(fuzz_dice *dice, fuzz_call *call, int32_t index, bool gently) {
  fuzz_item *item = &call->items[index];
  const bool is_optional = param_of(call, item)->flags & BELAY_PARAM_OPTIONAL;
  if (item->kind == BELAY_PARAM_INTEGER || item->kind == BELAY_PARAM_REAL) {
    set_value(dice, call, item, 0, gently);
  } else if (item->is_null) {
    fuzz_supply(dice, call, index);
  } else if (is_optional ? fuzz_one_in(dice, 6) : !gently && fuzz_one_in(dice, 60)) {
    if (fuzz_is_list(item)) fuzz_set_member_count(dice, call, index, 0);
    item->is_null = true;
  } else if (fuzz_is_list(item)) {
    fuzz_set_member_count(dice, call, index, any_member_count(dice));
  } else if (item->kind == BELAY_PARAM_TENSOR) {
    mutate_tensor(dice, call, item, gently);
  } else if (item->kind == BELAY_PARAM_STRING) {
    mutate_string(dice, item);
  } else if (item->kind == BELAY_PARAM_SCALAR) {
    if (fuzz_one_in(dice, 2)) item->dtype = gently ? ACL_INT64 : any_dtype_at_all(dice);
    set_value(dice, call, item, 0, gently);
  } else {
    mutate_values(dice, call, item, gently);
  }
}

// ---- All items alike

// Where sizes are equal by chance, changing only those in one position tells them apart.
static void resize_all(fuzz_dice *dice, fuzz_call *call) {
  const fuzz_item *model = any_item(dice, call, has_sizes);
  if (!model) return;
  const int64_t at = fuzz_below(dice, model->count);
  const int64_t from_end = model->count - at;
  const int64_t old_size = model->integers[at];
  const int64_t size = fuzz_size(dice);
  const int64_t places = fuzz_below(dice, 3);
  const bool tensors_only = fuzz_one_in(dice, 2);
  for (fuzz_item *item = call->items; item < call->items + call->count; ++item) {
    if (!holds_sizes(item) || (tensors_only && item->kind != BELAY_PARAM_TENSOR) ||
        param_of(call, item)->flags & BELAY_PARAM_REFUSED)
      continue;
    for (int64_t d = 0; d < item->count; ++d)
      if (item->integers[d] == old_size &&
          (places == 0 || d == (places == 1 ? at : item->count - from_end)))
        item->integers[d] = size;
  }
}

static void rerank_all(fuzz_dice *dice, fuzz_call *call) {
  const fuzz_item *model = any_item(dice, call, fuzz_is_tensor);
  if (!model) return;
  const int64_t rank = model->count;
  const int64_t at = fuzz_below(dice, rank + 1);
  const int64_t added = fuzz_one_in(dice, 6)   ? BELAY_MAX_RANK - rank - fuzz_below(dice, 3)
                        : fuzz_one_in(dice, 2) ? 1
                                               : 0;
  const int64_t size = added > 1 ? 1 : fuzz_size(dice);
  const bool same_rank_only = fuzz_one_in(dice, 2);
  for (fuzz_item *item = call->items; item < call->items + call->count; ++item) {
    if (!has_shape(item) || ((same_rank_only || !fuzz_is_tensor(item)) && item->count != rank))
      continue;
    if (added == 0) remove_value(item, at);
    for (int64_t i = 0; i < added; ++i) insert_value(item, at, size);
  }
}

static void retype_all(fuzz_dice *dice, fuzz_call *call) {
  const fuzz_item *model = any_item(dice, call, fuzz_is_tensor);
  if (!model) return;
  const aclDataType old_dtype = model->dtype;
  const aclDataType dtype = fuzz_dtype(dice, param_of(call, model)->dtypes);
  for (fuzz_item *item = call->items; item < call->items + call->count; ++item)
    if (fuzz_is_tensor(item) && item->dtype == old_dtype) set_dtype(dice, call, item, dtype);
}

static void relist_all(fuzz_dice *dice, fuzz_call *call) {
  const int64_t count = any_member_count(dice);
  for (int32_t i = 0; i < call->count; ++i)
    if (fuzz_is_list(&call->items[i]) && !call->items[i].is_null)
      fuzz_set_member_count(dice, call, i, count);
}

static void refill_all(fuzz_dice *dice, fuzz_call *call) {
  const fuzz_fill fill =
      fuzz_one_in(dice, 2) ? FUZZ_TAME : (fuzz_fill)fuzz_below(dice, FUZZ_NOTHING);
  for (fuzz_item *item = call->items; item < call->items + call->count; ++item) item->fill = fill;
}

static int32_t any_index(fuzz_dice *dice, const fuzz_call *call) {
  for (;;) {
    const int32_t index = (int32_t)fuzz_below(dice, call->count);
    if (!(param_of(call, &call->items[index])->flags & BELAY_PARAM_REFUSED) ||
        fuzz_one_in(dice, 50))
      return index;
  }
}

void fuzz_mutate(fuzz_dice *dice, fuzz_call *call) {
  const int64_t choice = fuzz_below(dice, 32);
  if (choice < 7)
    resize_all(dice, call);
  else if (choice < 9)
    rerank_all(dice, call);
  else if (choice < 11)
    retype_all(dice, call);
  else if (choice < 12 && call->count > call->op->param_count)
    relist_all(dice, call);
  else if (choice == 12)  // oddities gather, and most of them keep a call off the fast paths
    fuzz_call_flatten(call);
  else if (choice == 13)
    refill_all(dice, call);
  else
    fuzz_mutate_item(dice, call, any_index(dice, call), fuzz_one_in(dice, 8));
  call->seed = (uint64_t)fuzz_below(dice, 1000);
}
