"""Every setting and option, spelt in any way and with wrong values; and the files users write."""

import json
import re

from installed import SOURCE, InstalledTest, run

FLAG = "must be one of 0, 1, off, on, false, true, no, yes"
FILE, FOLDER = "must be a file that can be written", "must be a folder that can be written"

# For each variable: a right value, wrong ones, and what the message says that it must be.
WORDS = {
    "ACLNN_CACHE_LIMIT": ("10000000", ["10000001", "-1", "1e3"], "from 0 to 10000000"),
    "ASCEND_GLOBAL_LOG_LEVEL": ("4", ["5", "debug"], "from 0 to 4"),
    "ASCEND_RT_VISIBLE_DEVICES": ("0", ["1", "0,0", "0 0", "all"], "numbers from 0 to 0"),
    "ASCEND_SLOG_PRINT_TO_STDOUT": ("true", ["2"], FLAG),
    "BELAY_CHECK": ("nan,no-leak", ["nans", "no-"], "out-of-bounds, use-after-free"),
    "BELAY_CHIP_LIMITS": ("off", ["A2"], FLAG),
    "BELAY_DEVICE": ("cpu", ["npu"], "must be one of cpu"),
    "BELAY_DEVICE_COUNT": ("16", ["17", "0", "2.5"], "from 1 to 16"),
    "BELAY_DEVICE_MEMORY": ("3 GiB", ["0", "1.5G", "4X", "9999999T"], "such as 512M"),
    "BELAY_FUSE": ("off", ["never"], FLAG),
    "BELAY_FUSE_LAUNCHES": ("off", ["never"], FLAG),
    "BELAY_ISA": ("scalar", ["mmx"], "must be one of scalar"),
    "BELAY_PLAN_MEMORY": ("1 GiB", ["0", "1.5G"], "such as 512M"),
    "BELAY_PROFILE": ("no", ["maybe"], FLAG),
    "BELAY_SOC": ("Ascend310P3", ["910B3"], "must be one of Ascend910B3, Ascend910B1"),
    "BELAY_THREADS": ("1024", ["1025", "0", "9" * 30, "2 4"], "from 1 to 1024"),
    "BELAY_TRACE_APPEND": ("yes", ["-1"], FLAG),
}
# The same for those whose letter case matters, or whose effect is in files.
PATHS = {
    "BELAY_CHECK_SARIF": ("Log.sarif", ["absent/log", "."], FILE),
    "BELAY_CHECK_SUPPRESSIONS": ("Known.supp", ["absent", "."], "cannot be read"),
    "BELAY_DUMP": ("Dump", ["absent/dump", "Known.supp"], FOLDER),
    "BELAY_DUMP_FILTER": ("INPLACEEXP".ljust(4093, ","), ["x" * 4096], "must have at most 4095"),
    "BELAY_GRAPH": ("Graphs", ["absent/graphs", "Known.supp"], FOLDER),
    "BELAY_TRACE": ("Trace.json", ["absent/trace", ".", "x" * 5000], FILE),
}
# The checker's own settings are read only while it is on.
CHECKED = {"BELAY_CHECK": "no-leak"}
INTERNAL = {"BELAY_CHECK_TALLY"}

# Prints its device after aclInit, runs an operator or two, and leaks its memory.
PROGRAM = r"""
#include <stdio.h>
#include "acl/acl.h"
#include "aclnnop/aclnn_inverse.h"
#include "aclnnop/aclnn_exp.h"
#define TRY(call) if (call) return fprintf(stderr, "%s\n", aclGetRecentErrMsg()), 1
int main(int argc, char **argv) {
  int32_t device = -1;
  uint64_t size = 0;
  aclOpExecutor *executor = NULL;
  void *memory = NULL;
  TRY(aclInit(argv[1]));
  aclrtGetDevice(&device);
  TRY(aclrtSetDevice(0) || aclrtMalloc(&memory, 4096, 0) || aclrtMemset(memory, 4096, 1, 4096));
  int64_t dims[] = {1, 1};
  aclTensor *x = aclCreateTensor(dims, 2, ACL_FLOAT, 0, 0, ACL_FORMAT_ND, 0, 0, memory);
  TRY(aclnnInplaceExpGetWorkspaceSize(x, &size, &executor));
  TRY(aclnnInplaceExp((char *)memory + 512, size, executor, NULL) || aclrtSynchronizeDevice());
  if (argc > 2) TRY(aclnnInverseGetWorkspaceSize(x, x, &size, &executor));
  aclDestroyTensor(x);
  printf("%d", device);
}
"""


def spellings(value):
    return [f" {value.upper()}\t", f"\t{value.lower()}\r\n"]


class SettingsTest(InstalledTest):
    def setUp(self):
        self.folder = self.scratch / self.id()
        self.folder.mkdir()
        (self.folder / "Known.supp").write_text("leak: aclrtMalloc\n")
        self.program = self.scratch / "program"
        if not self.program.exists():
            self.compile("program", "-lascendcl", "-lnnopbase", "-lopapi", code=PROGRAM)

    def start(self, *arguments, env=None):
        env = {"ASAN_OPTIONS": "detect_leaks=0"} | (env or {})
        return run(self.belay, "run", *arguments, env=env, cwd=self.folder)

    def options(self):
        usage = self.output(self.belay, "run", "--help")
        return {v: o for o, v in re.findall(r"^  (--[a-z-]+)\S* [A-Z].*\((\w+)\)$", usage, re.M)}

    def files(self):
        return {path.name for path in self.folder.iterdir()}

    def test_every_variable_is_in_the_manual_and_in_these_tables(self):
        manual = (SOURCE / "docs/settings.md").read_text()
        for path in (SOURCE / "src").rglob("*.[ch]"):
            for name in set(re.findall(r'"((?:BELAY|ASCEND|ACLNN)_[A-Z_]+)"', path.read_text())):
                # The command sets these for clients.
                if name in INTERNAL or path.name == "environment.c":
                    continue
                self.assertEqual(manual.count(f"| `{name}` |"), 1, name)
                # These are read only by a GPU, a communicator or aclop, and have their own tests.
                if not {"cuda", "collective", "aclop"} & set(path.relative_to(SOURCE).parts):
                    self.assertIn(name, {*WORDS, *PATHS, "BELAY_LAPACK"})

    def test_a_wrong_value_is_named_with_the_right_ones(self):
        options = self.options() | {"BELAY_CHECK": "--check"}
        self.assertIn("BELAY_THREADS", options)
        for name, (_, values, valid) in (WORDS | PATHS).items():
            for value in values:
                with self.subTest(name=name, value=value[:20]):
                    quoted = value if len(value) < 100 else ""
                    result = self.start("echo", "ran", env=CHECKED | {name: value})
                    self.assert_refused(result, name, quoted, valid)
                    if name in options:
                        result = self.start(f"{options[name]}={value}", "echo", "ran")
                        self.assert_refused(result, name, quoted, valid)
        self.assertEqual(self.files(), {"Known.supp"})

    def test_a_program_hears_of_a_wrong_value_by_itself(self):
        for name, (_, values, valid) in (WORDS | PATHS).items():
            with self.subTest(name):
                result = self.start("env", f"{name}={values[0]}", self.program, env=CHECKED)
                self.assertEqual(result.returncode, 1)
                self.assertRegex(result.stderr, f"{name} .*{valid}")

    def test_case_and_spaces_do_not_matter(self):
        options = self.options()
        for name, (value, _, _) in WORDS.items():
            expected = self.start("belay", "info", env={name: value})
            self.assertEqual(expected.returncode, 0, expected.stderr)
            for spelling in spellings(value):
                with self.subTest(name=name, spelling=spelling):
                    result = self.start("belay", "info", env={name: spelling})
                    self.assertEqual((result.returncode, result.stdout), (0, expected.stdout))
                    if name in options:
                        result = self.start(options[name], spelling, "belay", "info")
                        self.assertEqual(result.stdout, expected.stdout)

    def test_spaces_alone_count_as_unset(self):
        result = self.start(self.program, env=dict.fromkeys(WORDS | PATHS, " \t"))
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        self.assertEqual(self.files(), {"Known.supp"})
        self.assertEqual(
            self.start("--sarif=log", self.program, env={"BELAY_CHECK": " "}).returncode, 66
        )
        self.assert_refused(self.start("--trace", " ", "true"), "--trace needs a value")

    def assert_paths_are_followed(self, *arguments, env):
        result = self.start("--check", *arguments, self.program, env=env)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertEqual(self.files(), {"Known.supp", "Log.sarif", "Dump", "Graphs", "Trace.json"})
        self.assertEqual(len(list(self.folder.glob("Dump/*/*.npy"))), 2)

    def test_paths_in_variables_lose_their_spaces(self):
        self.assert_paths_are_followed(env={name: f" {row[0]}\r" for name, row in PATHS.items()})

    def test_paths_in_options_lose_their_spaces(self):
        options = self.options()
        arguments = [f"{options[name]}= {row[0]}\r" for name, row in PATHS.items()]
        self.assert_paths_are_followed(*arguments, env={})

    def test_a_trace_is_emptied_unless_appending_is_on(self):
        trace = self.folder / "trace.json"
        for appends, launches in (("1", 1), ("ON", 2), ("Off", 1)):
            env = {"BELAY_TRACE": trace.name, "BELAY_TRACE_APPEND": appends}
            self.start(self.program, env=env)
            self.assertEqual(trace.read_text().count('"aclnnInplaceExpGetWorkspaceSize"'), launches)

    def test_lapack_is_named_when_it_is_needed(self):
        result = self.start(self.program, "", "invert", env={"BELAY_LAPACK": " libnone.so "})
        self.assert_refused(result, "(libnone.so: cannot open", "BELAY_LAPACK", status=1)

    def suppress(self, content):
        (self.folder / "own.supp").write_bytes(content)
        return self.start("--suppressions=own.supp", self.program)

    def test_a_suppression_file_may_end_its_lines_in_any_way(self):
        for end in (b"\n", b"\r\n", b"\r"):
            lines = [b"\xef\xbb\xbf# comment", b"", b"overlap: aclnnMul", b" LEAK : aclrtMalloc "]
            self.assertEqual(self.suppress(end.join(lines)).returncode, 0)
            self.assertEqual(self.suppress(end.join(lines[:-1])).returncode, 66)
            self.assert_refused(self.suppress(end.join([*lines, b"leek: x"])), "own.supp:5: ")

    def test_a_suppression_file_that_is_not_small_text_is_refused(self):
        self.assert_refused(self.suppress("leak: *".encode("utf-16")), "not UTF-8 text")
        self.assertEqual(self.suppress(b"leak: *".ljust(1 << 20)).returncode, 0)
        self.assert_refused(self.suppress(b"#" * (1 + (1 << 20))), "at most 1048576 bytes")

    def configure(self, content):
        (self.folder / "acl.json").write_bytes(content)
        return self.start("--devices=2", self.program, "acl.json")

    def test_the_default_device_of_aclinit(self):
        for value in (b"1", b"1.0", b'"1"', b'" 1 "', b"\r\n\t1\r\n"):
            self.assertEqual(self.configure(b'{"default_device": %s}' % value).stdout, "1", value)
        for value in ("null", '"one"', "1.5", '"0x1"', '"1,0"', '""', "-1", "2", "9" * 18):
            result = self.configure(b'{"default_device": %s}' % value.encode())
            self.assert_refused(result, f"is {value}, but must be from 0 to 1", status=1)

    def test_a_key_that_aclinit_cannot_read_is_not_passed_over(self):
        for content, message in [
            ('{"default_device": "1"}'.encode("utf-16"), "not UTF-8 text"),
            (b"{'default_device': '1'}", "it is not JSON"),
            ("{\n“dump”: {“dump_path”: “out”}}".encode(), "line 2"),
        ]:
            self.assert_refused(self.configure(content), "acl.json", message, status=1)

    def test_the_mode_of_a_dump_is_spelt_in_any_way(self):
        config = {"dump": {"dump_path": "out", "dump_mode": " ALL "}}
        self.assertEqual(self.configure(json.dumps(config).encode()).returncode, 0)
        self.assertEqual(len(list(self.folder.glob("out/*/*.npy"))), 2)
