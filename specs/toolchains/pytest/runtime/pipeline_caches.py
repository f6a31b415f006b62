"""Work that a forked run hands back to its parent, so that the next one need not repeat it. None of it is state."""

from __future__ import annotations

import contextlib
import marshal
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pipeline_startup
import pytest
from _pytest.assertion import rewrite

VERSIONS_KEPT = 3
PATTERNS_KEPT = 4000

if TYPE_CHECKING:
    # A file's key, its text, and its code.
    Compiled = tuple[str, bytes, bytes]


class CodeCache:
    """Compiled files by their whole text, so that no edit can get the code of another."""

    def __init__(self) -> None:
        self.known: dict[str, dict[bytes, bytes]] = {}
        self.new: list[Compiled] = []

    def get(self, key: str, source: bytes, make: Callable[[], Any]) -> Any:  # noqa: ANN401
        if source in self.known.get(key, {}):
            return marshal.loads(self.known[key][source])
        made = make()
        self.new.append((key, source, marshal.dumps(made)))
        return made

    def learn(self, entries: list[Compiled]) -> None:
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


class PatternCache:
    """Compiled regexes. Python compiles them in Python, which is much of what importing a parser costs."""

    def __init__(self) -> None:
        self.known: dict[tuple[type, Any, int], Any] = {}
        self.new: list[tuple[Any, int]] = []
        self.compiler = vars(re).get("_compiler") or vars(re)["sre_compile"]

    def learn(self, entries: list[tuple[Any, int]]) -> None:
        for pattern, flags in entries[: PATTERNS_KEPT - len(self.known)]:
            # One that warns must warn in every run.
            with warnings.catch_warnings(), contextlib.suppress(Exception):
                warnings.simplefilter("error")
                self.known[type(pattern), pattern, flags] = self.compiler.compile(pattern, flags)

    def install(self) -> None:
        compile_pattern = self.compiler.compile

        def compiled(pattern: object, flags: int = 0) -> Any:  # noqa: ANN401
            if type(pattern) in (str, bytes) and not flags & re.DEBUG.value:
                if (type(pattern), pattern, flags) in self.known:
                    return self.known[type(pattern), pattern, flags]
                self.new.append((pattern, int(flags)))
            return compile_pattern(pattern, flags)

        self.compiler.compile = compiled


code = CodeCache()
patterns = PatternCache()
