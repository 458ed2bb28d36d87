"""The manual's links, paths and make targets exist, and its tutorials do what they say."""

import os
import re
import shlex
import shutil
import subprocess
import unittest

from installed import SANITIZE, SOURCE, InstalledTest, run
from pages import FENCE, blocks, compare, steps

MANUAL = sorted((SOURCE / "docs").glob("*.md"))
PAGES = [*sorted(SOURCE.glob("*.md")), *MANUAL, *sorted((SOURCE / "tests").rglob("*.md"))]
SPAN = re.compile(r"`([^`]+)`")


def prose(page):
    return FENCE.sub("", page.read_text())


def links(page):
    """The relative links, each as a path and an anchor."""
    for target in re.findall(r"\]\(([^)\s]+)\)", SPAN.sub("", prose(page))):
        if "://" not in target:
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub names them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def named_targets(page):
    code = "\n".join(SPAN.findall(prose(page)) + blocks(page, "sh", "console", "yaml"))
    commands = re.findall(r"\bmake((?: [a-z][a-z-]*)+)", re.sub(r"#.*", "", code))
    return set(" ".join(commands).split())


def make_targets(preceded_by=""):
    pattern = rf"^{preceded_by}([a-z][a-z-]*):"
    return set(re.findall(pattern, (SOURCE / "Makefile").read_text(), re.MULTILINE))


class References(unittest.TestCase):
    def test_links_and_anchors_resolve(self):
        for page in PAGES:
            for path, anchor in links(page):
                with self.subTest(page=page.name, path=path, anchor=anchor):
                    self.assertTrue(path.exists())
                    if anchor:
                        self.assertIn(anchor, anchors(path))

    def test_the_readme_links_to_every_page(self):
        self.assertLessEqual(set(MANUAL), {path for path, _ in links(SOURCE / "README.md")})

    def test_source_paths_exist(self):
        source_path = r"(abi|bench|cmake|examples|packaging|src|tests|tools)/[\w./*-]*"
        for page in MANUAL:
            for span in SPAN.findall(prose(page)):
                if re.fullmatch(source_path, span):
                    with self.subTest(page=page.name, path=span):
                        self.assertTrue(any(SOURCE.glob(span.rstrip("/"))))

    def test_make_targets_exist(self):
        for page in PAGES:
            with self.subTest(page.name):
                self.assertLessEqual(named_targets(page), make_targets())

    def test_contributing_has_every_make_target_and_test_folder(self):
        page = SOURCE / "docs/contributing.md"
        in_the_help = make_targets(preceded_by="## .*\n")
        self.assertIn("test", in_the_help)
        self.assertLessEqual(in_the_help, named_targets(page))
        folders = {f"{path.name}/" for path in (SOURCE / "tests").glob("[a-z]*") if path.is_dir()}
        self.assertLessEqual(folders, set(SPAN.findall(prose(page))))

    def test_ci_runs_the_readme_s_make_targets(self):
        ci = re.findall(r"^step (\S+)", (SOURCE / ".ci/run").read_text(), re.MULTILINE)
        shown = re.findall(r"^make (\S+)", "".join(blocks("README.md", "sh")), re.MULTILINE)
        self.assertEqual(shown, ["demo", "test"])
        self.assertLessEqual(set(shown), set(ci))

    def test_the_operator_s_code_is_the_example_s(self):
        sources = "".join(path.read_text() for path in SOURCE.glob("examples/add_n/*.cpp"))
        shown = set("".join(blocks("docs/custom-operators.md", "cpp")).splitlines()) - {"  ..."}
        self.assertTrue(shown)
        self.assertLessEqual(shown, set(sources.splitlines()))


class Tutorials(InstalledTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.move("toolkit")  # A shell splits pkg-config's output at spaces.

    def enter(self, line):
        """Runs a line under the toolkit. Only `run` can start the programs of a cross build."""
        words = shlex.split(line)
        if words[0] == "belay":
            words = words[1:]
        elif words[0].startswith("./"):
            words = ["run", "--", *words]
        else:
            flags = "-Wall -Wextra -Werror" + (f" -fsanitize={SANITIZE}" if SANITIZE else "")
            words = ["run", "--", "bash", "-c", f'cc() {{ command "$CC" {flags} "$@"; }}; {line}']
        sanitize = f"-fsanitize={SANITIZE}" if SANITIZE else ""
        env = {"CC": os.environ["CC"], "CXX": os.environ["CXX"], "CXXFLAGS": sanitize}
        return run(self.belay, *words, cwd=self.scratch, env=env, stderr=subprocess.STDOUT)

    def follow(self, page):
        for line, shown in steps(page):
            compare(shown, self.enter(line), self.scratch)

    def test_a_first_program(self):
        (self.scratch / "square.c").write_text(*blocks("docs/runtime.md", "c"))
        self.follow("docs/runtime.md")

    def test_writing_an_operator(self):
        shutil.copytree(SOURCE / "examples/add_n", self.scratch / "examples/add_n")
        self.follow("docs/custom-operators.md")
