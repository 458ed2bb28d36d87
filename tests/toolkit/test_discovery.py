"""CMake, pkg-config and man find a toolkit that was moved after installation."""

import re

from consumer import VERSION
from installed import InstalledTest


class DiscoveryTest(InstalledTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.move_to_a_path_that_build_tools_take()

    def test_find_package(self):
        self.assert_cmake_builds_the_demo("env", f"CMAKE_PREFIX_PATH={self.root}")

    def test_find_package_takes_any_version_up_to_this_one(self):
        folder = self.copy_demo()
        launcher = (self.belay, "run")
        self.assertEqual(self.configure_demo(folder, *launcher, wanted="0.0.1").returncode, 0)
        result = self.configure_demo(folder, *launcher, wanted="999")
        self.assertNotEqual(result.returncode, 0)
        self.assertIn(f"version: {VERSION}", result.stderr)

    def test_pkg_config(self):
        self.assert_pkg_config_builds_the_demo(self.belay, "run")

    def test_the_man_page_is_valid_and_has_every_command_and_option(self):
        page = self.root / "share/man/man1/belay.1"
        self.output("mandoc", "-Tlint", "-Wwarning", page)
        text = re.sub(".\b", "", self.output("mandoc", "-Tascii", "-Owidth=500", page))
        self.assertIn(f"belay {VERSION}", text)
        for name in re.findall(r"^  (\w+) ", self.output(self.belay, "--help"), re.MULTILINE):
            self.assertIn(f"belay {name}", text)
            usage = self.output(self.belay, name, "--help")
            for word in re.findall(r"--[a-z][a-z-]+|BELAY_\w+", usage):
                self.assertRegex(text, rf"{word}(?![\w-])")
