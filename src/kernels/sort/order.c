#include "kernels/sort/order.h"

enum { DIGIT_BITS = 8, RADIX = 1 << DIGIT_BITS, MOST_BY_INSERTION = 48 };

static void sort_by_insertion(belay_keyed *items, int64_t count) {
  for (int64_t i = 1; i < count; ++i) {
    const belay_keyed item = items[i];
    int64_t to = i;
    for (; to > 0 && items[to - 1].key > item.key; --to) items[to] = items[to - 1];
    items[to] = item;
  }
}

// Moves the items to `to` in the order of one digit of key - least. False, with nothing moved, if
// they all have the same digit.
static bool distribute(const belay_keyed *from, belay_keyed *to, int64_t count, belay_key least,
                       int shift) {
  int64_t places[RADIX] = {0};
  for (int64_t i = 0; i < count; ++i) ++places[((from[i].key - least) >> shift) % RADIX];
  if (places[0] == count) return false;  // the least key's digits are all zero
  for (int64_t digit = 0, place = 0; digit < RADIX; ++digit) {
    const int64_t size = places[digit];
    places[digit] = place;
    place += size;
  }
  for (int64_t i = 0; i < count; ++i)
    to[places[((from[i].key - least) >> shift) % RADIX]++] = from[i];
  return true;
}

// For items that are in the order of their bits from `shift` up: sorts each run that shares those
// bits, if it needs it.
static void finish_runs(belay_keyed *items, belay_keyed *spare, int64_t count, belay_key least,
                        int shift) {
  for (int64_t end = 1; end < count; ++end) {
    if (items[end - 1].key <= items[end].key) continue;
    const belay_key top = (items[end].key - least) >> shift;
    int64_t begin = end - 1;
    while (begin > 0 && (items[begin - 1].key - least) >> shift == top) --begin;
    while (end < count && (items[end].key - least) >> shift == top) ++end;
    belay_sort_keyed(items + begin, spare, end - begin);
  }
}

static int bit_length(uint64_t x) { return x ? 64 - __builtin_clzll(x) : 0; }

// A radix sort, over only as many leading digits as it takes to tell most of the keys apart.
void belay_sort_keyed(belay_keyed *items, belay_keyed *spare, int64_t count) {
  if (count <= MOST_BY_INSERTION) {
    sort_by_insertion(items, count);
    return;
  }
  belay_key least = UINT64_MAX, greatest = 0;
  for (int64_t i = 0; i < count; ++i) {
    least = items[i].key < least ? items[i].key : least;
    greatest = items[i].key > greatest ? items[i].key : greatest;
  }
  belay_keyed *from = items, *to = spare;
  const int bits = bit_length(greatest - least);
  const int telling_bits =
      (int)belay_round_up(bit_length((uint64_t)count - 1) + DIGIT_BITS, DIGIT_BITS);
  const int skipped = bits > telling_bits ? bits - telling_bits : 0;
  for (int shift = skipped; shift < bits; shift += DIGIT_BITS) {
    if (!distribute(from, to, count, least, shift)) continue;
    to = from;
    from = to == items ? spare : items;
  }
  if (from != items) memcpy(items, from, (size_t)count * sizeof *items);
  if (skipped) finish_runs(items, spare, count, least, skipped);
}
