// A hash table from numbers to pointers. A zeroed one is empty. Not thread-safe.
#ifndef BELAY_BASE_TABLE_H_
#define BELAY_BASE_TABLE_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct belay_table_entry {
  uint64_t key;
  void *value;  // null in an empty entry
} belay_table_entry;

typedef struct belay_table {
  belay_table_entry *entries;
  size_t capacity;  // a power of two
  size_t count;
} belay_table;

// Folds `word` into `hash`, well enough that the result can stand for the whole sequence.
static inline uint64_t belay_hash_word(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
  hash = (hash ^ hash >> 32) * UINT64_C(0xd6e8feb86659fd93);
  return hash ^ hash >> 32;
}
uint64_t belay_hash_bytes(uint64_t hash, const void *data, size_t size_bytes);

void *belay_table_get(const belay_table *table, uint64_t key);

// Adds or replaces. `value` is not null. False if memory is exhausted.
bool belay_table_put(belay_table *table, uint64_t key, void *value);

// Removes the entry, and gives its value or null.
void *belay_table_take(belay_table *table, uint64_t key);

// Empties the table, and gives each value to `release` unless that is null.
void belay_table_deinit(belay_table *table, void (*release)(void *value));

#endif  // BELAY_BASE_TABLE_H_
