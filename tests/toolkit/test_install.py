"""Programs build and run against an installed toolkit, wherever it is."""

import re
import shutil

from installed import BUILD, SOURCE, InstalledTest, run

THIN_LIBRARIES = (
    "ascendcl",
    "nnopbase",
    "opapi",
    "acl_op_compiler",
    "hccl",
    "hcomm",
    "ge_runner",
    "graph",
    "acl_tdt_channel",
    "atb",
    "ascend_hal",
)

# For each library, a program that links with it alone, and what that prints.
PROGRAMS = {
    "ascendcl": (
        """#include "acl/acl.h"
        int main(void) {
          void *memory = NULL;
          char text[8] = "";
          if (aclInit(NULL) || aclrtSetDevice(0) || aclrtMalloc(&memory, 8, 0) ||
              aclrtMemcpy(memory, 8, "rope", 5, ACL_MEMCPY_HOST_TO_DEVICE) ||
              aclrtMemcpy(text, 8, memory, 5, ACL_MEMCPY_DEVICE_TO_HOST)) return 1;
          printf("%s", text);
          return aclrtFree(memory) || aclFinalize();
        }""",
        "rope",
    ),
    "nnopbase": (
        """#include "aclnn/acl_meta.h"
        int main(void) {
          uint64_t size = 0;
          aclIntArray *array = aclCreateIntArray((int64_t[]){4, 5, 6}, 3);
          if (aclGetIntArraySize(array, &size)) return 1;
          printf("%d", (int)size);
          return aclDestroyIntArray(array);
        }""",
        "3",
    ),
    "opapi": (
        """#include "aclnnop/aclnn_abs.h"
        int main(void) {
          uint64_t size = 0;
          aclOpExecutor *executor = NULL;
          printf("%d", aclnnAbsGetWorkspaceSize(NULL, NULL, &size, &executor));
        }""",
        "161001",
    ),
    "acl_op_compiler": (
        """#include "acl/acl_op_compiler.h"
        int main(void) {
          char text[32] = "";
          if (aclGetCompileopt(ACL_OP_JIT_COMPILE, text, sizeof text)) return 1;
          printf("%s", text);
        }""",
        "disable",
    ),
}

LOOK_UP = """
#include <dlfcn.h>
#include <stdio.h>
int main(int argc, char **argv) {
  void *library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;
  if (!library) return puts(dlerror()), 1;
  const char *(*soc_name)(void) = (const char *(*)(void))dlsym(library, "aclrtGetSocName");
  printf("%s", soc_name());
}
"""


class InstallTest(InstalledTest):
    def functions(self, library):
        table = self.output("readelf", "--dyn-syms", "--wide", self.root / f"lib64/lib{library}.so")
        return re.findall(r" FUNC +GLOBAL +DEFAULT +\d+ (\S+)$", table, re.MULTILINE)

    def test_each_library_links_alone(self):
        for library, (code, expected) in PROGRAMS.items():
            with self.subTest(library):
                program = self.compile(library, "-include", "stdio.h", f"-l{library}", code=code)
                self.assertEqual(self.output(self.belay, "run", program), expected)
                self.assertNotIn("libbelay", self.output("readelf", "--dynamic", program))

    def test_each_library_loads_by_path_with_no_environment(self):
        program = self.compile("look_up", "-ldl", code=LOOK_UP)
        for library in THIN_LIBRARIES:
            with self.subTest(library):
                path = self.root / f"lib64/lib{library}.so"
                self.assertEqual(self.output(program, path), "Ascend910B3")

    def test_every_function_is_in_exactly_one_library_and_unversioned(self):
        thin = [name for library in THIN_LIBRARIES for name in self.functions(library)]
        private = ("belay_entry_", "belay_private_")
        core = [name for name in self.functions("belay") if not name.startswith(private)]
        self.assertIn("aclInit", core)
        # C programs link these from libhccl.so, and torch-npu looks for them in libhcomm.so.
        self.assertEqual(sorted(thin), sorted([*core, "HcclGroupEnd", "HcclGroupStart"]))

    def test_the_example_builds_and_is_correct(self):
        sources = (SOURCE / "examples/transformer_block").glob("*.c")
        libraries = ("-lascendcl", "-lnnopbase", "-lopapi", "-lm")
        program = self.compile("example", *sources, *libraries)
        output = self.output(self.belay, "run", "--threads=3", program)
        self.assertIn("threads 3", output)
        self.assertIn("result  correct", output)

    def test_nothing_leads_back_to_the_build(self):
        for path in self.root.rglob("*"):
            self.assertTrue(path.resolve(strict=True).is_relative_to(self.root), path)
        for path in (self.root / self.binaries / "belay", *self.root.glob("lib64/*.so")):
            for entry in re.findall(r"r(?:un)?path: \[(.*)\]", self.output("readelf", "-d", path)):
                self.assertNotIn(str(BUILD), entry)

    def test_both_trees_have_what_torch_npu_looks_for(self):
        version = re.search(r"CANN (\S+)", self.output(self.belay, "info"))[1]
        for root in (self.root, BUILD):
            for folder in ("compiler", "opp", "runtime", "include/acl", "include/aclnnop"):
                self.assertTrue((root / folder).is_dir(), root / folder)
            text = (root / "ascend_toolkit_install.info").read_text()
            self.assertEqual(text, f"version={version}\n")

    def test_set_env_selects_the_toolkit_once(self):
        script = 'set -u; . "$1" && . "$1" && printenv ASCEND_HOME_PATH LD_LIBRARY_PATH'
        expected = f"{self.root}\n{self.root}/lib64\n"
        for shell in filter(shutil.which, ("bash", "zsh")):
            for path in (self.root / "set_env.sh", "./set_env.sh"):
                with self.subTest(shell=shell, path=path):
                    output = self.output(shell, "-c", script, shell, path, cwd=self.root)
                    self.assertEqual(output, expected)

    def test_set_env_tells_a_plain_shell_what_to_do(self):
        if not shutil.which("dash"):
            self.skipTest("dash is not installed")
        result = run("dash", "-c", '. "$1"', "dash", self.root / "set_env.sh", cwd=self.scratch)
        self.assert_refused(result, "belay env", status=1)
