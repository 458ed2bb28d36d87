"""Kernel libraries, CPU debugging, the language ASC, compile errors, gdb and ASan."""

import re
import shutil
import unittest

from kernels import FLAGS, HERE, SANITIZE, KernelTest

# Each library has a class `Step` of its own.
KERNEL = """#include "kernel_operator.h"
struct Tiling { int32_t value; };
using Count = uint32_t;
struct Step { __aicore__ inline int32_t Run(int32_t x) { return x %s FACTOR; } };
#define DEFINE(name) extern "C" __global__ __aicore__ void name( \\
    GM_ADDR out, Count place, Tiling tiling) { \\
  AscendC::GlobalTensor<int32_t> global; \\
  global.SetGlobalBuffer((__gm__ int32_t *)out); \\
  global.SetValue(place, Step().Run(tiling.value)); }
DEFINE(%s)
"""

HOST = """#include <cstdio>
#include "acl/acl.h"
struct Tiling { int32_t value; } tiling = {7};
#ifdef ASCENDC_CPU_DEBUG
#include "tikicpulib.h"
extern "C" __global__ __aicore__ void times(GM_ADDR, uint32_t, Tiling);
int main() {
  auto *out = (int32_t *)AscendC::GmAlloc(8);
  AscendC::SetKernelMode(KernelMode::AIV_MODE);
  ICPU_RUN_KF(times, 1, (uint8_t *)out, 1, tiling);
  printf("cpu %d\\n", out[1]);
  ICPU_RUN_KF(times, 1, (uint8_t *)out, 1 << 20, tiling);
}
#else
#include "aclrtlaunch_plus.h"
#include "aclrtlaunch_times.h"
int main() {
  void *out;
  int32_t values[2];
  if (aclrtSetDevice(0) || aclrtMalloc(&out, 8, ACL_MEM_MALLOC_HUGE_FIRST) ||
      ACLRT_LAUNCH_KERNEL(times)(1, nullptr, out, 0, &tiling) ||
      ACLRT_LAUNCH_KERNEL(plus)(1, nullptr, out, 1, &tiling) || aclrtSynchronizeDevice() ||
      aclrtMemcpy(values, 8, out, 8, ACL_MEMCPY_DEVICE_TO_HOST)) return 1;
  printf("npu %d %d %u\\n", values[0], values[1], aclrtlaunch_plus(0, nullptr, out, 1, &tiling));
  return aclrtFree(out);
}
#endif
"""

PROJECT = """cmake_minimum_required(VERSION 3.16)
project(routes CXX)
set(SOC_VERSION Ascend910B1)
add_compile_options(-Wall -Werror)

include($ENV{ASCEND_HOME_PATH}/compiler/tikcpp/ascendc_kernel_cmake/ascendc.cmake)
ascendc_library(kernels STATIC times.cpp plus.cpp)
ascendc_compile_definitions(kernels PRIVATE -DFACTOR=3 $<$<BOOL:OFF>:FACTOR=4>)
ascendc_compile_options(kernels PRIVATE -O0)
add_executable(npu host.cpp)
target_link_libraries(npu PRIVATE kernels host_intf_pub tiling_api register platform ascendalog)

find_package(tikicpulib REQUIRED)
add_executable(cpu host.cpp times.cpp)
target_compile_definitions(cpu PRIVATE FACTOR=5)
target_link_libraries(cpu PRIVATE tikicpulib::${SOC_VERSION})
"""

ASC_PROJECT = """cmake_minimum_required(VERSION 3.16)
find_package(ASC REQUIRED)
project(demo LANGUAGES ASC CXX)
add_executable(demo streams.asc)
target_compile_options(demo PRIVATE $<$<COMPILE_LANGUAGE:ASC>:--npu-arch=dav-2201>)
"""

# Its host is C++11, as those of the vendor's samples are.
FATBIN_PROJECT = """cmake_minimum_required(VERSION 3.16)
project(loaded CXX)
include($ENV{ASCEND_HOME_PATH}/compiler/tikcpp/ascendc_kernel_cmake/ascendc.cmake)
ascendc_fatbin_library(kernels division.cpp)
add_executable(host division.cpp)
target_compile_options(host PRIVATE -std=c++11 -pedantic-errors)
target_link_libraries(host PRIVATE host_intf_pub)
"""

# The header has no sign of device code, so belay's kernel compiler leaves its division alone.
TRAP_HEADER = "constexpr int Share(int all, int parts) { return all / parts; }\n"
TRAP = """#include "share.h"
#include "tikicpulib.h"
__global__ __aicore__ void share(int all, int parts) {
  if ASCEND_IS_AIC AscendC::printf("%d", Share(all, parts));
}
int main(int, char **argv) { ICPU_RUN_KF(share, 1, atoi(argv[1]), atoi(argv[2])); }
"""
TRAP_PROJECT = """cmake_minimum_required(VERSION 3.16)
project(trap CXX)
find_package(tikicpulib REQUIRED)
add_executable(cpu trap.cpp)
target_link_libraries(cpu PRIVATE tikicpulib::Ascend910B1)
"""

STREAMS = (HERE / "streams.asc").read_text()


class Routes(KernelTest):
    def test_a_library_and_cpu_debugging(self):
        sources = {"times_cpp": KERNEL % ("*", "times"), "plus_cpp": KERNEL % ("+", "plus")}
        folder = self.folder_with(CMakeLists_txt=PROJECT, host_cpp=HOST, **sources)
        output = self.succeed(folder, "cmake -B build -GNinja; cmake --build build; build/npu")
        self.assertTrue(output.endswith("npu 21 10 107000\n"), output)
        result = self.shell(folder, "build/cpu")
        self.assertEqual((result.returncode, result.stdout), (1, "cpu 35\n"), result.stderr)
        self.assertRegex(result.stderr, r"times\.cpp:10: SetValue in block 0 writes .* not mapped")

    def test_a_loaded_kernel_divides_as_a_chip_does(self):
        source = (HERE / "division.asc").read_text()
        folder = self.folder_with(CMakeLists_txt=FATBIN_PROJECT, division_cpp=source)
        build = "cmake -B build -GNinja; cmake --build build; cmake --install build --prefix out"
        output = self.succeed(folder, f"({build}) >&2; build/host out/fatbin/kernels/kernels.o")
        *errors, values = output.splitlines()
        self.assertEqual(
            values, "0 7 0 0 7 -2147483648 0 1 20 100 28 -7 -1 2147483647 4 6 1 7 14 1 "
        )
        expected = (
            "100003 aclrtBinaryLoadFromFile: binPath is missing.o: No such file",
            "100003 aclrtBinaryLoadFromFile: binPath must be from belay's ascendc_fatbin_library",
            "107000 aclrtBinaryGetFunction: kernelName is multiply",
            "107000 aclrtKernelArgsAppend: paramSize is 8, but parameter 2 of divide has 4",
            "107000 aclrtKernelArgsFinalize: argsHandle has 2 arguments, but divide takes 3",
            "107000 aclrtLaunchKernelWithConfig: argsHandle must be one for divide, after",
            "107000 aclrtKernelArgsAppend: divide has its 3 arguments already",
            "107000 aclrtKernelArgsFinalize: argsHandle is 0x",
        )
        self.assertEqual(len(errors), len(expected), output)
        for error, start in zip(errors, expected):
            self.assertEqual(error[: len(start)], start)

    def test_a_division_that_the_host_would_trap_is_a_fault(self):
        folder = self.folder_with(CMakeLists_txt=TRAP_PROJECT, trap_cpp=TRAP, share_h=TRAP_HEADER)
        build = "cmake -B build -GNinja; cmake --build build; ascendc-c++ $CXXFLAGS trap.cpp"
        self.assertEqual(self.succeed(folder, f"({build}) >&2; build/cpu 7 2"), "3")
        for command, clause in (
            ("build/cpu 7 0", "an integer by zero"),
            ("build/cpu -2147483648 -1", "the least integer by -1"),
            ("./a.out 7 0", "an integer by zero"),
        ):
            result = self.shell(folder, command)
            self.assertEqual(result.returncode, 1, result.stderr)
            self.assertRegex(result.stderr, rf"share\.h:1: a division in .* divides {clause}")

    def test_the_language_asc_and_gdb(self):
        folder = self.folder_with(CMakeLists_txt=ASC_PROJECT, streams_asc=STREAMS)
        configure = f"cmake -B build -DCMAKE_BUILD_TYPE=Debug -DCMAKE_ASC_FLAGS={FLAGS}"
        self.assertIn(
            "31 31\n", self.succeed(folder, f"{configure}; cmake --build build; build/demo")
        )
        if not shutil.which("gdb"):
            self.skipTest("gdb is not installed")
        line = STREAMS[: STREAMS.index("a breakpoint stops here")].count("\n") + 1
        commands = f"-ex 'break streams.asc:{line}' -ex run -ex 'print step' -ex bt"
        output = self.succeed(folder, f"gdb -batch -nx {commands} build/demo")
        self.assertIn("{factor = 1, term = 3}", output)
        self.assertRegex(output, r"#0 +kernels::affine<int>")
        self.assertNotIn("??", output)

    @unittest.skipIf("thread" in SANITIZE, "ASan cannot join TSan")
    def test_a_kernel_runs_under_asan(self):
        folder = self.folder_with(streams_asc=STREAMS)
        sanitizers = FLAGS if "address" in FLAGS else "-fsanitize=address"
        script = f"ascendc-c++ -g {sanitizers} streams.asc -o demo; ./demo"
        self.assertIn("31 31\n", self.succeed(folder, script))
        # The second argument makes a kernel read past an array of its own.
        result = self.shell(folder, "./demo more")
        self.assertRegex(result.stderr, r"(?s)(stack-buffer-overflow|out of bounds).*")
        self.assertIn("streams.asc", result.stderr)

    def test_what_the_chip_lacks_does_not_compile(self):
        cases = {
            "Ascend910B1": {
                "Add(t<bfloat16_t>, t<bfloat16_t>, t<bfloat16_t>, 8)": "has no Add for this type",
                "Exp(t<int32_t>, t<int32_t>, 8)": "no Exp for this type, only for half, float",
                "Cast(t<int8_t>, t<float>, RoundMode::CAST_RINT, 8)": "has no Cast between",
                "SetAtomicAdd<int64_t>()": "has no SetAtomicAdd for this type",
            },
            "Ascend310P3": {
                "DataCopyPad(GlobalTensor<half>(), t<half>, {1, 2, 0, 0})": "has no DataCopyPad",
                "LocalTensor<bfloat16_t>()": "has neither bfloat16_t",
            },
        }
        for chip, calls in cases.items():
            text = '#include "kernel_operator.h"\nusing namespace AscendC;\n'
            text += "template <class T> LocalTensor<T> t;\n"
            text += "__global__ __aicore__ void kernel() {" + ";\n".join(calls) + ";}\n"
            result = self.shell(self.folder_with(a_cpp=text), f"ascendc-c++ --soc={chip} -c a.cpp")
            self.assertEqual(result.returncode, 1)
            for number, message in enumerate(calls.values(), 4):
                self.assertRegex(result.stderr, f"error.*{re.escape(message)}")
                self.assertIn(f"a.cpp:{number}:", result.stderr)

    def test_a_call_with_template_arguments_is_found_by_its_tensors(self):
        call = "void hypot(AscendC::LocalTensor<float> t) { Abs<float>(t, t, 8); }"
        folder = self.folder_with(a_cpp=f'#include "kernel_operator.h"\nextern "C" {call}')
        self.succeed(folder, "ascendc-c++ -w -c a.cpp")

    def test_a_broken_launch_is_refused_with_its_line(self):
        folder = self.folder_with(a_cpp="void f() {\n  k<<<1, 0, 0>>(2);\n}\n")
        self.assertIn("a.cpp:2: <<< has no >>>", self.shell(folder, "ascendc-c++ -c a.cpp").stderr)
        self.assertIn(
            "the chip is Z80", self.shell(folder, "ascendc-c++ --soc=Z80 -c a.cpp").stderr
        )
