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
# The probes that have run since the last marker, those that ever have, and the lines that wait for the next marker.
_seen: set[int] = set()
_written: set[int] = set()
_waiting: list[bytes] = []
# Tests may patch these.
_open, _write, _close = os.open, os.write, os.close
_APPENDING = os.O_WRONLY | os.O_APPEND | os.O_CREAT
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


def append_to_trace(lines: bytes) -> bool:
    try:
        file = _open(_trace, _APPENDING, 0o644)
        _write(file, lines)
        _close(file)
    except OSError:
        return False
    return True


def probe(number: int) -> None:
    if number in _seen:
        return
    _seen.add(number)
    if number in _written:
        _waiting.append(b"%d\n" % number)
    elif append_to_trace(b"%d\n" % number):
        _written.add(number)
    else:
        _seen.discard(number)


def mark(test: str) -> None:
    """What runs from here on counts for this test. With no name, it counts for all."""
    lines = _waiting[:]
    del _waiting[: len(lines)]
    append_to_trace(b"".join(lines) + b"@%s\n" % test.encode(errors="replace"))
    _seen.clear()


def start() -> None:
    site = os.path.dirname(__file__)
    at = sys.path.index(site) if site in sys.path else len(sys.path)
    sys.path[at:at] = [root for root in ROOTS if root not in sys.path]
    if "PIPELINE_MACHINE_PACKAGES" in os.environ:
        sys.path.extend(_layout["machine_packages"])
    SourceFileLoader.get_code = get_code  # type: ignore[assignment]
    if _layout["renamed"] or _layout["generated"]:
        sys.meta_path.insert(0, Finder)
    # A process that a test forks meets no marker, so none of its lines may wait.
    os.register_at_fork(after_in_child=_written.clear)
    vars(builtins).update(_pipeline_probe=probe)


start()
