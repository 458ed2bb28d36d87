"""Runs the job in a JSON file through vLLM, and replaces the file with the results."""

import json
import sys
from pathlib import Path

import torch_npu
from vllm import LLM, SamplingParams

FRACTAL_NZ = 29


class Probe:
    """Methods for vLLM to add to its workers."""

    def count_tiled_weights(self):
        weights = self.get_model().parameters()
        return sum(int(torch_npu.get_npu_format(x)) == FRACTAL_NZ for x in weights)


def main():
    path = Path(sys.argv[1])
    job = json.loads(path.read_text())
    llm = LLM(**job["options"], skip_tokenizer_init=True, worker_extension_cls="batch.Probe")
    outputs = llm.generate(
        [{"prompt_token_ids": prompt} for prompt in job["prompts"]],
        SamplingParams(temperature=0, max_tokens=job["count"], ignore_eos=True, prompt_logprobs=0),
        use_tqdm=False,
    )
    results = {
        "tokens": [list(x.outputs[0].token_ids) for x in outputs],
        "prompt_logprobs": [
            [row[token].logprob for row, token in zip(x.prompt_logprobs[1:], prompt[1:])]
            for x, prompt in zip(outputs, job["prompts"])
        ],
        "tiled_weights": sum(llm.collective_rpc("count_tiled_weights")),
    }
    path.write_text(json.dumps(results))
    llm.llm_engine.engine_core.shutdown()


if __name__ == "__main__":
    main()
