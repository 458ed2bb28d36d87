"""Graph modes, parallelism, experts, quantization and the checker. Each starts an engine."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.clients.vllm import engine, models
from tests.clients.vllm.models import TOKENS


def run(folder, reference, *flags, **options):
    batch = engine.generate(folder, reference.prompts, TOKENS, *flags, **options)
    reference.assert_logprobs(batch.prompt_logprobs)
    return batch


def is_replayed(batch, operator):
    runs, calls = batch.profile(operator)
    return runs > 2 * calls > 0


@pytest.fixture(scope="module")
def eager():
    reference = models.smol_reference()
    batch = run(models.smol(), reference, "--check", enforce_eager=True)
    reference.assert_greedy(batch.tokens)
    return batch


@pytest.fixture(scope="module")
def experts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("experts")
    return folder, models.tiny(folder, experts=8)


@pytest.mark.parametrize("mode", ["PIECEWISE", "default"])
def test_graphs_give_the_eager_tokens(eager, mode):
    config = {"cudagraph_capture_sizes": [2, 8, 256]}
    if mode != "default":
        config["cudagraph_mode"] = mode
    flags = ("--profile", "--check")
    batch = run(models.smol(), models.smol_reference(), *flags, compilation_config=config)
    assert batch.tokens == eager.tokens
    assert is_replayed(batch, "aclnnSwiGlu")
    assert ("FULL_AND_PIECEWISE" in batch.log) == (mode == "default")


def test_a_checked_server_with_graphs_and_sampling_ends_with_0(tmp_path):
    options = {"compilation_config": {"cudagraph_capture_sizes": [4, 64]}}
    with engine.serve(models.smol(), tmp_path / "log", "--check", **options) as server:
        with ThreadPoolExecutor(3) as pool:
            asked = [pool.submit(server.complete, x, 24, temperature=1) for x in models.TEXTS[:5]]
        assert all(len(each.result()["token_ids"]) == 24 for each in asked)
        server.process.terminate()
        assert server.process.wait(engine.TIMEOUT_S) == 0, server.log.read_text()


def test_three_ranks_give_the_tokens_of_one(eager):
    options = {"tensor_parallel_size": 3, "enforce_eager": True}
    batch = run(models.smol(), models.smol_reference(), "--devices", "3", **options)
    assert batch.tokens == eager.tokens


def test_experts_in_graphs_under_the_checker(experts):
    batch = run(*experts, "--check", "--profile")
    experts[1].assert_greedy(batch.tokens)
    assert is_replayed(batch, "aclnnGroupedMatmul")


def test_expert_parallelism(experts):
    options = {"tensor_parallel_size": 2, "enable_expert_parallel": True}
    experts[1].assert_greedy(run(*experts, "--devices", "2", **options).tokens)


@pytest.mark.parametrize("count", [0, 8], ids=["dense", "experts"])
def test_w8a8_in_nz_agrees_with_its_dequantized_weights(tmp_path, count):
    prompts = models.tiny(tmp_path / "float", count).prompts
    reference = models.quantized(tmp_path / "float", tmp_path / "w8a8", prompts)
    options = {"quantization": "ascend", "dtype": "bfloat16", "enforce_eager": count > 0}
    batch = run(tmp_path / "w8a8", reference, **options)
    assert batch.tiled_weights == 4 * models.TINY["num_hidden_layers"]
    # Rounding the activations may turn a near tie.
    regrets = [reference.regrets(*pair).mean() for pair in zip(prompts, batch.tokens)]
    assert max(regrets) < 0.05
