"""The resident runner: a process that has imported pytest and never the project, and forks for each request.

Usage: python -m pipeline_resident serve|check PYTEST_ARGUMENTS...
"""

from __future__ import annotations

import atexit
import contextlib
import gc
import importlib
import json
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
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import pipeline_report
import pipeline_startup
import pytest
from _pytest.assertion import rewrite
from _pytest.config import default_plugins
from pipeline_startup import ROOTS, TREE, is_in_tree

LOG_BYTES = 64 << 10
VERSIONS_KEPT = 3
# pytest imports these as it runs.
LATE_IMPORTS = ["pdb", "unittest", "faulthandler", "getpass", "difflib", "packaging.version", "pygments.lexers.python"]


class CodeCache:
    """Compiled files by their whole text, so that no edit can get the code of another. Children fill it."""

    def __init__(self) -> None:
        self.known: dict[str, dict[bytes, bytes]] = {}
        self.new: list[tuple[str, bytes, bytes]] = []

    def get(self, key: str, source: bytes, make: Callable[[], Any]) -> Any:  # noqa: ANN401
        if source in self.known.get(key, {}):
            return marshal.loads(self.known[key][source])
        made = make()
        self.new.append((key, source, marshal.dumps(made)))
        return made

    def learn(self, entries: list[tuple[str, bytes, bytes]]) -> None:
        for key, source, code in entries:
            versions = self.known.setdefault(key, {})
            versions[source] = code
            # The first is mostly the clean one, which comes back after every edit.
            if len(versions) > VERSIONS_KEPT:
                del versions[list(versions)[1]]

    def install(self) -> None:
        compile_source, rewrite_test = pipeline_startup.compile_source, rewrite._rewrite_test

        def compiled(source: bytes, path: str) -> Any:  # noqa: ANN401
            return self.get(path, source, lambda: compile_source(source, path))

        def rewritten(path: Path, config: pytest.Config) -> tuple[None, Any]:
            # The first item serves only to write a `.pyc`.
            return None, self.get(f"{path} asserts", path.read_bytes(), lambda: rewrite_test(path, config)[1])

        pipeline_startup.compile_source = compiled
        rewrite._rewrite_test = rewritten  # type: ignore[assignment]


def warm_up() -> None:
    for name in [*(f"_pytest.{plugin}" for plugin in default_plugins), *LATE_IMPORTS]:
        with contextlib.suppress(ImportError):
            importlib.import_module(name)
    for name, module in list(sys.modules.items()):
        if is_in_tree(getattr(module, "__file__", None) or "/"):
            sys.exit(f"pytest itself imports the project's module {name}")
    gc.collect()
    gc.freeze()


def build(paths: list[str]) -> dict[str, Any]:
    for path in (os.path.join(TREE, it) for it in paths if it.endswith(".py")):
        names = [os.path.relpath(path, root).partition("/")[0].partition(".")[0] for root in [TREE, *ROOTS]]
        # A new process would import this file in place of a module that this one has.
        if any(name in sys.modules and name != "__main__" for name in names):
            return {"unsupported": True}
        if os.path.isfile(path) and os.path.relpath(path, TREE) not in pipeline_startup.UNPARSED:
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    compile(Path(path).read_bytes(), path, "exec", dont_inherit=True)
            except (SyntaxError, ValueError, RecursionError) as error:
                return {"breakdown": "build-error", "log": f"cannot import {os.path.relpath(path, TREE)}: {error}\n"}
    return {}


def run_pytest(arguments: list[str], answer: int, cache: CodeCache) -> NoReturn:
    """Runs as `python -m pytest` would, and writes the results to the file `answer`."""
    own = os.getpid()
    try:
        os.set_inheritable(answer, False)
        importlib.invalidate_caches()
        sys.argv = [os.path.join(os.path.dirname(pytest.__file__), "__main__.py"), *arguments]
        try:
            status = int(pytest.main(arguments))
        except Exception:
            # pytest can fail after its report, as when a test has closed `sys.stdout`. Python then exits with 1.
            traceback.print_exc()
            status = 1
        # The interpreter would do both before it ends, and either may hang or fail.
        threading._shutdown()  # type: ignore[attr-defined]
        atexit._run_exitfuncs()
        if os.getpid() == own:
            found = pipeline_report.results
            with open(answer, "wb") as file:
                marshal.dump((status, found.complete, sorted(found.passed), found.failures, cache.new), file)
    except BaseException:
        traceback.print_exc()
    finally:
        with contextlib.suppress(Exception):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(0)


def watch(child: int, output: int, seconds: float, most_bytes: int) -> tuple[str | None, str]:
    """Waits for the child, and ends all that it started. Gives the limit that it broke, and the end of its output."""
    deadline, log, printed, broken, is_open = time.monotonic() + seconds, b"", 0, None, True
    while not broken:
        has_ended = os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None
        if is_open and select.select([output], [], [], 0 if has_ended else 0.05)[0]:
            chunk = os.read(output, LOG_BYTES)
            log, printed, is_open = (log + chunk)[-LOG_BYTES:], printed + len(chunk), bool(chunk)
        elif has_ended:
            break
        elif not is_open:
            time.sleep(0.0005)
        broken = "output-flood" if printed > most_bytes else "timeout" if time.monotonic() > deadline else None
    for kill in (os.killpg, os.kill):
        with contextlib.suppress(ProcessLookupError):
            kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    return broken, log.decode(errors="replace")


def test(arguments: list[str], fresh: bool, seconds: float, most_bytes: int, cache: CodeCache) -> dict[str, Any]:
    started = time.monotonic()
    with tempfile.TemporaryFile() as answer:
        output, into = os.pipe()
        child = os.fork()
        if child == 0:
            os.setsid()
            for source, target in [(os.open(os.devnull, os.O_RDONLY), 0), (into, 1), (into, 2)]:
                os.dup2(source, target)
            os.close(output)
            os.close(into)
            if fresh:
                # Forks share their addresses, and so the hashes of objects without a `__hash__`.
                os.set_inheritable(answer.fileno(), True)
                again = [sys.executable, "-m", "pipeline_resident", str(answer.fileno()), *arguments]
                os.execv(sys.executable, again)
            cache.install()
            run_pytest(arguments, answer.fileno(), cache)
        os.close(into)
        broken, log = watch(child, output, seconds, most_bytes)
        os.close(output)
        answer.seek(0)
        written = answer.read()
    # It would tell the next run which tests failed in this one.
    shutil.rmtree(os.path.dirname(pipeline_report.REPORT), ignore_errors=True)
    if broken or not written:
        return {"breakdown": broken or "crash", "log": log}
    status, complete, passed, failures, compiled = marshal.loads(written)
    cache.learn(compiled)
    if status == pytest.ExitCode.USAGE_ERROR and "ImportError while loading conftest " in log:
        return {"breakdown": "build-error", "log": log}
    if any(it["kind"] == "MemoryError" for it in failures):
        return {"breakdown": "out-of-memory", "log": log}
    if not complete or (status != pytest.ExitCode.OK and not failures):
        return {"breakdown": "crash", "log": log}
    return {"passed": passed, "failures": failures, "seconds": time.monotonic() - started, "log": log}


def serve(options: list[str]) -> None:
    cache = CodeCache()
    # The usual style parses the source of every frame.
    options = [*options, "--continue-on-collection-errors", "--tb=native"]
    with open(os.dup(0), "rb") as requests:
        for line in requests:
            verb, _, rest = os.fsdecode(line[:-1]).partition("\t")
            if verb == "build":
                answer = build(rest.split("\t"))
            else:
                mode, milliseconds, most_bytes, name = rest.split("\t", 3)
                answer = test([*options, name], mode == "fresh", int(milliseconds) / 1000, int(most_bytes), cache)
            sys.stdout.buffer.write(json.dumps(answer, ensure_ascii=False).encode(errors="replace") + b"\n")
            sys.stdout.flush()


def main(mode: str, arguments: list[str]) -> None:
    if mode.isdigit():
        run_pytest(arguments, int(mode), CodeCache())
    warm_up()
    if mode == "serve":
        serve(arguments)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
