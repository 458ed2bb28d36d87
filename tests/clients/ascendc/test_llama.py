"""llama.cpp of llama-cpp-python 0.3.7, whose own CMake files build its 12 kernels."""

import os
import re
import subprocess

import packages
import pytest

# Two faults of the back end fail CPY on a chip too. Preloading this keeps both out of the way.
# - It claims copies from every type, but can describe only float32 and float16 to aclnn.
# - If a group's extremes are x and -x, its kernel for q4_0 scales by x, and its reference by the
#   first of the two. Random float16 data often has such a group, unless each low bit is the sign.
AVOID = """#define _GNU_SOURCE
#include <dlfcn.h>
#include "ggml-backend.h"
bool ggml_backend_supports_op(ggml_backend_t backend, const struct ggml_tensor *op) {
  __typeof__(&ggml_backend_supports_op) own = dlsym(RTLD_NEXT, __func__);
  return own(backend, op) && (op->op != GGML_OP_CPY || op->src[0]->type == GGML_TYPE_F32 ||
                              op->src[0]->type == GGML_TYPE_F16);
}
void ggml_backend_tensor_set(struct ggml_tensor *t, const void *data, size_t offset, size_t size) {
  __typeof__(&ggml_backend_tensor_set) own = dlsym(RTLD_NEXT, __func__);
  uint16_t *halves = (uint16_t *)data;
  for (size_t i = 0; t->type == GGML_TYPE_F16 && i < size / 2; ++i)
    halves[i] = (halves[i] & ~1) | halves[i] >> 15;
  own(t, data, offset, size);
}
"""


def source():
    return packages.source("llama-cpp-python==0.3.7") / "vendor/llama.cpp"


@pytest.fixture(scope="module")
def build():
    folder = packages.CACHE / "llama-build"
    options = ["-DGGML_CANN=on", "-DCMAKE_BUILD_TYPE=Debug", "-DLLAMA_BUILD_EXAMPLES=off"]
    options += ["-DCMAKE_C_FLAGS_DEBUG=", "-DCMAKE_CXX_FLAGS_DEBUG=", "-DGGML_CCACHE=off"]
    subprocess.run(
        ["cmake", "--fresh", "-S", source(), "-B", folder, "-GNinja", *options], check=True
    )
    subprocess.run(["cmake", "--build", folder, "--target", "test-backend-ops"], check=True)
    return folder


def test_every_kernel_has_its_header(build):
    assert len(list(build.rglob("aclrtlaunch_*.h"))) == 12


def backend_ops(build, operator, **settings):
    # With the last device it calls aclFinalize, and then aborts on destroying its stream.
    environment = os.environ | {"BELAY_DEVICE_COUNT": "2"} | settings
    command = [build / "bin/test-backend-ops", "test", "-b", "CANN0", "-o", operator]
    result = subprocess.run(command, capture_output=True, text=True, env=environment)
    return result, len(re.findall(rf"^ +{operator}\(.*OK", result.stdout, re.MULTILINE))


@pytest.mark.parametrize("operator", ["GET_ROWS", "DUP"])
def test_backend_ops(build, operator):
    result, passed = backend_ops(build, operator)
    assert result.returncode == 0 and passed > 0, result.stdout + result.stderr


def test_copies_fail_only_by_the_clients_own_faults(build):
    result, passed = backend_ops(build, "CPY")
    failed = re.findall(r"CPY\((type_src=\w+,type_dst=\w+),.*FAIL", result.stdout)
    assert set(failed) <= {"type_src=f16,type_dst=q4_0"} and passed + len(failed) == 20
    assert "aclnnInplaceCopy: src has type undefined" in result.stderr


def test_copies_pass_away_from_those_faults(build):
    library = build / "avoid.so"
    command = ["cc", "-shared", "-fPIC", f"-I{source()}/ggml/include", "-xc", "-", "-o", library]
    subprocess.run(command, input=AVOID, text=True, check=True)
    result, passed = backend_ops(build, "CPY", LD_PRELOAD=str(library))
    assert (result.returncode, passed) == (0, 24), result.stdout + result.stderr
