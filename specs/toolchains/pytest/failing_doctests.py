"""Runs the examples in a tree's docstrings and documents. For each that fails, it prints `failed`, the file, a name,
and the first and last line if those can be emptied without harm, with tabs between."""

from __future__ import annotations

import contextlib
import doctest
import importlib
import inspect
import os
import re
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, TextIO

from pipeline_startup import ROOTS, TREE

DOCUMENTS = (".md", ".rst", ".txt", ".doctest")
SECONDS_FOR_A_FILE = 30
LENIENT = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE | doctest.IGNORE_EXCEPTION_DETAIL


class Runner(doctest.DocTestRunner):
    def __init__(self, path: Path, lines: list[str], output: TextIO) -> None:
        super().__init__(verbose=False, optionflags=LENIENT)
        self.path, self.lines, self.output = path, lines, output

    def place(self, test: doctest.DocTest, example: doctest.Example) -> str:
        start = (test.lineno or 0) + example.lineno
        own = self.lines[start : start + (example.source + example.want).count("\n")]
        is_there = own and own[0].split() == [">>>", *example.source.partition("\n")[0].split()]
        ends_docstring = any(quotes in line for line in own for quotes in ('"""', "'''"))
        return f"{start + 1}\t{start + len(own)}" if is_there and not ends_docstring else "\t"

    def report_failure(self, out: Any, test: doctest.DocTest, example: doctest.Example, got: Any) -> None:  # noqa: ANN401
        name = f"{test.name} {test.examples.index(example)}"
        print("failed", self.path, name, self.place(test, example), sep="\t", file=self.output, flush=True)

    report_unexpected_exception = report_failure  # type: ignore[assignment]


def module_at(path: Path) -> ModuleType:
    names = (os.path.relpath(path.with_suffix(""), root).split("/") for root in [*ROOTS, TREE])
    shortest = min((parts for parts in names if ".." not in parts), key=len)
    return importlib.import_module(re.sub(r"\.__init__$", "", ".".join(shortest)))


def tests_in(path: Path, text: str) -> list[doctest.DocTest]:
    if path.suffix != ".py":
        # A closing fence would count as expected output.
        unfenced = re.sub(r"(?m)^[ \t]*(```|~~~).*$", "", text)
        return [doctest.DocTestParser().get_doctest(unfenced, {}, path.name, str(path), 0)]
    return doctest.DocTestFinder().find(module_at(path))


def names_from_fixtures(path: Path) -> dict[str, Any]:
    """What the project's fixtures put into pytest's `doctest_namespace`. Without it, an example fails on every tree."""
    names: dict[str, Any] = {}
    for conftest in (folder / "conftest.py" for folder in reversed(path.parents)):
        if conftest.is_file() and b"doctest_namespace" in conftest.read_bytes():
            with contextlib.suppress(Exception):
                for value in vars(module_at(conftest)).values():
                    with contextlib.suppress(Exception):
                        fixture = inspect.unwrap(value)
                        if list(inspect.signature(fixture).parameters) == ["doctest_namespace"]:
                            next(iter(fixture(names) or []), None)
    return names


def files_with_examples() -> Iterator[tuple[Path, str]]:
    for path in sorted(Path().rglob("*")):
        if path.suffix in (".py", *DOCUMENTS) and path.is_file():
            text = path.read_text(encoding="utf-8", errors="replace")
            if ">>> " in text:
                yield path, text


def main() -> None:
    output = open(os.dup(1), "w", encoding="utf-8", errors="replace")
    for stream in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    sys.path.append(TREE)
    for path, text in list(files_with_examples()):
        # An example may hang or exit, and a file may not be importable at all.
        child = os.fork()
        if child == 0:
            try:
                signal.alarm(SECONDS_FOR_A_FILE)
                names = names_from_fixtures(path)
                for test in tests_in(path, text):
                    test.globs.update(names)
                    Runner(path, text.split("\n"), output).run(test)
            finally:
                os._exit(0)
        os.waitpid(child, 0)


if __name__ == "__main__":
    main()
