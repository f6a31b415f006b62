"""Makes a built-in of the function that probes call. The first probe of a process runs this file."""

from __future__ import annotations

import builtins
import os

_trace = os.environ.get("PIPELINE_TRACE", os.devnull)
_seen: set[int] = set()
# Tests may patch these.
_open, _write, _close = os.open, os.write, os.close


def probe(number: int) -> None:
    if number not in _seen:
        _seen.add(number)
        file = _open(_trace, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
        _write(file, b"%d\n" % number)
        _close(file)


vars(builtins).update(_pipeline_probe=probe)
