"""The resident runner: a process that has imported pytest and never the project. Each run is a fork.

Usage: python -m pipeline_resident serve|check PYTEST_ARGUMENTS...
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import json
import marshal
import os
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any, NoReturn

import pipeline_caches
import pipeline_shortcuts
import pipeline_startup
import pytest
from _pytest.config import default_plugins
from pipeline_configured import Configured, configuration_of
from pipeline_forked import Request, Run, leave, run_to_the_end
from pipeline_startup import ROOTS, TREE, is_in_tree

CONFIGURATIONS_KEPT = 4
# Importing and collecting get this much more time at first, and later this many times what they have taken.
FIRST_START_SECONDS = 60
START_FACTOR = 3
# pytest imports these as it runs.
LATE_IMPORTS = [
    *("pdb", "unittest", "faulthandler", "getpass", "difflib", "readline", "packaging.version"),
    *("pygments.lexers.python", "pygments.lexers.diff"),
]


def warm_up() -> None:
    for name in [*(f"_pytest.{plugin}" for plugin in default_plugins), *LATE_IMPORTS]:
        with contextlib.suppress(ImportError):
            importlib.import_module(name)
    for name, module in list(sys.modules.items()):
        if is_in_tree(getattr(module, "__file__", None) or "/"):
            sys.exit(f"pytest itself imports the project's module {name}")
    pipeline_shortcuts.remember_own_fixtures()
    gc.collect()
    gc.freeze()


def module_names(path: str) -> set[str]:
    """The top-level modules that a file may be, or be part of."""
    return {os.path.relpath(path, root).partition("/")[0].partition(".")[0] for root in [TREE, *ROOTS]} - {"__main__"}


class Server:
    def __init__(self, options: list[str]) -> None:
        # The usual style parses the source of every frame.
        self.options = [*options, "--continue-on-collection-errors", "--tb=native"]
        if int(pytest.__version__.partition(".")[0]) >= 6:
            self.options.append("--no-header")
        self.configured: dict[str, Configured] = {}
        # The edited files that are not Python. Any of them may configure pytest.
        self.settings: dict[str, bytes | None] = {}
        self.is_traced = False
        self.files_run: set[str] = set()
        self.longest_start = 0.0

    def build(self, edited: list[str]) -> dict[str, Any]:
        paths = [os.path.join(TREE, path) for path in edited if path]
        texts = {path: Path(path).read_bytes() if os.path.isfile(path) else None for path in paths}
        settings = {path: text for path, text in texts.items() if not path.endswith(".py")}
        sources = {path: text for path, text in texts.items() if path.endswith(".py")}
        names = {name for path in sources for name in module_names(path)}
        # A new process would import such a file in place of a module that this one has.
        if not names.isdisjoint(sys.modules):
            return {"unsupported": True}
        for key, configured in list(self.configured.items()):
            if settings != self.settings or not names.isdisjoint(configured.modules):
                self.configured.pop(key).stop()
        self.settings = settings
        self.is_traced = any(b"_pipeline_probe(" in text for text in sources.values() if text)
        for path, text in sources.items():
            relative = os.path.relpath(path, TREE)
            if text is not None and relative not in pipeline_startup.UNPARSED:
                try:
                    self.compile(path, text)
                except (SyntaxError, ValueError, RecursionError) as error:
                    return {"breakdown": "build-error", "log": f"cannot import {relative}: {error}\n"}
        return {}

    def compile(self, path: str, source: bytes) -> None:
        if source in pipeline_caches.code.known.get(path, {}):
            return
        with warnings.catch_warnings(record=True) as raised:
            warnings.simplefilter("always")
            entry = (path, source, marshal.dumps(pipeline_startup.compile_source(source, path)))
        # The project's settings may make an error of a warning.
        if not raised:
            pipeline_caches.code.learn([entry])
            for configured in self.configured.values():
                configured.compiled[path] = entry

    def test_by_settings(self, request: Request) -> dict[str, Any]:
        """One session has one set of settings, and a file must run under its own."""
        folders = {file: configuration_of(file) for file in request.files()}
        groups: dict[str, list[str]] = {}
        for name in request.names:
            groups.setdefault(folders[name.partition("::")[0]], []).append(name)
        whole: dict[str, Any] = {"passed": [], "failures": [], "seconds": 0.0, "log": ""}
        for names in groups.values():
            answer = self.test(request._replace(names=names))
            if "breakdown" in answer:
                return answer
            if not answer["passed"] and not answer["failures"]:
                return {"breakdown": "missing", "log": answer["log"]}
            whole = {key: value + answer[key] for key, value in whole.items()}
            if request.mode == "first" and whole["failures"]:
                break
        return whole

    def test(self, request: Request) -> dict[str, Any]:
        answer = None if request.mode == "fresh" else self.configured_for(request).ask(request)
        if answer is not None:
            return answer
        run = Run(request)
        if run.pid != 0:
            return run.result()
        if request.mode == "fresh":
            self.start_anew(run)
        run_to_the_end(request, self.options, run.answer.fileno())

    def start_anew(self, run: Run) -> NoReturn:
        """Forks share their addresses, and so the hashes of objects without a `__hash__`."""
        try:
            handed = tempfile.TemporaryFile()
            marshal.dump((tuple(run.request), self.options, pipeline_caches.code.known), handed)
            handed.seek(0)
            files = [run.answer.fileno(), handed.fileno()]
            for file in files:
                os.set_inheritable(file, True)
            os.execv(sys.executable, [sys.executable, "-m", "pipeline_resident", "anew", *map(str, files)])
        finally:
            leave()

    def configured_for(self, request: Request) -> Configured:
        key = configuration_of(request.files()[0])
        if key not in self.configured:
            if len(self.configured) == CONFIGURATIONS_KEPT:
                self.configured.pop(next(iter(self.configured))).stop()
            self.configured[key] = Configured(self.options, request.files(), list(self.configured.values()))
        return self.configured[key]

    def answer(self, verb: str, rest: str) -> dict[str, Any]:
        if verb == "build":
            return self.build(rest.split("\t"))
        mode, milliseconds, most_bytes, names = rest.split("\t", 3)
        listed = names.split("\t") if verb == "some" else [names]
        seconds, started = int(milliseconds) / 1000, time.monotonic()
        files = {name.partition("::")[0] for name in listed}
        to_start = START_FACTOR * self.longest_start if files <= self.files_run else FIRST_START_SECONDS
        answer = self.test_by_settings(
            Request(listed, seconds, seconds + to_start, int(most_bytes), mode, self.is_traced)
        )
        self.files_run |= files
        if answer.get("passed") and not answer["failures"]:
            self.longest_start = max(self.longest_start, time.monotonic() - started - answer["seconds"])
        return answer

    def serve(self) -> None:
        with open(os.dup(0), "rb") as requests:
            for line in requests:
                verb, _, rest = os.fsdecode(line[:-1]).partition("\t")
                text = json.dumps(self.answer(verb, rest), ensure_ascii=False)
                sys.stdout.buffer.write(text.encode(errors="replace") + b"\n")
                sys.stdout.flush()
        for configured in self.configured.values():
            configured.stop()


def main(mode: str, arguments: list[str]) -> None:
    if mode == "anew":
        with open(int(arguments[1]), "rb") as handed:
            fields, options, pipeline_caches.code.known = marshal.loads(handed.read())
        run_to_the_end(Request(*fields), options, int(arguments[0]))
    warm_up()
    if mode == "serve":
        Server(arguments).serve()


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
