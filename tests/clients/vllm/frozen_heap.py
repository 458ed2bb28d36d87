"""A pytest plugin. vllm-ascend's cases each collect garbage, for a second with vLLM imported."""

import gc


def pytest_collection_finish():
    gc.freeze()
