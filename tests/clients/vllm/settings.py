"""What the tests and the benchmarks share. vLLM sends no statistics and listens on loopback."""

import os
from pathlib import Path

CACHE = Path(os.environ.get("BELAY_CACHE") or Path.home() / ".cache/belay")
LOOPBACK = "127.0.0.1"
ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "VLLM_HOST_IP": LOOPBACK,
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_CACHE_ROOT": str(CACHE / "vllm"),
    "BELAY_DEVICE_MEMORY": "2G",
}
BENCH_TOKENS = 64
