"""The settings that choose a device, for tests that otherwise start programs with none."""

import os

NAMES = ("BELAY_DEVICE", "BELAY_CUDA_CACHE", "CUDA_HOME", "CUDA_VISIBLE_DEVICES", "LD_LIBRARY_PATH")
ON_GPU = os.environ.get("BELAY_DEVICE") == "cuda"
DEVICE_SETTINGS = {name: os.environ[name] for name in NAMES if ON_GPU and name in os.environ}
