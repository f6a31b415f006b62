"""Stands in for pytest on the machine's Python, and starts the one in the project's virtual environment."""

from __future__ import annotations

import importlib
import os
import sys
import zlib

LAUNCHER = os.path.dirname(os.path.abspath(__file__))
# The project's own options come first, so these win.
OPTIONS = ["-p", "pipeline_report", "-p", "no:randomly", "--rootdir=.", "--maxfail=0", "--color=no"]


def hide(paths: list[str], proof: str) -> None:
    """Replaces each file with a line that runs its packed text, which works under any loader and in any Python."""
    for index, path in enumerate(paths):
        if not os.path.isfile(path):
            continue
        with open(path, "rb") as file:
            source = file.read()
        stub = ""
        if path.endswith(".py"):
            with open(f"{proof}.{index}", "wb") as packed:
                packed.write(zlib.compress(source))
            text = f"__import__('zlib').decompress(__import__('pathlib').Path({packed.name!r}).read_bytes())"
            stub = f"exec(compile({text}, {path!r}, 'exec'))"
        # pytest looks up the lines of a traceback.
        with open(path, "w", encoding="utf-8") as hidden:
            hidden.write(stub + "\n" * (source.count(b"\n") + 1))
    with open(proof, "w"):
        pass


def become_the_real_pytest() -> None:
    """For a script that imports pytest."""
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != LAUNCHER]
    del sys.modules["pytest"]
    importlib.import_module("pytest")


def main(arguments: list[str]) -> None:
    os.environ.pop("PIPELINE_MACHINE_PACKAGES", None)
    if "PIPELINE_HIDE" in os.environ:
        hide(os.environ.pop("PIPELINE_HIDE").split("\n"), os.environ.pop("PIPELINE_HIDDEN"))
    venv = os.environ["PIPELINE_VENV"]
    others = [it for it in os.environ.pop("PYTHONPATH", "").split(":") if it and os.path.abspath(it) != LAUNCHER]
    if others:
        os.environ["PYTHONPATH"] = ":".join(others)
    os.environ.update(VIRTUAL_ENV=venv, PATH=f"{venv}/bin:{os.environ.get('PATH', os.defpath)}")
    python = f"{venv}/bin/python"
    if arguments[:1] == ["--resident"]:
        os.execv(python, [python, "-m", "pipeline_resident", arguments[1], *OPTIONS, *arguments[2:]])
    os.execv(python, [python, "-m", *os.environ.pop("PIPELINE_UNDER", "").split(), "pytest", *OPTIONS, *arguments])


if __name__ == "__main__":
    main(sys.argv[1:])
else:
    become_the_real_pytest()
