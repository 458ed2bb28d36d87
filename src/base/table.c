#include "base/table.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t belay_hash_bytes(uint64_t hash, const void *data, size_t size_bytes) {
  return belay_hash_word(hash, XXH3_64bits(data, size_bytes));
}

static size_t home(const belay_table *table, uint64_t key) {
  return belay_hash_word(0, key) & (table->capacity - 1);
}

// The entry with `key`, or the empty one where it would go.
static belay_table_entry *probe(const belay_table *table, uint64_t key) {
  size_t index = home(table, key);
  while (table->entries[index].value && table->entries[index].key != key)
    index = (index + 1) & (table->capacity - 1);
  return &table->entries[index];
}

void *belay_table_get(const belay_table *table, uint64_t key) {
  return table->count > 0 ? probe(table, key)->value : NULL;
}

static bool grow(belay_table *table) {
  belay_table grown = {.capacity = table->capacity ? 2 * table->capacity : 64,
                       .count = table->count};
  grown.entries = calloc(grown.capacity, sizeof *grown.entries);
  if (!grown.entries) return false;
  for (size_t i = 0; i < table->capacity; ++i)
    if (table->entries[i].value) *probe(&grown, table->entries[i].key) = table->entries[i];
  free(table->entries);
  *table = grown;
  return true;
}

bool belay_table_put(belay_table *table, uint64_t key, void *value) {
  if (2 * table->count >= table->capacity && !grow(table)) return false;
  belay_table_entry *entry = probe(table, key);
  table->count += !entry->value;
  *entry = (belay_table_entry){key, value};
  return true;
}

void *belay_table_take(belay_table *table, uint64_t key) {
  belay_table_entry *entry = table->count > 0 ? probe(table, key) : NULL;
  if (!entry || !entry->value) return NULL;
  void *value = entry->value;
  // Later entries move into the hole, unless that would put them before their home.
  const size_t mask = table->capacity - 1;
  size_t hole = (size_t)(entry - table->entries);
  for (size_t i = (hole + 1) & mask; table->entries[i].value; i = (i + 1) & mask) {
    if (((i - home(table, table->entries[i].key)) & mask) < ((i - hole) & mask)) continue;
    table->entries[hole] = table->entries[i];
    hole = i;
  }
  table->entries[hole].value = NULL;
  --table->count;
  return value;
}

void belay_table_deinit(belay_table *table, void (*release)(void *value)) {
  for (size_t i = 0; release && i < table->capacity; ++i)
    if (table->entries[i].value) release(table->entries[i].value);
  free(table->entries);
  *table = (belay_table){0};
}
