"""One run of pytest in a forked process, and the parent's watch over it."""

from __future__ import annotations

import atexit
import contextlib
import importlib
import marshal
import os
import select
import shutil
import signal
import sys
import tempfile
import threading
import time
import traceback
from typing import Any, NamedTuple, NoReturn

import pipeline_caches
import pipeline_markers
import pipeline_report
import pipeline_shortcuts
import pytest

LOG_BYTES = 64 << 10
# The first byte of an answer is written as soon as the tests start.
STARTED = b"+"


class Request(NamedTuple):
    names: list[str]
    # The time for the tests. Importing and collecting them is no part of it, as in pytest's own report.
    seconds: float
    seconds_to_start: float
    most_bytes: int
    # `warm` or `fresh` for one name, and `first` or `all` for a list.
    mode: str
    is_traced: bool

    def files(self) -> list[str]:
        return list(dict.fromkeys(name.partition("::")[0] for name in self.names))


class Run:
    """Both processes go on from the making of this. In the child, `pid` is 0."""

    def __init__(self, request: Request) -> None:
        self.request, self.started = request, time.monotonic()
        self.tests_started: float | None = None
        # What the child has compiled.
        self.compiled: list[pipeline_caches.Compiled] = []
        self.answer = tempfile.TemporaryFile()
        self.output, into = os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            os.setsid()
            nothing = os.open(os.devnull, os.O_RDONLY)
            for source, target in [(nothing, 0), (into, 1), (into, 2)]:
                os.dup2(source, target)
            os.close(nothing)
            os.close(self.output)
        os.close(into)

    def result(self) -> dict[str, Any]:
        """For the parent."""
        broken, log = self.watch()
        os.close(self.output)
        with self.answer:
            self.answer.seek(0)
            written = self.answer.read()[len(STARTED) :]
        # It would tell the next run which tests failed in this one.
        shutil.rmtree(os.path.dirname(pipeline_report.REPORT), ignore_errors=True)
        if broken or not written:
            return {"breakdown": broken or "crash", "log": log}
        status, found, self.compiled, patterns = marshal.loads(written)
        pipeline_caches.code.learn(self.compiled)
        pipeline_caches.patterns.learn(patterns)
        if status == pytest.ExitCode.USAGE_ERROR and "ImportError while loading conftest " in log:
            return {"breakdown": "build-error", "log": log}
        if any(it["kind"] == "MemoryError" for it in found["failures"]):
            return {"breakdown": "out-of-memory", "log": log}
        if not found["complete"] or (status != pytest.ExitCode.OK and not found["failures"]):
            return {"breakdown": "crash", "log": log}
        if found["unknown"] and not found["failures"]:
            return {"breakdown": "missing", "log": log}
        return {"passed": found["passed"], "failures": found["failures"], "seconds": found["seconds"], "log": log}

    def deadline(self) -> float:
        if self.tests_started is None and os.fstat(self.answer.fileno()).st_size > 0:
            self.tests_started = time.monotonic()
        if self.tests_started is None:
            return self.started + self.request.seconds_to_start
        return self.tests_started + self.request.seconds

    def watch(self) -> tuple[str | None, str]:
        """Waits for the child, and ends all that it started. Gives the limit that it broke, and its last output."""
        child, output, most_bytes = self.pid, self.output, self.request.most_bytes
        log, printed, broken, is_open = b"", 0, None, True
        while not broken:
            has_ended = os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None
            if is_open and select.select([output], [], [], 0 if has_ended else 0.05)[0]:
                chunk = os.read(output, LOG_BYTES)
                log, printed, is_open = (log + chunk)[-LOG_BYTES:], printed + len(chunk), bool(chunk)
            elif has_ended:
                break
            elif not is_open:
                time.sleep(0.0005)
            if printed > most_bytes:
                broken = "output-flood"
            elif time.monotonic() > self.deadline():
                broken = "timeout"
        for kill in (os.killpg, os.kill):
            with contextlib.suppress(ProcessLookupError):
                kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        return broken, log.decode(errors="replace")


def begin(request: Request, answer: int) -> list[object]:
    """Readies the child, before it runs any of the project's code. Gives the plugins that it needs."""
    importlib.invalidate_caches()
    pipeline_caches.code.install()
    pipeline_caches.patterns.install()
    if request.mode != "fresh":
        pipeline_shortcuts.look_only_at(request.files())
    pipeline_report.order.when_collected = lambda: os.pwrite(answer, STARTED, 0)
    pipeline_report.order.names = request.names
    pipeline_report.order.stops_at_failure = request.mode == "first"
    return [pipeline_markers.Markers()] if request.is_traced else []


def set_argv(arguments: list[str]) -> None:
    sys.argv = [os.path.join(os.path.dirname(pytest.__file__), "__main__.py"), *arguments]


def run_pytest(arguments: list[str], plugins: list[object]) -> int:
    """Runs as `python -m pytest` would."""
    set_argv(arguments)
    try:
        return int(pytest.main(arguments, plugins))
    except Exception:
        # pytest can fail after its report, as when a test has closed `sys.stdout`. Python then exits with 1.
        traceback.print_exc()
        return 1


def finish(status: int, answer: int, own_pid: int) -> None:
    """Writes the results to the file `answer`, unless this is a process that a test has forked."""
    # The interpreter would do both before it ends, and either may hang or fail.
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    if os.getpid() == own_pid:
        pipeline_markers.flush()
        results = pipeline_report.results
        found = {**vars(results), "passed": sorted(results.passed), "seconds": sum(results.seconds.values())}
        with open(answer, "wb") as file:
            file.write(STARTED)
            marshal.dump((status, found, pipeline_caches.code.new, pipeline_caches.patterns.new), file)


def leave() -> NoReturn:
    """For a `finally`, since a child must never return into its parent's code."""
    with contextlib.suppress(BaseException):
        if sys.exc_info()[0]:
            traceback.print_exc()
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(0)


def run_to_the_end(request: Request, options: list[str], answer: int) -> NoReturn:
    own_pid = os.getpid()
    try:
        os.set_inheritable(answer, False)
        finish(run_pytest([*options, *request.files()], begin(request, answer)), answer, own_pid)
    finally:
        leave()
