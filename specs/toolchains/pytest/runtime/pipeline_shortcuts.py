"""Spares a forked pytest two searches whose results are known. A version that searches otherwise is left as it is."""

from __future__ import annotations

import os
import sys
from types import ModuleType
from typing import Any

from _pytest import fixtures, main, python
from pipeline_startup import TREE


def remember_own_fixtures() -> None:
    """At the start of each session, pytest looks for fixtures in every attribute of its own plugins."""
    modules = [module for name, module in sys.modules.items() if name.startswith("_pytest.")]
    classes = [it for module in modules for it in vars(module).values() if isinstance(it, type)]
    known = {}
    for holder in {*modules, *(it for it in classes if it.__module__.startswith("_pytest."))}:
        known[id(holder)] = [name for name in dir(holder) if is_fixture(getattr(holder, name, None))]

    def names_in(holder: object) -> list[str]:
        owner = holder if isinstance(holder, (ModuleType, type)) else type(holder)
        return known[id(owner)] if id(owner) in known else dir(holder)

    vars(fixtures)["dir"] = names_in


def is_fixture(value: object) -> bool:
    return callable(value) and not isinstance(value, type) and fixtures.getfixturemarker(value) is not None


def look_only_at(files: list[str]) -> None:
    """On its way to a file, pytest makes a collector for all else in each folder."""
    wanted = set()
    for file in files:
        path = os.path.normpath(os.path.join(TREE, file))
        if not os.path.isfile(path):
            return
        while path not in wanted:
            wanted.add(path)
            path = os.path.dirname(path)
    scan = vars(main).get("scandir")

    def scan_for_wanted(*arguments: Any, **options: Any) -> list[os.DirEntry[str]]:  # noqa: ANN401
        return [entry for entry in scan(*arguments, **options) if entry.path in wanted] if scan else []

    for module in (main, python):
        if scan and vars(module).get("scandir") is scan:
            vars(module)["scandir"] = scan_for_wanted
