"""llama.cpp of llama-cpp-python 0.3.7, whose own CMake files build its 12 kernels."""

import os
import re
import subprocess

import packages
import pytest


@pytest.fixture(scope="module")
def build():
    source = packages.source("llama-cpp-python==0.3.7") / "vendor/llama.cpp"
    folder = packages.CACHE / "llama-build"
    options = ["-DGGML_CANN=on", "-DCMAKE_BUILD_TYPE=Debug", "-DLLAMA_BUILD_EXAMPLES=off"]
    options += ["-DCMAKE_C_FLAGS_DEBUG=", "-DCMAKE_CXX_FLAGS_DEBUG=", "-DGGML_CCACHE=off"]
    subprocess.run(
        ["cmake", "--fresh", "-S", source, "-B", folder, "-GNinja", *options], check=True
    )
    subprocess.run(["cmake", "--build", folder, "--target", "test-backend-ops"], check=True)
    return folder


def test_every_kernel_has_its_header(build):
    assert len(list(build.rglob("aclrtlaunch_*.h"))) == 12


def backend_ops(build, operator):
    # With the last device it calls aclFinalize, and then aborts on destroying its stream.
    environment = os.environ | {"BELAY_DEVICE_COUNT": "2"}
    command = [build / "bin/test-backend-ops", "test", "-b", "CANN0", "-o", operator]
    result = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert "FAIL" not in result.stdout
    return result, len(re.findall(rf"^ +{operator}\(.*OK", result.stdout, re.MULTILINE))


@pytest.mark.parametrize("operator", ["GET_ROWS", "DUP"])
def test_backend_ops(build, operator):
    result, passed = backend_ops(build, operator)
    assert result.returncode == 0 and passed > 0, result.stdout + result.stderr


def test_copies_up_to_the_clients_own_fault(build):
    """It claims copies from bfloat16, gives that type to aclnn as undefined, and aborts."""
    result, passed = backend_ops(build, "CPY")
    assert passed >= 20
    assert "aclnnInplaceCopy: src has type undefined" in result.stderr
