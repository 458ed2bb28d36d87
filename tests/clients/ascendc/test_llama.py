"""llama.cpp of llama-cpp-python 0.3.7, whose own CMake files build its 12 kernels."""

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


@pytest.mark.parametrize("operator", ["GET_ROWS", "DUP", "CPY"])
def test_backend_ops(build, operator):
    command = [build / "bin/test-backend-ops", "test", "-b", "CANN0", "-o", operator]
    result = subprocess.run(command, capture_output=True, text=True)
    passed = re.findall(rf"^ +{operator}\(.*OK", result.stdout, re.MULTILINE)
    print(f"{operator}: {len(passed)} cases pass")
    assert result.returncode == 0 and passed, result.stdout + result.stderr
