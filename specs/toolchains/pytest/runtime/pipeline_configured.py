"""A pytest that has read its settings and loaded its plugins, and forks for each run. PYTEST_DONT_REWRITE

It waits just before the first `conftest.py`, so every run still imports the project and collects its tests anew.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import marshal
import os
import signal
import sys
import threading
from collections.abc import Generator
from typing import Any, BinaryIO, NoReturn

import pipeline_caches
import pytest
from pipeline_forked import Request, Run, begin, finish, leave, run_pytest, set_argv
from pipeline_startup import TREE, is_in_tree

SETTINGS_FILES = ["pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg"]
START_SECONDS = 60


def configuration_of(file: str) -> str:
    """The folder from which on pytest can find settings for a test file."""
    folder = os.path.dirname(os.path.abspath(os.path.join(TREE, file)))
    while is_in_tree(folder) and not any(os.path.exists(f"{folder}/{name}") for name in SETTINGS_FILES):
        folder = os.path.dirname(folder)
    return folder


def send(pipe: BinaryIO, message: Any) -> None:  # noqa: ANN401
    data = marshal.dumps(message)
    pipe.write(len(data).to_bytes(8, "big") + data)
    pipe.flush()


def receive(pipe: BinaryIO) -> Any:  # noqa: ANN401
    """Raises `EOFError` if the other side has ended."""
    return marshal.loads(pipe.read(int.from_bytes(pipe.read(8), "big")))


class Configured:
    """The server's hold on that process."""

    def __init__(self, options: list[str], files: list[str], others: list[Configured]) -> None:
        (their_requests, requests), (answers, their_answers) = os.pipe(), os.pipe()
        self.requests, self.answers = open(requests, "wb"), open(answers, "rb")
        # What the server has compiled since the last request.
        self.compiled: dict[str, pipeline_caches.Compiled] = {}
        self.pid = os.fork()
        if self.pid == 0:
            for each in [self, *others]:
                each.close()
            Waiting(options, files, open(their_requests, "rb"), open(their_answers, "wb")).start()
        os.close(their_requests)
        os.close(their_answers)
        self.modules: set[str] = set()
        try:
            self.modules = receive(self.answers)
        except EOFError:
            self.stop()

    def ask(self, request: Request) -> dict[str, Any] | None:
        """None if pytest cannot wait there, as when a plugin is part of the project."""
        if self.requests.closed:
            return None
        try:
            send(self.requests, (tuple(request), list(self.compiled.values())))
            self.compiled.clear()
            answer, compiled = receive(self.answers)
        except (EOFError, OSError):
            self.stop()
            return {"breakdown": "crash", "log": "the process that had started the tests has ended\n"}
        pipeline_caches.code.learn(compiled)
        return dict(answer)

    def close(self) -> None:
        for pipe in (self.requests, self.answers):
            with contextlib.suppress(OSError):
                pipe.close()

    def stop(self) -> None:
        if not self.requests.closed:
            self.close()
            os.kill(self.pid, signal.SIGKILL)
            os.waitpid(self.pid, 0)


class Waiting:
    """The plugin in that process."""

    def __init__(self, options: list[str], files: list[str], requests: BinaryIO, answers: BinaryIO) -> None:
        self.options, self.files, self.requests, self.answers = options, files, requests, answers
        # These two are set in a child.
        self.run: Run | None = None
        self.own_pid = 0

    def start(self) -> NoReturn:
        try:
            nothing = os.open(os.devnull, os.O_RDWR)
            for stream in range(3):
                os.dup2(nothing, stream)
            os.close(nothing)
            signal.alarm(START_SECONDS)
            importlib.invalidate_caches()
            status = run_pytest([*self.options, *self.files], [self])
            if self.run:
                finish(status, self.run.answer.fileno(), self.own_pid)
        finally:
            leave()

    def wait_for_a_run(self) -> Run:
        """Returns only in a child."""
        signal.alarm(0)
        files = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
        if threading.active_count() > 1 or any(isinstance(file, str) and is_in_tree(file) for file in files):
            os._exit(0)
        sys.stdout.flush()
        gc.collect()
        send(self.answers, {name.partition(".")[0] for name in sys.modules})
        while True:
            fields, compiled = receive(self.requests)
            pipeline_caches.code.learn(compiled)
            # A collection in the child would otherwise copy every page.
            gc.freeze()
            run = Run(Request(*fields))
            if run.pid == 0:
                self.run, self.own_pid = run, os.getpid()
                self.requests.close()
                self.answers.close()
                return run
            answer = run.result()
            send(self.answers, (answer, run.compiled))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any, args: list[str]) -> Generator[None, None, None]:  # noqa: ANN401
        try:
            run = self.wait_for_a_run()
        except BaseException:
            os._exit(0)
        files = run.request.files()
        for arguments in (args, early_config.known_args_namespace.file_or_dir):
            arguments[:] = [*(it for it in arguments if it not in self.files), *files]
        object.__setattr__(early_config.invocation_params, "args", (*self.options, *files))
        set_argv([*self.options, *files])
        for plugin in begin(run.request, run.answer.fileno()):
            early_config.pluginmanager.register(plugin)
        yield
