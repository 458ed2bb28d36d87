"""Each entry of tests/face/entries.md has a C name that exists and a test that uses it."""

import re
import unittest

from installed import SOURCE

ENTRY_COUNTS = {
    "Common types": 105,
    "Executor": 54,
    "AllocHostTensor": 16,
    "aclGetRawTensorAddr": 1,
    "ListTensorDesc": 11,
}


def read_sections():
    sections = re.split(r"^## ", (SOURCE / "tests/face/entries.md").read_text(), flags=re.M)
    return {
        section.split("\n")[0]: [
            [cell.strip(" `") for cell in row.split("|")[1:-1]]
            for row in re.findall(r"^\| `.*", section, flags=re.M)
        ]
        for section in sections[1:]
    }


def read_all(*patterns):
    return [path.read_text() for pattern in patterns for path in SOURCE.glob(pattern)]


class Reference(unittest.TestCase):
    def test_no_entry_is_missing(self):
        counts = {title: len({row[0] for row in rows}) for title, rows in read_sections().items()}
        self.assertEqual(counts, ENTRY_COUNTS)

    def test_every_entry_has_a_c_name_and_a_test(self):
        c_words = set(
            re.findall(r"\w+", "".join(read_all("include/belay/*.h", "include/aclnn/*.h")))
        )
        tests = read_all("tests/face/*.cpp", "tests/executor/*.c", "tests/toolkit/test_op*.py")
        for entry, c_name, test in (row for rows in read_sections().values() for row in rows):
            with self.subTest(entry):
                self.assertLessEqual(set(c_name.split(".")), c_words)
                files = [text for text in tests if re.search(rf"\({test}\)|def {test}\(", text)]
                self.assertTrue(test and files, f"no test program runs {test}")
                self.assertRegex(files[0], r"\b" + re.match(r"\w+", entry)[0] + r"\b")
