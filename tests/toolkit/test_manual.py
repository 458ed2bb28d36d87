"""The manual's links, paths and make targets exist, and its first program does what it says."""

import os
import re
import shlex
import subprocess
import unittest

from installed import SANITIZE, SOURCE, InstalledTest, run

MANUAL = sorted((SOURCE / "docs").glob("*.md"))
PAGES = [SOURCE / "README.md", *MANUAL, *sorted((SOURCE / "tests").rglob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SPAN = re.compile(r"`([^`]+)`")


def blocks(page, *languages):
    return [code for language, code in FENCE.findall(page.read_text()) if language in languages]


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


class GettingStarted(InstalledTest):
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
        env = {"CC": os.environ["CC"]}
        return run(self.belay, *words, cwd=self.scratch, env=env, stderr=subprocess.STDOUT)

    def test_commands_print_what_the_page_shows(self):
        page = SOURCE / "docs/getting-started.md"
        self.move("toolkit")  # A shell splits pkg-config's output at spaces.
        (self.scratch / "square.c").write_text(*blocks(page, "c"))
        steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", "".join(blocks(page, "console")), re.M)
        self.assertTrue(steps)
        for line, shown in steps:
            result = self.enter(line)
            self.assertEqual(result.returncode, 66 if "finding" in shown else 0, result.stdout)
            self.assertLessEqual(set(shown.splitlines()) - {"..."}, set(result.stdout.splitlines()))
