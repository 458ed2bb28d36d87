"""A vLLM plugin with the parts of vllm-ascend that need the vendor's compilers.

vLLM calls `register` in each of its processes. It does nothing unless belay is the toolkit and
vllm-ascend the platform.
"""

import os
from importlib import metadata, util
from pathlib import Path

KNOWN_VERSIONS = {"vllm": "0.23.0", "vllm-ascend": "0.23.0"}


def is_wanted() -> bool:
    toolkit = os.environ.get("ASCEND_HOME_PATH")
    if not toolkit or not Path(toolkit, "lib64/libbelay.so").exists():
        return False
    if not util.find_spec("vllm_ascend"):
        return False
    from vllm.platforms import current_platform

    return bool(current_platform.device_type == "npu")


def register() -> None:
    if not is_wanted():
        return
    from vllm.logger import init_logger
    from vllm_ascend.utils import enable_custom_op

    from . import extension, slots

    logger = init_logger("vllm.belay")  # vLLM shows only the loggers under its own
    for package, known in KNOWN_VERSIONS.items():
        if (found := metadata.version(package)).partition("+")[0] != known:
            logger.warning(
                "belay knows %s %s, but this is %s, which may need more than belay supplies",
                *(package, known, found),
            )
    supplied = slots.supply()
    # It caches its answer, which it cannot find while a model is being traced.
    if not enable_custom_op():
        supplied += extension.supply()
    if supplied:
        logger.info("belay supplies %s", ", ".join(supplied))


def pytest_configure() -> None:
    """With `pytest -p belay_vllm`, tests that start no engine get the operators too."""
    register()
