#include "kernels/matmul/board.h"

#include "base/arith.h"
#include "base/spinlock.h"

// A post's `members` word: two flags, and above them the count of visitors. Joining acquires what
// the owner wrote before it opened the post, and leaving releases the visitor's sums to the owner.
enum { OWNED = 1, OPEN = 2, ONE_VISITOR = 4 };

// A thread packs B again for each round that it joins, which fewer units would not repay.
enum { UNITS_PER_THREAD = 3 };

// No wait is longer than one unit, unless the other thread has lost its core: so offer it ours.
static void pause_briefly(unsigned spins) {
  enum { SPINS_BEFORE_YIELD = 256 };
  if (spins < SPINS_BEFORE_YIELD)
    belay_cpu_relax();
  else
    sched_yield();
}

void belay_gemm_board_init(gemm_board *board, int64_t threads) {
  board->count = belay_min(threads, GEMM_MAX_POSTS);
  for (int64_t i = 0; i < board->count; ++i) atomic_init(&board->posts[i].members, 0);
}

gemm_post *belay_gemm_post(gemm_board *board, const void *work, int64_t rounds, int64_t units) {
  if (units < 2 * UNITS_PER_THREAD) return NULL;
  for (gemm_post *post = board->posts; post < board->posts + board->count; ++post) {
    unsigned vacant = 0;
    if (!atomic_compare_exchange_strong(&post->members, &vacant, OWNED)) continue;
    post->work = work;
    post->rounds = rounds;
    post->units = units;
    atomic_store_explicit(&post->next, 0, memory_order_relaxed);
    for (int64_t i = 0; i < units; ++i)
      atomic_store_explicit(&post->rounds_done[i], 0, memory_order_relaxed);
    post->members = OWNED | OPEN;
    return post;
  }
  return NULL;
}

void belay_gemm_withdraw(gemm_post *post) {
  post->members &= ~(unsigned)OPEN;
  for (unsigned spins = 0; post->members != OWNED; ++spins) pause_briefly(spins);
  post->members = 0;
}

void belay_gemm_visit(gemm_board *board, void (*help)(gemm_post *post)) {
  for (gemm_post *post = board->posts; post < board->posts + board->count; ++post) {
    unsigned members = post->members;
    while ((members & OPEN) &&
           !atomic_compare_exchange_weak(&post->members, &members, members + ONE_VISITOR))
      continue;
    if (!(members & OPEN)) continue;
    const int64_t left = post->rounds * post->units - post->next;
    const int64_t threads = members / ONE_VISITOR + 2;
    if (threads * UNITS_PER_THREAD <= post->units && threads < left) help(post);
    post->members -= ONE_VISITOR;
  }
}

int64_t belay_gemm_take(gemm_post *post) {
  const int64_t taken = atomic_fetch_add_explicit(&post->next, 1, memory_order_relaxed);
  if (taken >= post->rounds * post->units) return -1;
  const atomic_int_least64_t *done = &post->rounds_done[taken % post->units];
  const int64_t round = taken / post->units;
  for (unsigned spins = 0; atomic_load_explicit(done, memory_order_acquire) != round; ++spins)
    pause_briefly(spins);
  return taken;
}

void belay_gemm_done(gemm_post *post, int64_t taken) {
  atomic_store_explicit(&post->rounds_done[taken % post->units], taken / post->units + 1,
                        memory_order_release);
}
