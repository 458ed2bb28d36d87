"""The check of exported symbols notices each kind of change. The test `exports` applies it."""

import os
import shutil
import sys

from consumer import SOURCE, ConsumerTest, run


class ExportsTest(ConsumerTest):
    def setUp(self):
        self.root = self.scratch / self.id()
        for folder in ("include/acl", "lib64", "abi"):
            (self.root / folder).mkdir(parents=True)
        (self.root / "include/acl/acl.h").write_text("int aclOld(void); int aclNew(void);")
        self.list = self.root / "abi/libascendcl.txt"
        self.list.write_text("aclOld\n")
        self.build("aclOld")

    def link(self, library, names, extra=""):
        code = "".join(f"int {name}(void) {{ return 0; }}" for name in names) + extra
        path = self.root / f"lib64/{library}.so"
        self.output(os.environ["CC"], "-shared", "-xc", "-", "-o", path, input=code)

    def build(self, *names, core_extra=""):
        self.link("libascendcl", names)
        self.link("libbelay", [*names, *(f"belay_entry_{name}" for name in names)], core_extra)

    def check(self, *options):
        tool = (sys.executable, "-B", "-m", "tools.exports", "--lists", self.list.parent)
        return run(*tool, *options, self.root, cwd=SOURCE)

    def test_a_lost_function_cannot_be_updated_away(self):
        self.assertEqual(self.check().returncode, 0)
        self.build("aclNew")
        for options in ([], ["--update"]):
            self.assert_refused(self.check(*options), "no longer exports aclOld", status=1)

    def test_a_lost_or_a_new_library(self):
        library = self.root / "lib64/libascendcl.so"
        shutil.move(library, library.with_name("libother.so"))
        self.assert_refused(self.check(), "libascendcl.so is gone", "has no list", status=1)

    def test_a_new_public_function_is_added_by_an_update(self):
        self.build("aclOld", "aclNew")
        self.assert_refused(self.check(), "aclNew", "make exports", status=1)
        self.assertEqual(self.check("--update").returncode, 0)
        self.assertEqual(self.list.read_text(), "aclNew\naclOld\n")

    def test_an_internal_function_is_not(self):
        self.build("aclOld", "belay_helper")
        self.assert_refused(self.check("--update"), "belay_helper", "no public header", status=1)
        self.assertEqual(self.list.read_text(), "aclOld\n")

    def test_data_that_leaks_from_the_core(self):
        self.build("aclOld", core_extra="int belay_state[100000]; _Thread_local int belay_local;")
        self.assert_refused(self.check(), "exports belay_state", "exports belay_local", status=1)
