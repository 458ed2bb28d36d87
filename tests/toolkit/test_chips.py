"""Choosing a chip from the command line, and the data behind its limits."""

import re
import sys
import tempfile
import unittest
from pathlib import Path

from installed import SOURCE, InstalledTest, run

sys.path.insert(0, str(SOURCE))
from tools.opgen import chips, parse

# Plans the same call on two lines, in the type that its argument numbers.
PROGRAM = r"""
#include <stdio.h>
#include <stdlib.h>
#include "acl/acl.h"
#include "aclnnop/aclnn_mish.h"
#define TRY(call) if (call) return fprintf(stderr, "%s\n", aclGetRecentErrMsg()), 1
int main(int argc, char **argv) {
  uint64_t size = 0;
  aclOpExecutor *executor = NULL;
  void *memory = NULL;
  TRY(aclInit(NULL) || aclrtSetDevice(0) || aclrtMalloc(&memory, 64, 0));
  int64_t dims[] = {4};
  aclTensor *x = aclCreateTensor(dims, 1, atoi(argv[argc - 1]), 0, 0, ACL_FORMAT_ND, 0, 0, memory);
  TRY(aclnnMishGetWorkspaceSize(x, x, &size, &executor) || aclDestroyAclOpExecutor(executor));
  TRY(aclnnMishGetWorkspaceSize(x, x, &size, &executor) || aclDestroyAclOpExecutor(executor));
  TRY(aclDestroyTensor(x) || aclrtFree(memory));
  printf("%s", aclrtGetSocName());
}
"""
FLOAT16, FLOAT64, BFLOAT16 = "1", "11", "27"


class CommandTest(InstalledTest):
    def start(self, dtype, *options):
        program = self.scratch / "program"
        if not program.exists():
            self.compile("program", "-lascendcl", "-lnnopbase", "-lopapi", code=PROGRAM)
        return run(self.belay, "run", *options, program, dtype)

    def assert_passes(self, result, soc="Ascend910B3"):
        self.assertEqual((result.returncode, result.stdout), (0, soc), result.stderr)

    def test_the_chip_decides_and_its_limits_can_be_lifted(self):
        self.assert_passes(self.start(BFLOAT16, "--check"))
        self.assert_passes(self.start(FLOAT16, "--chip", "310p"), "Ascend310P3")
        result = self.start(BFLOAT16, "--chip", "310P")
        self.assert_refused(result, "aclnnMish: self has type bfloat16", "310P refuses", status=1)
        self.assert_passes(self.start(BFLOAT16, "--chip=910A", "--chip-limits=off"), "Ascend910A")

    def test_weak_evidence_is_a_finding_on_each_line(self):
        self.assert_passes(self.start(FLOAT64))
        self.assert_passes(self.start(FLOAT64, "--check=no-chip"))
        result = self.start(FLOAT64, "--check")
        self.assertEqual(result.returncode, 66)
        self.assertEqual(len(re.findall("^belay: chip: .*A2 may refuse", result.stderr, re.M)), 2)

    def test_all_runs_as_the_default_and_speaks_for_the_others(self):
        self.assert_passes(self.start(FLOAT16, "--check", "--chip", "all"))
        result = self.start(BFLOAT16, "--chip", "all")
        self.assertEqual((result.returncode, result.stdout), (66, "Ascend910B3"))
        self.assertIn("The 910A and 310P would refuse this", result.stderr)

    def test_ops_shows_what_a_chip_takes(self):
        lines = self.output(self.belay, "ops", "--chip", "all", "aclnnExpm1").splitlines()
        texts = dict(line.split(None, 1)[1].split(": ", 1) for line in lines)
        self.assertEqual(list(texts), ["910A", "310P", "A2", "A3"])
        self.assertEqual(texts["A2"], "self: halves, float32, int64, bool")
        self.assertEqual(texts["310P"], "self: float16, float32, int64, bool")
        self.assert_refused(run(self.belay, "ops", "--chip", "A1"), '--chip is "A1"', "A2, A3")
        self.assert_refused(run(self.belay, "ops", "add", "--chip", "A2"), "before the words")

    def test_the_manual_counts_the_evidence_that_the_library_has(self):
        page = (SOURCE / "docs/differences.md").read_text()
        for chip in chips.SURVEYED:
            row = re.search(rf"^\| {chip} ((?:\| \d+ ){{5}})\|$", page, re.M)
            counts = [int(cell) for cell in row[1].split("|")[1:]]
            listing = self.output(self.belay, "ops", "--chip", chip)
            self.assertEqual(sum(counts), listing.count("\n"), "run python3 -m tools.opgen docs")
            self.assertEqual(counts[3], listing.count("may be missing"))
            self.assertEqual(counts[4], listing.count("no evidence"))


class DataTest(unittest.TestCase):
    operators = parse.operators_of(parse.parse_all())

    def read(self, *rows):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "some.chips").write_text("\n".join(rows))
            return chips.read_limits(self.operators, Path(folder))

    def test_what_is_inferred_is_weak(self):
        limits = self.read("Add (Sub) | self (other) | A2 (A3) | takes bool | strong | a page")
        strong = {
            (name, x.argument, x.chip) for name in limits for x in limits[name] if x.is_strong
        }
        self.assertEqual(strong, {("aclnnAdd", "self", "A2"), ("aclnnInplaceAdd", "self", "A2")})
        self.assertEqual(len(limits["aclnnInplaceSub"]), 4)

    def test_a_wrong_row_is_named_with_its_line(self):
        for row, message in [
            ("Ad | self | A2 | takes bool | weak | x", "no operator is named Ad"),
            ("Add | shelf | A2 | takes bool | weak | x", "aclnnAdd has no such argument"),
            ("Add | self shelf | A2 | takes bool | weak | x", "has an argument shelf"),
            ("Add | self | A2 | dense unless shelf dense | weak | x", "has no such argument"),
            ("Add | self | A1 | takes bool | weak | x", "A1 is none of"),
            ("Add | self | A2 | takes boo | weak | x", "'boo' is no type"),
            ("Add | self | A2 | rank 8 | weak | x", "is not a limit"),
            ("Add | self | A2 | absent | weak | x", "is about no argument"),
            ("Add | self | A2 | takes bool | weak |", "expected operators"),
        ]:
            with self.assertRaisesRegex(parse.DeclarationError, f"some.chips:2: .*{message}"):
                self.read("# comment", row)
