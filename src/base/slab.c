#include "base/slab.h"

#include <stdalign.h>
#include <stdlib.h>

struct belay_slab_entry {
  belay_slab_entry *next;
  alignas(max_align_t) unsigned char object[];
};

size_t belay_slab_extra_quarantine;

void *belay_slab_allocate(belay_slab *slab) {
  belay_slab_entry *entry = NULL;
  belay_spinlock_acquire(&slab->lock);
  if (slab->free_count > slab->quarantine + belay_slab_extra_quarantine) {
    entry = slab->oldest;
    slab->oldest = entry->next;
    --slab->free_count;
  }
  belay_spinlock_release(&slab->lock);
  if (!entry) entry = calloc(1, sizeof *entry + slab->object_size_bytes);
  return entry ? entry->object : NULL;
}

void belay_slab_free(belay_slab *slab, void *object) {
  belay_slab_entry *entry = (void *)((char *)object - offsetof(belay_slab_entry, object));
  entry->next = NULL;
  belay_spinlock_acquire(&slab->lock);
  if (slab->free_count++ == 0)
    slab->oldest = entry;
  else
    slab->newest->next = entry;
  slab->newest = entry;
  belay_spinlock_release(&slab->lock);
}
