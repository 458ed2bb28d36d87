"""`vllm serve`, eagerly, with SmolLM2. One server answers all of these."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.clients.vllm import engine, models
from tests.clients.vllm.models import TOKENS

STORY = " ".join(f"On day {day}, the keeper counted {day + 7} ships." for day in range(1, 30))
QUESTION = [{"role": "user", "content": "What is the capital of France?"}]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    log = tmp_path_factory.mktemp("server") / "log"
    with engine.serve(models.smol(), log, enforce_eager=True) as running:
        yield running


@pytest.fixture(scope="module")
def reference():
    return models.smol_reference()


def at_once(function, items):
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(function, items))


def logprobs_of(choice):
    return [next(iter(row.values()))["logprob"] for row in choice["prompt_logprobs"][1:]]


def chunks(response):
    for line in response.iter_lines():
        if line.startswith(b"data: {"):
            yield json.loads(line.removeprefix(b"data: "))["choices"][0]


def assert_serves(server):
    assert "Paris" in server.complete("The capital of France is", 4)["text"]


def test_the_log_says_what_belay_supplies(server):
    assert "belay supplies _compute_slot_mapping_kernel, _C_ascend." in server.log.read_text()
    assert "belay knows" not in server.log.read_text()


@pytest.mark.parametrize("spread", [map, at_once], ids=["in turn", "at once"])
def test_completions_agree_with_transformers(server, reference, spread):
    choices = list(spread(lambda x: server.complete(x, TOKENS, prompt_logprobs=0), models.TEXTS))
    reference.assert_greedy([choice["token_ids"] for choice in choices])
    reference.assert_logprobs([logprobs_of(choice) for choice in choices])


def test_a_prompt_in_several_blocks_and_chunks_and_then_from_the_cache(server, reference):
    prompt = models.tokenizer()(STORY).input_ids
    assert len(prompt) > max(3 * 128, engine.OPTIONS["max_num_batched_tokens"])
    first = server.complete(prompt, TOKENS, prompt_logprobs=0)
    reference.assert_logprobs([logprobs_of(first)], [prompt])
    hits = server.metric("prefix_cache_hits_total")
    again = server.complete(prompt, TOKENS)
    assert server.metric("prefix_cache_hits_total") >= hits + 3 * 128
    reference.assert_greedy([first["token_ids"], again["token_ids"]], [prompt, prompt])


def test_chat_and_streams(server):
    chat = {"messages": QUESTION, "max_tokens": 12}
    answer = server.post("chat/completions", **chat).json()["choices"][0]["message"]["content"]
    assert "Paris" in answer
    streamed = chunks(server.post("chat/completions", **chat, stream=True))
    assert "".join(x["delta"].get("content", "") for x in streamed) == answer
    streamed = chunks(server.post("completions", prompt="1, 2, 3,", max_tokens=6, stream=True))
    assert "".join(x["text"] for x in streamed) == server.complete("1, 2, 3,", 6)["text"]


def test_a_cancelled_request_frees_its_place(server):
    steps = server.metric("generation_tokens_total")
    body = {"prompt": "Count:", "max_tokens": 1000, "ignore_eos": True, "stream": True}
    with server.post("completions", **body) as response:
        next(chunks(response))
    assert_serves(server)
    while server.metric("num_requests_running"):
        time.sleep(0.1)
    assert server.metric("generation_tokens_total") < steps + 1000


def test_a_prompt_that_is_too_long_is_refused(server):
    response = server.post("completions", prompt=STORY * 3, max_tokens=1)
    assert response.status_code == 400 and "1024" in response.text
    assert_serves(server)


def test_a_full_cache_preempts_and_resumes(server, reference):
    # Seven sequences start in two blocks each, of the fifteen that there are, and need three.
    story = models.tokenizer()(STORY).input_ids
    prompts = [story[start : start + 240] for start in range(1, 8)]
    generated = at_once(lambda x: server.complete(x, TOKENS)["token_ids"], prompts)
    assert server.metric("num_preemptions_total") > 0
    assert max(reference.regrets(*pair).max() for pair in zip(prompts, generated)) < 0.05


def test_memory_is_flat_over_500_requests(server):
    def ask(number):
        server.complete(f"Request {number}" + " and on" * (number % 7), 1 + number % 3)

    at_once(ask, range(100))
    before = server.resident_mib()
    at_once(ask, range(100, 600))
    print(f"resident memory went from {before:.0f} to {server.resident_mib():.0f} MiB")
    assert server.resident_mib() < before + 32
