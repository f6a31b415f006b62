"""Runs pip with the user's index and certificates, and without putting it into the environment."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path


class Pip:
    """pip holds copies of many libraries, any of which may be the project."""

    def __init__(self, scratch: Path) -> None:
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        self.env.update(PIP_DISABLE_PIP_VERSION_CHECK="1", PIP_NO_INPUT="1", PIP_ROOT_USER_ACTION="ignore")
        self.env.update(PIP_USER="0", PIP_REQUIRE_VIRTUALENV="0", PIP_PROGRESS_BAR="off")
        if (scratch / "pip.conf").exists():
            self.env["PIP_CONFIG_FILE"] = str(scratch / "pip.conf")
        if (scratch / "ca.pem").exists():
            self.env.update(dict.fromkeys(["PIP_CERT", "SSL_CERT_FILE"], str(scratch / "ca.pem")))
        self.python = sys.executable
        usage = subprocess.run([self.python, "-m", "pip", "--help"], env=self.env, capture_output=True, check=False)
        if b"--python " not in usage.stdout:
            self.call([sys.executable, "-m", "venv", str(scratch / "pip")], scratch)
            self.python = str(scratch / "pip/bin/python")
            self.run(["install", "pip>=22.3"], scratch)

    def call(self, command: list[str], folder: Path) -> None:
        status = subprocess.run(command, cwd=folder, env=self.env, check=False).returncode
        if status:
            sys.exit(f"`{' '.join(command[2:])}` exited with {status}")

    def run(self, arguments: list[str], folder: Path) -> None:
        self.call([self.python, "-m", "pip", *arguments], folder)
