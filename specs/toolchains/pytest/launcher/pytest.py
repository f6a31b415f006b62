"""Stands in for pytest on the machine's Python, and starts the one in the project's virtual environment.

This leaves `PATH` alone for everything else in the sandbox, such as an agent.
"""

from __future__ import annotations

import marshal
import os
import sys

# The project's own options come first, so these win.
OPTIONS = ["-p", "pipeline_report", "-p", "no:randomly", "--rootdir=.", "--maxfail=0", "--color=no"]


def hide(paths: list[str], proof: str) -> None:
    """Replaces each file with a line that runs its compiled code, which works under any loader and in any process."""
    for index, path in enumerate(paths):
        if not os.path.isfile(path):
            continue
        with open(path, "rb") as file:
            source = file.read()
        stub = ""
        if path.endswith(".py"):
            with open(f"{proof}.{index}", "wb") as compiled:
                marshal.dump(compile(source, path, "exec", dont_inherit=True), compiled)
            stub = f"exec(_pipeline_code({compiled.name!r}))"
        # pytest looks up the lines of a traceback.
        with open(path, "w", encoding="utf-8") as hidden:
            hidden.write(stub + "\n" * (source.count(b"\n") + 1))
    with open(proof, "w"):
        pass


def main(arguments: list[str]) -> None:
    if "PIPELINE_HIDE" in os.environ:
        hide(os.environ.pop("PIPELINE_HIDE").split("\n"), os.environ.pop("PIPELINE_HIDDEN"))
    venv, launcher = os.environ["PIPELINE_VENV"], os.path.dirname(os.path.abspath(__file__))
    others = [it for it in os.environ.pop("PYTHONPATH", "").split(":") if it and os.path.abspath(it) != launcher]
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
    raise ImportError("pytest is in the project's virtual environment; run `python3 -m pytest`")
