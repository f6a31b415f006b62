"""A pytest plugin that picks tests by their whole node ids, and reports each under that id. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import glob
import os
import re
import traceback
from collections.abc import Callable, Generator
from types import FrameType, FunctionType
from typing import Any

import pytest
from pipeline_startup import TREE, is_in_tree

REPORT = os.path.join(TREE, ".pytest_cache", "pipeline.xml")
LONGEST_MESSAGE = 4000
DETAILED_FAILURES = 10


class Results:
    def __init__(self) -> None:
        self.passed: set[str] = set()
        self.failures: list[dict[str, str]] = []
        self.seconds: dict[str, float] = {}
        # Whether every test that was collected ran to its end.
        self.complete = False
        # Whether a test that was asked for by its id was not found.
        self.unknown = False


class Order:
    """What the resident runner asks for. It gives pytest only the files, and reads `results` in place of the report."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self.stops_at_failure = False
        self.when_collected: Callable[[], object] = lambda: None


results = Results()
order = Order()
# By file, the ids that were asked for. The file's own name stands for all its tests.
_asked: dict[str, list[str]] = {}
# For each file of which only some tests were asked for, the names of their functions and classes.
_asked_parts: dict[str, set[str]] = {}
_asked_ids: set[str] = set()
_unfinished: set[str] = set()


def is_set_up(frame: FrameType) -> bool:
    """unittest's set-ups run as part of the test. An import is one too, unless the module runs as a script."""
    if frame.f_code.co_name in ("setUp", "asyncSetUp"):
        return True
    is_module = frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") != "__main__"
    return (
        is_module
        and frame.f_code.co_filename == frame.f_globals.get("__file__")
        and is_in_tree(frame.f_code.co_filename)
    )


def describe(error: BaseException, in_set_up: bool) -> dict[str, str]:
    """The trace lists the frames in the tree, innermost first."""
    kind = type(error)
    module = "" if kind.__module__ == "builtins" else f"{kind.__module__}."
    try:
        message = str(error)
    except Exception:
        message = ""
    frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    own = [(path, line) for path, line in reversed(frames) if not path.startswith("<") and is_in_tree(path)]
    trace = "\n".join(f"{os.path.relpath(path, TREE)}:{line}" for path, line in own[:64])
    if in_set_up or any(is_set_up(frame) for frame, _ in traceback.walk_tb(error.__traceback__)):
        trace += "\nin a set-up or an import"
    return {"kind": module + kind.__name__, "message": message[:LONGEST_MESSAGE], "trace": trace}


def write_report(text: str) -> None:
    os.makedirs(os.path.dirname(REPORT), exist_ok=True)
    with open(REPORT, "w", encoding="utf-8", errors="backslashreplace") as file:
        file.write(text)


def as_xml() -> str:
    def escaped(text: str) -> str:
        return re.sub(r"""[<>&"\t\n\r]""", lambda found: f"&#{ord(found[0])};", text)

    seconds = dict(results.seconds)

    def case(test: str, body: str) -> str:
        return f'<testcase name="{escaped(test)}" time="{seconds.pop(test, 0):.6f}">{body}</testcase>\n'

    failure = '<failure type="{kind}" message="{message}">{trace}</failure>'
    cases = [case(it["test"], failure.format_map({k: escaped(v) for k, v in it.items()})) for it in results.failures]
    cases += [case(test, "") for test in sorted(results.passed)]
    return f"<testsuite>\n{''.join(cases)}</testsuite>\n"


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: Any, args: list[str]) -> Generator[None, None, None]:  # noqa: ANN401
    # A few tests never reach the share of coverage that a project demands of all.
    if hasattr(early_config.known_args_namespace, "no_cov"):
        early_config.known_args_namespace.no_cov = True
        args.append("--no-cov")
    yield


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, None, None]:
    if hasattr(config.option, "numprocesses"):
        config.option.numprocesses, config.option.dist = 0, "no"
    yield


@pytest.hookimpl(hookwrapper=True)
def pytest_collection(session: pytest.Session) -> Generator[None, None, None]:
    """Has whole files collected, since pytest would run nothing at all if one id were unknown."""
    config = session.config
    if not order.names:
        # If the process dies, this is what it leaves.
        write_report("<testsuite>")
    given = set(config.invocation_params.args)
    for test in order.names or [it for it in config.args if it in given]:
        path, separator, name = test.partition("::")
        file = os.path.relpath(path, TREE)
        _asked.setdefault(file, []).append(file + separator + name)
    if _asked:
        config.args = [os.path.join(TREE, file) for file in _asked if os.path.exists(os.path.join(TREE, file))]
    else:
        add_unittest_files(config)
    if not any("::" in test for tests in _asked.values() for test in tests):
        config.option.doctestmodules = False
    for file, tests in _asked.items():
        _asked_ids.update(tests)
        if file not in tests:
            _asked_parts[os.path.join(TREE, file)] = {part for it in tests for part in it.partition("[")[0].split("::")}
    yield


def is_for_unittest(path: str) -> bool:
    """Whether a file among the tests has a class for `unittest`, which finds more files than pytest does."""
    relative = os.path.relpath(path, TREE)
    is_among_tests = re.search(r"(^|/)tests?(/.*)?\.py$", relative)
    if not is_among_tests or re.search(r"(^|/)(test_[^/]*|[^/]*_test|__\w+__|conftest)\.py$", relative):
        return False
    with open(path, "rb") as file:
        return re.search(rb"(?ms)^class \w+\([\w., ]*TestCase\b.*^\s+(async )?def test", file.read()) is not None


def add_unittest_files(config: pytest.Config) -> None:
    """For a project that says nothing of pytest's files."""
    if config.getini("python_files") != ["test_*.py", "*_test.py"] or config.getini("testpaths"):
        return
    for top, folders, names in os.walk(TREE):
        folders[:] = [it for it in folders if not it.startswith(".")]
        for path in filter(is_for_unittest, (os.path.join(top, name) for name in names)):
            config.addinivalue_line("python_files", glob.escape(path))


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(collector: Any, name: str, obj: object) -> list[pytest.Item] | None:  # noqa: ANN401
    """Making a test of each function would cost more than running the few that were asked for."""
    parts = _asked_parts.get(str(getattr(collector, "path", "")))
    is_other = parts is not None and name not in parts
    if not is_other or type(obj) is not FunctionType or not collector.funcnamefilter(name):
        return None
    return None if any(node.nodeid in _asked_ids for node in collector.listchain()) else []


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    def is_wanted(item: pytest.Item) -> bool:
        file, *names = item.nodeid.partition("[")[0].split("::")
        around = ("::".join([file, *names[: n + 1]]) for n in range(len(names)))
        if item.nodeid in _asked_ids or not _asked_ids.isdisjoint(around):
            return True
        # Doctests and the checks of linters' plugins have no test file that could be withheld.
        return isinstance(item, pytest.Function) and (file in _asked_ids or file not in _asked)

    items[:] = filter(is_wanted, items)


def pytest_collection_finish(session: pytest.Session) -> None:
    _unfinished.update(item.nodeid for item in session.items)
    results.complete = True
    order.when_collected()
    if len(order.names) > 1:
        results.unknown = any("::" in test and test not in _unfinished for test in _asked_ids)


def pytest_collectreport(report: pytest.CollectReport) -> None:
    """What cannot be collected fails, and so does each test that was asked for in it."""
    if not report.failed:
        return
    lines = [line for line in report.longreprtext.splitlines() if line.strip()]
    message = ([it for it in lines if it.startswith("E ")] or lines or [""])[-1]
    where = report.nodeid
    asked = [test for tests in _asked.values() for test in tests]
    inside = [test for test in asked if test == where or test.startswith((f"{where}::", f"{where}/"))]
    for test in inside or [where]:
        failure = {"kind": "CollectionError", "message": re.sub("^E +", "", message), "trace": ""}
        results.failures.append({"test": test, **failure})


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
    # pytest's own tracebacks parse each frame's file. For hundreds of failures, that would pass for a timeout.
    style = item.config.getoption("tbstyle", None)
    if len(results.failures) >= DETAILED_FAILURES and style in ("auto", "long", "short"):
        item.config.option.tbstyle = "native"
    report = (yield).get_result()
    error = call.excinfo.value if call.excinfo else None
    if report.failed:
        # Without an exception, a strict `xfail` has passed.
        unexpected = {"kind": "UnexpectedPass", "message": report.longreprtext[:LONGEST_MESSAGE], "trace": ""}
        report.pipeline_failure = unexpected if error is None else describe(error, call.when == "setup")
        if order.stops_at_failure:
            item.session.shouldfail = "stopping at the first failure"
            _unfinished.clear()
    # Any code can call `pytest.xfail()`, so only a failure that the test declares is as expected.
    declares = getattr(getattr(item, "obj", None), "__unittest_expecting_failure__", False)
    report.pipeline_expected = hasattr(report, "wasxfail") and (
        declares or not isinstance(error, pytest.xfail.Exception)
    )


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    test = report.nodeid
    results.seconds[test] = results.seconds.get(test, 0) + report.duration
    if report.failed or str(report.outcome) == "rerun":
        unknown = {"kind": "Failed", "message": report.longreprtext[:LONGEST_MESSAGE], "trace": ""}
        results.failures.append({"test": test, **getattr(report, "pipeline_failure", unknown)})
    elif report.when == "call":
        # Subtests report before their test does.
        passes = report.passed or getattr(report, "pipeline_expected", False)
        (results.passed.add if passes else results.passed.discard)(test)
    if report.when == "teardown":
        _unfinished.discard(test)


def pytest_terminal_summary(terminalreporter: Any) -> None:  # noqa: ANN401
    for failure in results.failures:
        if failure["kind"] == "CollectionError":
            terminalreporter.write_line(f"cannot import {failure['test'].partition('::')[0]}: {failure['message']}")


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish(session: pytest.Session) -> None:
    codes = pytest.ExitCode
    # Finding no test is no crash. It shows in the report, where no test passes.
    if session.exitstatus == codes.NO_TESTS_COLLECTED:
        session.exitstatus = codes.OK
    if session.exitstatus == codes.OK and results.failures:
        session.exitstatus = codes.TESTS_FAILED
    results.complete &= not _unfinished and session.exitstatus in (codes.OK, codes.TESTS_FAILED)
    if results.complete and not order.names:
        write_report(as_xml())
