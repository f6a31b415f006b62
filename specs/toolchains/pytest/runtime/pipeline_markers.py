"""A pytest plugin that notes in the trace which test is running. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import contextlib
from collections.abc import Generator, Iterator
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any

import pytest
from pipeline_startup import is_in_tree, mark

# The name that stands for all the tests of a file.
ALL = ""


class Markers:
    is_in_use = False

    def __init__(self) -> None:
        Markers.is_in_use = True
        self.current = ALL
        execute = SourceFileLoader.exec_module

        def exec_module(loader: SourceFileLoader, module: ModuleType) -> None:
            with self.shared() if is_in_tree(loader.path) else contextlib.nullcontext():
                execute(loader, module)

        # A module that one test imports is there for the later ones.
        SourceFileLoader.exec_module = exec_module  # type: ignore[assignment]

    def switch_to(self, test: str) -> None:
        if test != self.current:
            self.current = test
            mark(test)

    @contextlib.contextmanager
    def shared(self) -> Iterator[None]:
        test = self.current
        self.switch_to(ALL)
        try:
            yield
        finally:
            self.switch_to(test)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, None, None]:
        self.switch_to(item.nodeid if item.nodeid.isprintable() else ALL)
        yield
        self.switch_to(ALL)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, None, None]:  # noqa: ANN401
        if fixturedef.scope == "function":
            yield
            return
        with self.shared():
            yield
        # The last to be added runs first, and so before the fixture's own teardown.
        fixturedef.addfinalizer(lambda: self.switch_to(ALL))


def flush() -> None:
    if Markers.is_in_use:
        mark(ALL)
