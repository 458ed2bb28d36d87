// Puts a product in its best form, picks a method, and shares the blocks of C among the threads.
#include "kernels/matmul/gemm.h"

#include "base/arith.h"
#include "kernels/matmul/blocks.h"
#include "kernels/walk.h"

typedef struct gemm_job {
  belay_gemm first;
  belay_gemm_batch batch;
  const gemm_method *method;
  int64_t block_rows, block_columns;
  int64_t row_blocks, column_blocks;
  int64_t joined_blocks;
  gemm_board *board;  // null if blocks are not shared
  atomic_int_least64_t unclaimed;
} gemm_job;

// A batch that shares B is one taller product, if its rows are evenly spaced. B is then read, or
// packed, once.
static bool merge_into_rows(belay_gemm *gemm, const belay_gemm_batch *batch, int64_t dim) {
  if (batch->strides[BELAY_GEMM_B][dim] != 0 || gemm->a.fill) return false;
  for (int k = 0; gemm->m > 1 && k < BELAY_GEMM_OPERANDS; ++k) {
    if (k != BELAY_GEMM_B &&
        batch->strides[k][dim] != gemm->m * belay_gemm_operand(gemm, k)->row_stride)
      return false;
  }
  for (int k = 0; gemm->m == 1 && k < BELAY_GEMM_OPERANDS; ++k) {
    if (k != BELAY_GEMM_B) belay_gemm_operand(gemm, k)->row_stride = batch->strides[k][dim];
  }
  gemm->m *= batch->dims[dim];
  return true;
}

void belay_gemm_merge_batch(belay_gemm *gemm, const belay_gemm_batch *batch,
                            belay_gemm_batch *out_rest) {
  bool merged[BELAY_MAX_RANK];
  for (int64_t d = batch->rank - 1; d >= 0; --d)
    merged[d] = batch->dims[d] == 1 || merge_into_rows(gemm, batch, d);
  out_rest->rank = 0;
  for (int64_t d = 0; d < batch->rank; ++d) {
    if (merged[d]) continue;
    const int64_t to = out_rest->rank++;
    out_rest->dims[to] = batch->dims[d];
    for (int k = 0; k < BELAY_GEMM_OPERANDS; ++k) out_rest->strides[k][to] = batch->strides[k][d];
  }
}

void belay_gemm_transpose(belay_gemm *gemm, belay_gemm_batch *batch) {
  const belay_gemm old = *gemm;
  gemm->m = old.n;
  gemm->n = old.m;
  gemm->a = belay_matrix_transposed(old.b);
  gemm->b = belay_matrix_transposed(old.a);
  gemm->c = belay_matrix_transposed(old.c);
  gemm->addend = belay_matrix_transposed(old.addend);
  for (int64_t d = 0; d < batch->rank; ++d) {
    const int64_t stride = batch->strides[BELAY_GEMM_A][d];
    batch->strides[BELAY_GEMM_A][d] = batch->strides[BELAY_GEMM_B][d];
    batch->strides[BELAY_GEMM_B][d] = stride;
  }
}

static int64_t part_size(int64_t size, int64_t parts, int64_t multiple) {
  return belay_round_up(belay_ceil_div(size, parts), multiple);
}

// Large blocks pack the least. They are cut, across the longer side, until the threads can share
// them evenly or they are too small to be worth sharing. Gives the blocks that make a grain.
static int64_t choose_blocks(gemm_job *job, int64_t products) {
  const belay_gemm *gemm = &job->first;
  const gemm_blocking limits = job->method->blocking(gemm);
  const int64_t threads = belay_thread_count();
  const double depth = (double)belay_max(gemm->k, 1);
  int64_t row_parts = belay_ceil_div(gemm->m, limits.max_rows);
  int64_t column_parts = belay_ceil_div(gemm->n, limits.max_columns);
  for (;;) {
    job->block_rows = part_size(gemm->m, row_parts, limits.row_multiple);
    job->block_columns = part_size(gemm->n, column_parts, limits.column_multiple);
    job->row_blocks = belay_ceil_div(gemm->m, job->block_rows);
    job->column_blocks = belay_ceil_div(gemm->n, job->block_columns);
    const int64_t blocks = products * job->row_blocks * job->column_blocks;
    const double work = (double)(job->block_rows * job->block_columns) * depth;
    const bool cuts_rows = job->block_rows > limits.row_multiple;
    const bool cuts_columns = job->block_columns > limits.column_multiple;
    if (blocks % threads == 0 || blocks >= 8 * threads || work < 2 * (double)limits.min_work ||
        !(cuts_rows || cuts_columns)) {
      job->joined_blocks = belay_max(1, limits.joined_columns / job->block_columns);
      return belay_max(1, (int64_t)((double)limits.min_work / work));
    }
    if (cuts_rows && (!cuts_columns || job->block_rows > job->block_columns))
      ++row_parts;
    else
      ++column_parts;
  }
}

static belay_status run_blocks(void *context, int64_t begin, int64_t end) {
  gemm_job *job = context;
  const int64_t per_product = job->row_blocks * job->column_blocks;
  if (job->board) job->unclaimed -= end - begin;
  belay_walk walk;
  belay_walk_init(&walk, job->batch.dims, job->batch.rank);
  for (int k = 0; k < BELAY_GEMM_OPERANDS; ++k) belay_walk_add(&walk, job->batch.strides[k]);
  belay_walk_seek(&walk, begin / per_product);
  belay_gemm gemm = job->first;
  for (int64_t index = begin % per_product, count; begin < end; begin += count, index += count) {
    if (index == per_product) {
      index = 0;
      belay_walk_next(&walk);
    }
    for (int k = 0; k < BELAY_GEMM_OPERANDS; ++k) {
      const belay_matrix *first = belay_gemm_operand(&job->first, k);
      if (!first->data) continue;
      belay_gemm_operand(&gemm, k)->data =
          (const char *)first->data + walk.offsets[k] * gemm_type_size(first->dtype);
    }
    const int64_t row = index / job->column_blocks * job->block_rows;
    const int64_t column = index % job->column_blocks * job->block_columns;
    count = belay_min(belay_min(job->joined_blocks, end - begin),
                      job->column_blocks - index % job->column_blocks);
    const belay_submatrix block = {row, belay_min(job->block_rows, gemm.m - row), column,
                                   belay_min(count * job->block_columns, gemm.n - column)};
    BELAY_TRY(job->method->run(&gemm, &block, job->board));
  }
  if (job->board && job->unclaimed == 0) belay_gemm_visit(job->board, job->method->help);
  return BELAY_OK;
}

// Gives the number of products, or zero if there is nothing to do.
static int64_t job_init(gemm_job *job, const belay_gemm_batch *batch) {
  if (job->first.alpha == 0) job->first.k = 0;
  job->batch.rank = 0;
  job->board = NULL;
  if (batch) belay_gemm_merge_batch(&job->first, batch, &job->batch);
  if (job->first.m == 0 || job->first.n == 0) return 0;
  job->method = belay_gemm_choose(&job->first, &job->batch);
  return belay_dims_product(job->batch.dims, job->batch.rank);
}

static belay_status run_whole(const belay_gemm *first, const belay_gemm_batch *batch) {
  gemm_job job;
  job.first = *first;
  const int64_t products = job_init(&job, batch);
  if (products == 0) return BELAY_OK;
  const int64_t grain = choose_blocks(&job, products);
  const int64_t blocks = products * job.row_blocks * job.column_blocks;
  gemm_board board;
  job.board =
      job.method->help && blocks > 1 && grain == 1 && belay_thread_count() > 1 ? &board : NULL;
  if (job.board) belay_gemm_board_init(&board, belay_thread_count());
  atomic_init(&job.unclaimed, blocks);
  return belay_parallel_for(blocks, grain, run_blocks, &job);
}

// ---- A small C from a great depth, which has too few blocks to share

enum { PART_DEPTH = 16384, MAX_PARTS = 64, SMALL_C = 256 };

static bool wants_parts(const belay_gemm *gemm, const belay_gemm_batch *batch) {
  return gemm->k >= 4 * PART_DEPTH && gemm->m <= SMALL_C && gemm->n <= SMALL_C &&
         gemm->m * gemm->n <= SMALL_C && gemm->m * gemm->n > 0 && gemm->alpha != 0 &&
         !gemm->a.fill && !gemm->b.fill && !gemm->b.runs.width && gemm->a.dtype != ACL_INT8 &&
         (!batch || belay_dims_product(batch->dims, batch->rank) == 1);
}

// Equal parts of the depth are a batch, and the rest is one more product.
static belay_status run_in_parts(const belay_gemm *gemm) {
  const int64_t count = belay_min(gemm->k / PART_DEPTH, MAX_PARTS), size = gemm->m * gemm->n;
  const int64_t depth = gemm->k / count / 64 * 64;
  float *sums = belay_scratch_push(sizeof(float) * (size_t)((count + 1) * size));
  if (!sums) return BELAY_OUT_OF_MEMORY;
  belay_gemm part = {gemm->m,    gemm->n,
                     depth,      gemm->a,
                     gemm->b,    .c = {.data = sums + size, ACL_FLOAT, gemm->n, 1},
                     .alpha = 1, .in_pairs = gemm->in_pairs};
  belay_status status =
      run_whole(&part, &(belay_gemm_batch){1,
                                           {count},
                                           {[BELAY_GEMM_A] = {depth * gemm->a.column_stride},
                                            [BELAY_GEMM_B] = {depth * gemm->b.row_stride},
                                            [BELAY_GEMM_C] = {size}}});
  part.k = gemm->k - count * depth;
  part.c.data = sums;
  if (part.k > 0) {
    part.a.data = belay_matrix_at(&gemm->a, 0, count * depth);
    part.b.data = belay_matrix_at(&gemm->b, count * depth, 0);
  }
  if (status == BELAY_OK) status = run_whole(&part, NULL);
  if (status == BELAY_OK) {
    for (int64_t i = size; i < (count + 1) * size; ++i) sums[i % size] += sums[i];
    BELAY_ISA_SELECT(belay_gemm_packing)
        ->finish(gemm, &(belay_submatrix){0, gemm->m, 0, gemm->n}, sums, gemm->n);
  }
  belay_scratch_pop(sums);
  return status;
}

belay_status belay_gemm_run_batch(const belay_gemm *first, const belay_gemm_batch *batch) {
  return wants_parts(first, batch) ? run_in_parts(first) : run_whole(first, batch);
}

belay_status belay_gemm_run(const belay_gemm *gemm) { return belay_gemm_run_batch(gemm, NULL); }

// ---- Products of different sizes

typedef struct job_list {
  int64_t count;
  int64_t starts[BELAY_GEMM_MAX_JOBS + 1];  // the number of each job's first block
  gemm_job jobs[BELAY_GEMM_MAX_JOBS];
} job_list;

static belay_status run_listed_blocks(void *context, int64_t begin, int64_t end) {
  job_list *list = context;
  for (int64_t i = 0; begin < end; ++i) {
    const int64_t stop = belay_min(end, list->starts[i + 1]);
    if (stop <= begin) continue;
    BELAY_TRY(run_blocks(&list->jobs[i], begin - list->starts[i], stop - list->starts[i]));
    begin = stop;
  }
  return BELAY_OK;
}

// Reading B costs about as much as several rows do.
static double cost_of(const belay_gemm *gemm) {
  return (double)(gemm->m + 8) * (double)gemm->n * (double)(gemm->k + 1);
}

// Each job is cut as if the whole loop were made of jobs like it.
static belay_status run_list(job_list *list) {
  if (list->count == 1) return run_whole(&list->jobs[0].first, NULL);
  double cost = 0;
  for (int64_t i = 0; i < list->count; ++i) {
    job_init(&list->jobs[i], NULL);
    cost += cost_of(&list->jobs[i].first);
  }
  int64_t grain = INT32_MAX;
  list->starts[0] = 0;
  for (int64_t i = 0; i < list->count; ++i) {
    gemm_job *job = &list->jobs[i];
    const double peers = cost / cost_of(&job->first);
    // An odd count keeps it cutting until the blocks are small enough to even out.
    grain = belay_min(grain, choose_blocks(job, (int64_t)(peers < 1e6 ? peers : 1e6) | 1));
    list->starts[i + 1] = list->starts[i] + job->row_blocks * job->column_blocks;
  }
  return belay_parallel_for(list->starts[list->count], grain, run_listed_blocks, list);
}

belay_status belay_gemm_run_each(int64_t count, belay_gemm_describe_fn describe, void *context) {
  job_list *list = belay_scratch_push(sizeof *list);
  if (!list) return BELAY_OUT_OF_MEMORY;
  belay_status status = BELAY_OK;
  for (int64_t index = 0; index < count && !status;) {
    for (list->count = 0; index < count && list->count < BELAY_GEMM_MAX_JOBS; ++index) {
      belay_gemm *gemm = &list->jobs[list->count].first;
      *gemm = (belay_gemm){0};
      describe(context, index, gemm);
      list->count += gemm->m > 0 && gemm->n > 0;
    }
    if (list->count) status = run_list(list);
  }
  belay_scratch_pop(list);
  return status;
}
