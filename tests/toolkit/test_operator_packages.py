"""Custom operators build outside the tree, against an installed toolkit."""

import os
import re
import shutil
import unittest

from installed import SANITIZE, SOURCE, InstalledTest, run

DEPRECATED = """
#include "opdev/op_executor.h"
uint64_t LinearSize(const UniqueExecutor &owner) {
  UniqueExecutor taken(owner);
  return taken->GetLinearWorkspaceSize();
}
"""

OVERRUN = """
#include "acl/acl.h"
int main(void) {
  void *memory = NULL;
  if (aclrtSetDevice(0) || aclrtMalloc(&memory, 32, ACL_MEM_MALLOC_HUGE_FIRST)) return 0;
  ((volatile float *)memory)[8] = 1;
}
"""


class OperatorPackages(InstalledTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.move_to_a_path_that_build_tools_take()

    def build(self, name):
        source = shutil.copytree(SOURCE / "examples" / name, self.scratch / name)
        build = source / "build"
        flags = "-Wall -Wextra -Werror" + (f" -fsanitize={SANITIZE}" if SANITIZE else "")
        cmake = os.environ["CMAKE"]
        compilers = {"CC": os.environ["CC"], "CXX": os.environ["CXX"]}
        self.output(
            *(self.belay, "run", "--", cmake, "-S", source, "-B", build, "-G", "Ninja"),
            env=compilers | {"CFLAGS": flags, "CXXFLAGS": flags},
        )
        self.output(cmake, "--build", build)
        self.output(cmake, "--install", build, "--prefix", source / "installed")
        for package in (build / name, source / "installed/opp/vendors" / name):
            self.assertTrue((package / f"op_api/include/aclnn_{name}.h").is_file())
            symbols = self.output("nm", "-D", package / "op_api/lib/libcust_opapi.so")
            self.assertRegex(symbols, r" T aclnn\w+GetWorkspaceSize")
        self.output(self.belay, "run", "--check", "--", build / f"run_{name}")
        return self.output(self.belay, "run", "--", build / f"run_{name}")

    def compile_cpp(self, code):
        command = [
            os.environ["CXX"],
            "-std=c++17",
            "-fsyntax-only",
            "-Wall",
            "-Wextra",
            "-x",
            "c++",
        ]
        return run(*command, "-I", self.root / "include/aclnn", "-", input=code)

    def test_fused_operator_in_c(self):
        # The one temporary lies between the fused formulas and the kernel.
        self.assertIn(f"workspace {100 * 48 * 4} bytes", self.build("bias_silu_norm"))

    def test_add_n_in_cpp(self):
        self.assertEqual(self.build("add_n"), "8 14 20 26\n3 4 5 56\n")

    def test_opdev_needs_only_its_own_include_path(self):
        folder = self.root / "include/aclnn"
        headers = sorted(path.relative_to(folder) for path in folder.glob("opdev/**/*.h"))
        self.assertGreater(len(headers), 15)
        result = self.compile_cpp("".join(f'#include "{header}"\n' for header in headers))
        self.assertEqual((result.returncode, result.stderr), (0, ""))

    def test_deprecated_entries_compile_with_a_warning(self):
        result = self.compile_cpp(DEPRECATED)
        self.assertEqual(result.returncode, 0, result.stderr)
        warned = re.findall(r"warning: (.*) is deprecated", result.stderr)
        self.assertEqual(len(warned), 2, result.stderr)
        self.assertIn("UniqueExecutor", warned[0])
        self.assertIn("GetLinearWorkspaceSize", warned[1])

    @unittest.skipIf("thread" in SANITIZE, "ASan and TSan cannot share a process")
    def test_asan_sees_the_end_of_device_memory(self):
        program = self.compile("overrun", "-fsanitize=address", "-lascendcl", code=OVERRUN)
        self.assertIn("use-after-poison", run(self.belay, "run", "--", program).stderr)
