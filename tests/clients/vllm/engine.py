"""Starts vLLM, as a server or for one batch, in processes that stay on this machine."""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import requests

from tests.clients.torch.evidence import cpu_fallbacks
from tests.clients.vllm.settings import ENVIRONMENT, LOOPBACK

OPTIONS = {
    "dtype": "float16",
    "max_model_len": 1024,
    "max_num_seqs": 8,
    "max_num_batched_tokens": 256,
    "num_gpu_blocks_override": 16,
    "additional_config": {"enable_cpu_binding": False},
}
TIMEOUT_S = 900


@contextlib.contextmanager
def started(command, log, **environment):
    """Ends the process and all of its children on the way out."""
    with log.open("w") as file:
        process = subprocess.Popen(
            command,
            stdout=file,
            stderr=file,
            env=os.environ | ENVIRONMENT | {"HF_HUB_OFFLINE": "1"} | environment,
            cwd=log.parent,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@dataclass
class Batch:
    tokens: list
    prompt_logprobs: list
    tiled_weights: int
    log: str

    def profile(self, operator):
        """How often the device ran an operator, and how often the program called it."""
        rows = re.findall(rf"(?m)^{operator}\w* +(\d+) .* \d+/(\d+) ", self.log)
        return [sum(int(row[column]) for row in rows) for column in (0, 1)]


def generate(model, prompts, count, *flags, **options):
    """Generates `count` tokens for each prompt, under `belay run` with `flags`."""
    shutil.rmtree(Path(ENVIRONMENT["VLLM_CACHE_ROOT"], "torch_compile_cache"), ignore_errors=True)
    with tempfile.TemporaryDirectory() as name:
        job, log = Path(name, "job.json"), Path(name, "log")
        options = {"model": str(model), **OPTIONS, **options}
        job.write_text(json.dumps({"options": options, "prompts": prompts, "count": count}))
        script = Path(__file__).with_name("batch.py")
        command = ["belay", "run", *flags, "--", sys.executable, script, job]
        with started(command, log, VLLM_ENABLE_V1_MULTIPROCESSING="0") as process:
            status = process.wait(TIMEOUT_S)
        text = log.read_text()
        print(text)
        assert status == 0 and not cpu_fallbacks(text)
        return Batch(**json.loads(job.read_text()), log=text)


@dataclass
class Server:
    url: str
    process: subprocess.Popen
    log: Path

    def post(self, path, **body):
        body = {"temperature": 0, **body}
        stream = body.get("stream", False)
        return requests.post(f"{self.url}/v1/{path}", json=body, stream=stream, timeout=TIMEOUT_S)

    def complete(self, prompt, count, **body):
        body |= {"max_tokens": count, "ignore_eos": True, "return_token_ids": True}
        response = self.post("completions", prompt=prompt, **body)
        assert response.ok, response.text
        return response.json()["choices"][0]

    def metric(self, name):
        text = requests.get(f"{self.url}/metrics", timeout=TIMEOUT_S).text
        return sum(map(float, re.findall(rf"(?m)^vllm:{name}{{.*}} (\S+)$", text)))

    def resident_mib(self):
        parent = psutil.Process(self.process.pid)
        return sum(x.memory_info().rss for x in [parent, *parent.children(recursive=True)]) / 2**20


@contextlib.contextmanager
def serve(model, log, *flags, **options):
    with socket.create_server((LOOPBACK, 0)) as probe:
        port = probe.getsockname()[1]
    command = ["belay", "run", *flags, "--", Path(sys.executable).with_name("vllm"), "serve", model]
    for name, value in {"host": LOOPBACK, "port": port, **OPTIONS, **options}.items():
        command.append("--" + name.replace("_", "-"))
        if value is not True:
            command.append(value if isinstance(value, str) else json.dumps(value))
    with started(command, log) as process:
        deadline = time.monotonic() + TIMEOUT_S
        while "Application startup complete" not in log.read_text():
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.5)
        yield Server(f"http://{LOOPBACK}:{port}", process, log)
    assert not cpu_fallbacks(log.read_text())
