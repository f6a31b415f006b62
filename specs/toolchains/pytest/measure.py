"""Usage: measure.py install FOLDER SCRATCH, or measure.py run FOLDER SCRATCH PATHS TEST...

Installs coverage.py beside the project's environment, or runs the tests under it and reports on some files.
"""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path

from installer import Pip


def run(folder: str, scratch: str, paths: str, test: list[str]) -> None:
    python = os.path.join(os.environ["PIPELINE_VENV"], "bin/python")
    env = {**os.environ, "PYTHONPATH": f"{os.environ['PYTHONPATH']}:{folder}", "COVERAGE_FILE": f"{scratch}/measured"}
    # The project's own settings may leave lines out.
    settings = f"--rcfile={os.devnull}"
    subprocess.run(test, env={**env, "PIPELINE_UNDER": f"coverage run --branch --source=. {settings} -m"}, check=False)
    report = ["-m", "coverage", "lcov", settings, f"--include={paths}", "-o", f"{scratch}/coverage"]
    subprocess.run([python, *report], env=env, check=True)


if sys.argv[1] == "install":
    Pip(Path(sys.argv[3])).run(["install", "--upgrade", "--target", sys.argv[2], "coverage>=7.6,<8"], Path(sys.argv[3]))
else:
    run(sys.argv[2], sys.argv[3], sys.argv[4], sys.argv[5:])
