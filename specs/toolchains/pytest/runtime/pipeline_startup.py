"""Runs at the start of every Python in the virtual environment, and makes it import the project from the tree."""

from __future__ import annotations

import builtins
import marshal
import os
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

# What `prepare` learnt of the project.
with open(os.path.join(sys.prefix, "layout"), "rb") as _file:
    _layout = marshal.load(_file)

# A test may start a process with an empty environment.
TREE: str = os.path.realpath(os.environ.get("PIPELINE_TREE", _layout["tree"]))
ROOTS: list[str] = [os.path.normpath(os.path.join(TREE, root)) for root in _layout["roots"]]

# Files that were no valid Python to begin with.
UNPARSED: list[str] = _layout["unparsed"]

_trace = os.environ.get("PIPELINE_TRACE", os.path.join(TREE, "../scratch/trace"))
_seen: set[int] = set()
# Tests may patch these.
_open, _write, _close = os.open, os.write, os.close
_cached_code = SourceFileLoader.get_code


def is_in_tree(path: str) -> bool:
    return os.path.abspath(path).startswith(TREE + "/")


def compile_source(source: bytes, path: str) -> CodeType:
    return compile(source, path, "exec", dont_inherit=True)


def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
    """A `.pyc` is matched to its source by size and whole seconds, or not at all, so none in the tree is used."""
    path = loader.get_filename(name)
    return compile_source(loader.get_data(path), path) if is_in_tree(path) else _cached_code(loader, name)


class Finder:
    """Finds the modules that the build generated, and the packages whose folder has another name."""

    @staticmethod
    def find_spec(name: str, _path: object = None, _target: object = None) -> ModuleSpec | None:
        if name in _layout["renamed"]:
            path = os.path.join(TREE, _layout["renamed"][name])
        elif name in _layout["generated"] and not os.path.exists(os.path.join(TREE, _layout["generated"][name])):
            path = os.path.join(sys.prefix, "generated", _layout["generated"][name])
        else:
            return None
        from importlib.util import spec_from_file_location

        return spec_from_file_location(name, path)


def probe(function: int) -> None:
    if function in _seen:
        return
    _seen.add(function)
    try:
        file = _open(_trace, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
        _write(file, b"%d\n" % function)
        _close(file)
    except OSError:
        _seen.discard(function)


def start() -> None:
    site = os.path.dirname(__file__)
    at = sys.path.index(site) if site in sys.path else len(sys.path)
    sys.path[at:at] = [root for root in ROOTS if root not in sys.path]
    if "PIPELINE_MACHINE_PACKAGES" in os.environ:
        sys.path.extend(_layout["machine_packages"])
    SourceFileLoader.get_code = get_code  # type: ignore[assignment]
    if _layout["renamed"] or _layout["generated"]:
        sys.meta_path.insert(0, Finder)
    vars(builtins).update(_pipeline_probe=probe)


start()
