"""Random sampling, and the race in vllm-ascend's sampler when the scheduler runs a step ahead."""

import pytest
import torch
import torch_npu  # noqa: F401

from tests.clients.vllm import engine, models

COUNT = 12
TEMPERATURE = 1.5


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    log = tmp_path_factory.mktemp("server") / "log"
    with engine.serve(models.smol(), log, enforce_eager=True, no_async_scheduling=True) as running:
        yield running


@pytest.fixture(scope="module")
def reference():
    return models.smol_reference()


def sample(server, prompt, seed, **limits):
    return server.complete(prompt, COUNT, temperature=TEMPERATURE, seed=seed, **limits)["token_ids"]


def noise(seed, size):
    """What vLLM divides each step's probabilities by, before it takes the largest."""
    generator = torch.Generator("npu").manual_seed(seed)
    rows = [torch.empty(size, device="npu").exponential_(generator=generator) for _ in range(COUNT)]
    return torch.stack(rows).cpu()


def test_sampling_follows_its_seed_and_keeps_to_top_k_and_top_p(server, reference):
    prompt = reference.prompts[2]
    tokens = sample(server, prompt, 1, top_k=3)
    assert sample(server, prompt, 1, top_k=3) == tokens != sample(server, prompt, 2, top_k=3)
    scores = reference.scores(prompt + tokens)[len(prompt) - 1 :]
    assert all(row[x] > row.topk(3).values[-1] - 0.05 for row, x in zip(scores, tokens))
    assert reference.regrets(prompt, sample(server, prompt, 3, top_p=0.01)).max() < 0.05


@pytest.mark.parametrize("seed", [1, 2])
def test_each_token_is_the_one_that_its_own_noise_picks(server, reference, seed):
    prompt = reference.prompts[2]
    tokens = sample(server, prompt, seed)
    scores = reference.scores(prompt + tokens)[len(prompt) - 1 :]
    scores = scores / TEMPERATURE - noise(seed, scores.shape[1]).log()
    assert all(row[x] > row.max() - 0.05 for row, x in zip(scores, tokens, strict=True))


@pytest.mark.parametrize("runs_ahead", [True, False], ids=["by default", "in step"])
def test_the_checker_names_the_race_where_there_is_one(tmp_path, reference, runs_ahead):
    options = {"enforce_eager": True} | ({} if runs_ahead else {"no_async_scheduling": True})
    with engine.serve(models.smol(), tmp_path / "log", "--check=clients", **options) as server:
        for seed in range(3):
            sample(server, reference.prompts[2], seed)
        server.process.terminate()
        server.process.wait(engine.TIMEOUT_S)
    findings = server.log.read_text().split("belay: ")
    assert any(x.startswith("stream-race") and "random_sample" in x for x in findings) == runs_ahead
