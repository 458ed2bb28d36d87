#include "authoring/block_task.h"

#include "base/message.h"
#include "belay/list_desc.h"

typedef struct running {
  const belay_block_task *task;
  belay_block block;
} running;

static belay_status run_blocks(void *context, int64_t begin, int64_t end) {
  const running *run = context;
  belay_block block = run->block;
  for (block.index = begin; block.index < end; ++block.index) {
    const uint64_t failures = belay_message_count();
    const belay_status status = run->task->launcher.run(&block);
    if (status == BELAY_OK) continue;
    return belay_fail(status, "%s, block %lld: %s", run->task->kernel.name, (long long)block.index,
                      belay_message_count() != failures ? belay_message() : "the kernel failed");
  }
  return BELAY_OK;
}

// Groups `views` into `count` operands, and packs those that are lists.
static belay_status group(const belay_view *views, const int32_t *member_counts, int32_t count,
                          belay_block_operand *out_operands) {
  for (int32_t i = 0; i < count; ++i) {
    belay_block_operand *operand = &out_operands[i];
    if (member_counts[i] == BELAY_NOT_A_LIST) {
      *operand = (belay_block_operand){.view = *views++};
      continue;
    }
    *operand = (belay_block_operand){
        .view.dtype = ACL_DT_UNDEFINED, .member_count = member_counts[i], .members = views};
    BELAY_TRY(belay_list_desc_pack(views, member_counts[i], &operand->list, &operand->list_length));
    views += member_counts[i];
  }
  return BELAY_OK;
}

static belay_status run_grouped(const belay_call *call, const belay_block_task *task,
                                belay_block_operand *operands) {
  running run = {task, task->block};
  belay_block *block = &run.block;
  const int32_t first_output = block->input_count;
  const int32_t first_workspace = first_output + block->output_count;
  BELAY_TRY(group(call->inputs, task->member_counts, block->input_count, operands));
  BELAY_TRY(group(call->outputs, task->member_counts + first_output, block->output_count,
                  operands + first_output));
  BELAY_TRY(group(call->scratch, task->member_counts + first_workspace, block->workspace_count,
                  operands + first_workspace));
  block->inputs = operands;
  block->outputs = operands + first_output;
  block->workspace = operands + first_workspace;
  if (task->has_shape) block->shape = call->outputs[call->output_count - 1].data;
  return belay_parallel_for(block->count, task->in_order ? block->count : 1, run_blocks, &run);
}

belay_status belay_block_task_run(const belay_call *call) {
  const belay_block_task *task = *(const belay_block_task *const *)call->params;
  const belay_block *block = &task->block;
  const int32_t count = block->input_count + block->output_count + block->workspace_count;
  belay_block_operand *operands = belay_scratch_push(((size_t)count + 1) * sizeof *operands);
  if (!operands) return BELAY_OUT_OF_MEMORY;
  const belay_status status = run_grouped(call, task, operands);
  belay_scratch_pop(operands);  // and with it the packed lists
  return status;
}
