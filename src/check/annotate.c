#include "belay/annotate.h"

#include "check/checker.h"
#include "check/memory.h"
#include "check/report.h"
#include "executor/handle.h"

bool belay_checker_is_on(void) {
  belay_observers_start();
  return belay_observed_conduct.dispose != NULL;
}

void belay_checker_repeat_reports(void) {
  belay_checker_lock();
  belay_reports_repeat();
  belay_checker_unlock();
}

belay_status belay_annotate_allocate(const void *address, size_t size_bytes) {
  if (!belay_checker_is_on() || size_bytes == 0) return BELAY_OK;
  belay_checker_lock();
  const belay_status status = belay_regions_add_piece(belay_range_at(address, size_bytes));
  belay_checker_unlock();
  return (belay_status)belay_conclude(__func__, status);
}

belay_status belay_annotate_free(const void *address) {
  if (!belay_checker_is_on() || !address) return BELAY_OK;
  belay_checker_lock();
  const belay_status status = belay_regions_free_piece((uintptr_t)address);
  belay_checker_unlock();
  return (belay_status)belay_conclude(__func__, status);
}
