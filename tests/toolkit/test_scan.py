"""`belay scan`, on real binaries and on damaged ones."""

import os
import random
import struct

from installed import InstalledTest, run

LIBRARY = """
int aclInit(const char *), aclnnLinkedAndAbsent(void), acl_get_file(void);
int HcclGroupEnd(void), HcclCommResume(void), rtLinkedAndAbsent(void), rtnl_open(void);
int communicate(void) { return HcclGroupEnd() + HcclCommResume() + rtLinkedAndAbsent(); }
int route(void) { return rtnl_open(); }
int aclnnDefinedHere(void) { return aclInit(0) + aclnnLinkedAndAbsent() + acl_get_file(); }
const char *names[] = {"aclrtMalloc", "cannot find aclrtMalloc", "aclnnNamedAndAbsent", "aclInit",
                       "aclnnDefinedHere", "oracleName", "HcclComm", "aclrtInASentence failed"};
"""
REPORT = """\
missing  linked  HcclCommResume
present  linked  HcclGroupEnd
present  linked  aclInit
missing  linked  aclnnLinkedAndAbsent
missing  string  aclnnNamedAndAbsent
present  string  aclrtMalloc
missing  linked  rtLinkedAndAbsent
{}: uses 7 names, of which belay lacks 4
"""


class ScanTest(InstalledTest):
    def library(self):
        return self.compile("library.so", "-shared", "-fPIC", "-s", code=LIBRARY)

    def write(self, name, content):
        (self.scratch / name).write_bytes(content)
        return self.scratch / name

    def test_finds_linked_names_and_strings(self):
        for path in (self.library(), self.compile("object.o", "-c", code=LIBRARY)):
            result = run(self.belay, "scan", path)
            self.assertEqual((result.returncode, result.stdout), (1, REPORT.format(path)))

    def test_lists_only_the_missing_on_request(self):
        path = self.library()
        expected = [line for line in REPORT.format(path).splitlines() if line[:7] != "present"]
        self.assertEqual(run(self.belay, "scan", "--missing", path).stdout.splitlines(), expected)

    def test_succeeds_when_nothing_is_missing(self):
        code = "int aclFinalize(void); int main(void) { return aclFinalize(); }"
        program = self.compile("program", "-lascendcl", code=code)
        self.assertIn(
            "uses 1 name, of which belay lacks 0", self.output(self.belay, "scan", program)
        )

    def test_says_why_a_file_cannot_be_read(self):
        elf = self.library().read_bytes()
        os.mkfifo(self.scratch / "pipe")
        for path, message in [
            (self.scratch / "absent", "No such file"),
            (self.scratch, "not a regular file"),
            (self.scratch / "pipe", "not a regular file"),
            (self.write("empty", b""), "not an ELF file"),
            (self.write("script", b"#!/bin/sh\naclInit\n"), "not an ELF file"),
            (self.write("header", elf[:20]), "cut short"),
            (self.write("half", elf[: len(elf) // 2]), "cut short"),
            (self.write("nearly", elf[:-1]), "cut short"),
            (self.write("32-bit", elf[:4] + b"\1" + elf[5:]), "not a 64-bit"),
            (self.write("no-table", elf[:40] + bytes(8) + elf[48:]), "section table"),
        ]:
            with self.subTest(path.name):
                self.assert_refused(run(self.belay, "scan", path), f"{path}: ", message)

    def test_goes_on_after_a_bad_file(self):
        path = self.library()
        result = run(self.belay, "scan", self.scratch / "absent", path)
        self.assertEqual((result.returncode, result.stdout), (2, REPORT.format(path)))

    def test_answers_for_every_damaged_file(self):
        elf = self.library().read_bytes()
        (section_table,) = struct.unpack_from("<Q", elf, 40)
        # The header and the symbols come first, and the section table last.
        places = [*range(16, 1600, 4), *range(section_table, len(elf), 4)]
        generator = random.Random(os.environ.get("BELAY_TEST_SEED", "1"))
        paths = []
        for index in range(400):
            damaged = bytearray(elf)
            for place in generator.sample(places, 12):
                value = generator.choice([0, 2, 11, len(elf) - 1, 2**31, 2**32 - 1])
                struct.pack_into("<I", damaged, place, value)
            paths.append(self.write(f"damaged-{index}", damaged))
        result = run(self.belay, "scan", *paths)
        self.assertEqual(result.returncode, 2, result.stderr)
        for path in paths:
            self.assertEqual((result.stdout + result.stderr).count(f"{path}: "), 1)
