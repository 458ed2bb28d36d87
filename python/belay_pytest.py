"""A pytest plugin: runs a suite under the checker, as one or several chips.

Wherever belay is the selected toolkit, pytest finds it. With none of its options or markers it does
nothing.
"""

from __future__ import annotations

import argparse
import contextlib
import ctypes
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

TALLY = "BELAY_CHECK_TALLY"  # names a file to which every checked process adds its reports
MARKERS = (
    "belay_devices(count): the test needs this many devices",
    "belay_finding(rule, ...): under --belay-check, the test must cause these findings",
)


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("belay").addoption
    add("--belay-check", action="store_true", help="fail each test that causes a finding")
    add(
        "--belay-chip",
        action="append",
        default=[],
        metavar="NAMES",
        help="run the suite as each of these chips, such as A2,310P",
    )
    add("--belay-devices", metavar="COUNT", help="by default, the most that a test is marked with")
    add("--belay-this-chip", help=argparse.SUPPRESS)


def chips_of(options: argparse.Namespace) -> list[str]:
    names = re.findall(r"[^,\s]+", options.belay_this_chip or ",".join(options.belay_chip))
    return list(dict.fromkeys(names))


def start_belay(**settings: str) -> None:
    """Reports a wrong setting before any test does, and begins a SARIF log if one is asked for."""
    command = Path(os.environ["ASCEND_HOME_PATH"], "bin/belay"), "run", "--", "true"
    ended = subprocess.run(command, env={**os.environ, **settings}, capture_output=True, text=True)
    if ended.returncode != 0:
        raise pytest.UsageError(ended.stderr.strip())


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A conftest.py may start the runtime, which reads its settings once."""
    options = early_config.known_args_namespace
    chips = chips_of(options)
    if options.belay_devices:
        os.environ["BELAY_DEVICE_COUNT"] = options.belay_devices
    if options.belay_check:
        os.environ["BELAY_CHECK"] = f"{os.environ.get('BELAY_CHECK', '')},1"
    keeping_the_log = {"BELAY_CHECK_SARIF": ""} if TALLY in os.environ else {}
    if chips or options.belay_devices or options.belay_check:
        for chip in chips or [os.environ.get("BELAY_SOC", "")]:
            start_belay(BELAY_SOC=chip, **keeping_the_log)
    if len(chips) == 1:
        os.environ["BELAY_SOC"] = chips[0]
    if options.belay_check:
        early_config.pluginmanager.register(Findings(early_config))


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    """A process has one chip, so each gets a run of its own."""
    chips = chips_of(config.option)
    if len(chips) < 2:
        return None
    capture = config.pluginmanager.getplugin("capturemanager")
    statuses = {}
    with capture.global_and_fixture_disabled() if capture else contextlib.nullcontext():
        for chip in chips:
            more = [f"--belay-this-chip={chip}"]
            if xml := getattr(config.option, "xmlpath", None):
                more.append(f"--junitxml={os.path.splitext(xml)[0]}-{chip}.xml")
            print(f"belay: as the {chip}", flush=True)
            command = [sys.executable, "-m", "pytest", *more[:1], *config.invocation_params.args]
            statuses[chip] = subprocess.call([*command, *more[1:]])
        words = [f"{chip} {'failed' if status else 'passed'}" for chip, status in statuses.items()]
        print(f"belay: {', '.join(words)}", flush=True)
    config._ensure_unconfigure()
    return next(filter(None, statuses.values()), 0)


def pytest_configure(config: pytest.Config) -> None:
    for marker in MARKERS:
        config.addinivalue_line("markers", marker)


def devices_needed(item: pytest.Item) -> int:
    marker = item.get_closest_marker("belay_devices")
    if not marker:
        return 0
    counts = [*marker.args, *marker.kwargs.values()]
    if len(counts) != 1 or not isinstance(counts[0], int) or counts[0] < 1:
        raise pytest.UsageError(f"{item.nodeid}: belay_devices has {counts}, but takes one count")
    return counts[0]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    if most := max(map(devices_needed, items), default=0):
        os.environ.setdefault("BELAY_DEVICE_COUNT", str(most))


def pytest_runtest_setup(item: pytest.Item) -> None:
    if needed := devices_needed(item):
        import acl

        count, code = acl.rt.get_device_count()
        if code != 0:
            pytest.fail(acl.get_recent_err_msg(), pytrace=False)
        if count < needed:
            pytest.skip(
                f"it needs {needed} devices, but has {count}: pass --belay-devices {needed}"
            )


class Findings:
    """Takes the reports that each phase of a test has added to the tally."""

    def __init__(self, config: pytest.Config) -> None:
        # Sharing the file of `belay run --check` lets it count what comes after the last test.
        if TALLY not in os.environ or "PYTEST_XDIST_WORKER" in os.environ:
            descriptor, name = tempfile.mkstemp(prefix="belay-check-")
            os.close(descriptor)
            os.environ[TALLY] = name
            config.add_cleanup(lambda: os.unlink(name))
        self.path = Path(os.environ[TALLY])
        self.library = ctypes.CDLL("libbelay.so")
        self.start = self.position = self.path.stat().st_size
        self.outside: list[str] = []

    def take(self) -> list[str]:
        with self.path.open("rb") as file:
            file.seek(self.position)
            text = file.read().decode(errors="replace")
            self.position = file.tell()
        return re.findall(r"^belay: .*\n(?: .*\n)*", text, re.M)

    def watch(self, item: pytest.Item, expected: set[str]) -> Generator[None, Any, Any]:
        self.outside += self.take()
        self.library.belay_checker_repeat_reports()
        try:
            result = yield
            # The checker delays work, and torch-npu queues calls.
            npu = getattr(sys.modules.get("torch_npu"), "npu", None)
            if npu and npu.is_initialized():
                npu.synchronize()
        except BaseException:
            item.add_report_section("call", "belay findings", "".join(self.take()))
            raise
        rules = [(report.split(": ")[1], report) for report in self.take()]
        allowed = {rule for marker in item.iter_markers("belay_finding") for rule in marker.args}
        faults = [report for rule, report in rules if rule not in allowed]
        faults += [f"no {it} finding was made\n" for it in sorted(expected - set(dict(rules)))]
        if faults:
            pytest.fail("".join(faults), pytrace=False)
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, Any, Any]:
        return (yield from self.watch(item, set()))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, Any, Any]:
        expected = {rule for marker in item.iter_markers("belay_finding") for rule in marker.args}
        return (yield from self.watch(item, expected))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, Any, Any]:
        return (yield from self.watch(item, set()))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self.outside += self.take()
        os.truncate(self.path, self.start)  # they have failed their tests, or were expected
        if self.outside and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self.outside:
            terminalreporter.section("belay findings outside any test", red=True)
            terminalreporter.write("".join(self.outside))
