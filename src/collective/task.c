#include "collective/task.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/pool.h"
#include "collective/carrier.h"
#include "collective/errors.h"
#include "collective/patience.h"
#include "runtime/runtime.h"

// ---- Submitting

static belay_status find_named(const char *name, belay_comm **out_comm) {
  const int32_t device_id = belay_current_device_id();
  *out_comm = belay_comm_named(name, device_id);
  if (*out_comm) return BELAY_OK;
  return belay_fail(
      BELAY_INVALID_ARGUMENT,
      "group is \"%.128s\", but must be what HcclGetCommName gives for a communicator "
      "of device %d",
      name, device_id);
}

belay_status belay_group_find(const char *name, int32_t *out_rank_count, int32_t *out_rank) {
  belay_comm *comm = NULL;
  belay_books_lock();
  const belay_status status = find_named(name, &comm);
  if (status == BELAY_OK) {
    *out_rank_count = comm->rank_count;
    *out_rank = comm->rank;
  }
  belay_books_unlock();
  return status;
}

static belay_status find_group(const belay_collective *call, belay_comm **out_comm) {
  belay_comm *comm = NULL;
  BELAY_TRY(find_named(call->group, &comm));
  if (call->rank_count != 0 && call->rank_count != comm->rank_count)
    return belay_fail(BELAY_INVALID_ARGUMENT,
                      "group \"%s\" has %d ranks, but the other arguments are for %d", call->group,
                      comm->rank_count, call->rank_count);
  *out_comm = comm;
  return BELAY_OK;
}

static belay_status find_comm(belay_ticket *ticket) {
  const belay_collective *call = ticket->call;
  BELAY_TRY(call->comm ? belay_comm_find(call->comm, &ticket->comm)
                       : find_group(call, &ticket->comm));
  if (ticket->comm->status == BELAY_OK) return BELAY_OK;
  return belay_fail(BELAY_RUNTIME_FAILED, "the communicator has failed: %s",
                    ticket->comm->verdict.text);
}

// Calls match across ranks by the order in which they are submitted, on whatever streams.
static void issue(belay_ticket *ticket, int64_t now_ns) {
  belay_comm *comm = ticket->comm;
  ticket->terms = ticket->call->terms;
  if (!ticket->call->comm)
    (void)snprintf(ticket->terms.fused, sizeof ticket->terms.fused, "%s", ticket->batch->name);
  ticket->sequence = (*belay_comm_counter(comm, ticket->terms.kind, ticket->terms.root))++;
  ticket->link = comm->tickets_end;
  *comm->tickets_end = ticket;
  comm->tickets_end = &ticket->next;
  if (!ticket->batch->queue) return;
  comm->last_terms = ticket->terms;
  comm->last_origin = ticket->batch->origin;
  comm->last_call_ns = now_ns;
}

static belay_status admit(const void *params, const char *name, belay_queue *queue,
                          void **out_state) {
  const belay_collectives *calls = params;
  belay_batch *batch = calloc(1, sizeof *batch + (size_t)calls->count * sizeof(belay_ticket));
  if (!batch) return belay_hccl_no_memory();
  batch->name = name;
  batch->queue = queue;
  batch->origin = belay_origin(name);
  batch->ticket_count = calls->count;
  const int64_t now_ns = belay_now_ns();
  belay_status status = BELAY_OK;
  belay_books_lock();
  for (int64_t i = 0; i < calls->count && status == BELAY_OK; ++i) {
    batch->tickets[i].batch = batch;
    batch->tickets[i].call = belay_collectives_at(calls, i);
    status = find_comm(&batch->tickets[i]);
  }
  for (int64_t i = 0; i < calls->count && status == BELAY_OK; ++i)
    issue(&batch->tickets[i], now_ns);
  ++belay_books_version;
  belay_books_unlock();
  if (status == BELAY_OK)
    *out_state = batch;
  else
    free(batch);
  return status;
}

// ---- Running

static belay_status stage(belay_batch *batch, const belay_call *call) {
  belay_staging *staging = &batch->staging;
  BELAY_TRY(belay_staging_init(staging, call));
  for (int64_t i = 0; i < batch->ticket_count; ++i) {
    const belay_ticket *ticket = &batch->tickets[i];
    if (belay_route_is_in_place(ticket->call, ticket->comm->rank,
                                staging->spans + ticket->call->first_input,
                                staging->spans + call->input_count + ticket->call->first_output))
      belay_staging_exempt(staging, ticket->call->first_input);
  }
  belay_comm *comm = batch->tickets[0].comm;
  return belay_staging_load(staging, comm->company.identities[comm->rank].ordinal, &comm->spare);
}

static bool start(void *state, const belay_call *call, belay_resume resume) {
  belay_batch *batch = state;
  batch->resume = resume;
  const belay_status status = stage(batch, call);
  belay_books_lock();
  batch->has_started = true;
  ++belay_books_version;
  for (int64_t i = 0; i < batch->ticket_count; ++i) {
    belay_ticket *ticket = &batch->tickets[i];
    if (status != BELAY_OK)
      belay_ticket_fail(ticket, status);
    else
      belay_ticket_check_presence(ticket);
  }
  belay_books_unlock();
  return belay_carrier_run(batch);
}

// ---- Ending

static belay_status result_of(const belay_batch *batch) {
  for (int64_t i = 0; i < batch->ticket_count; ++i) {
    const belay_comm *comm = batch->tickets[i].comm;
    if (!batch->tickets[i].has_succeeded)
      return belay_fail(comm->status, "%s: %s", batch->name, comm->verdict.text);
  }
  return belay_staging_store(&batch->staging);
}

// The other ranks would wait for ever for a call that is dropped.
static void give_up(belay_batch *batch) {
  const belay_verdict earlier = belay_verdict_of(BELAY_OK, BELAY_NO_RULE);
  for (int64_t i = 0; i < batch->ticket_count; ++i) {
    if (batch->tickets[i].comm->rank_count == 1) continue;
    belay_message_set("earlier work on its stream has failed, or the stream was stopped");
    belay_ticket_fail(&batch->tickets[i], BELAY_RT_INTERNAL);
  }
  belay_message_set("%s", earlier.text);
}

static belay_status finish(void *state) {
  belay_batch *batch = state;
  const belay_status status = batch->has_started ? result_of(batch) : BELAY_RT_INTERNAL;
  belay_staging_deinit(&batch->staging, &batch->tickets[0].comm->spare);
  belay_books_lock();
  if (!batch->has_started) give_up(batch);
  for (int64_t i = 0; i < batch->ticket_count; ++i) {
    const belay_ticket *ticket = &batch->tickets[i];
    *ticket->link = ticket->next;
    *(ticket->next ? &ticket->next->link : &ticket->comm->tickets_end) = ticket->link;
    if (ticket->comm->is_closing) belay_books_announce();
  }
  ++belay_books_version;
  belay_books_unlock();
  free(batch);
  return status;
}

const belay_pausing_kernel belay_kernel_collective = {
    {.name = "collective", .kind = BELAY_TASK_COLLECTIVE, .flags = BELAY_KERNEL_HAS_EFFECTS},
    admit,
    start,
    finish};

static void wake_caller(void *signal) { belay_signal_raise(signal); }

belay_status belay_collective_run(const belay_call *call) {
  void *state = NULL;
  BELAY_TRY(admit(call->params, "the first exchange", NULL, &state));
  belay_signal signal = {0};
  if (start(state, call, (belay_resume){wake_caller, &signal}))
    (void)belay_pool_wait(&signal, NULL, BELAY_NO_DEADLINE);
  return finish(state);
}
