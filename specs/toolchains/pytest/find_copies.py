"""Usage: find_copies.py PATH. Prints the files that hold a copy of that module: as source, compiled, or packed."""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

ARCHIVES = (".whl", ".egg", ".zip", ".pyz")


def contents(found: str, module: re.Pattern[str]) -> Iterator[bytes]:
    """What a file holds under the module's name."""
    if found.endswith(ARCHIVES):
        with zipfile.ZipFile(found) as archive:
            yield from (archive.read(it) for it in archive.namelist() if module.search(it))
    elif found.endswith(".tar.gz"):
        with tarfile.open(found) as packed:
            members = (packed.extractfile(it) for it in packed if it.isfile() and module.search(it.name))
            yield from (it.read() for it in members if it)
    elif module.search(found):
        yield Path(found).read_bytes()


def main(path: Path) -> None:
    names = set(re.findall(rb"(?m)^\s*(?:async\s+)?(?:def|class)\s+([^\W_]\w*|_[^\W_]\w*)", path.read_bytes()))
    # Only the last folder must agree, so that a vendored copy is found too.
    package = re.escape(f"{path.parent.name}/") if path.with_name("__init__.py").exists() else ""
    module = re.compile(rf"(^|/){package}(__pycache__/)?{re.escape(path.stem)}(\.[\w.-]+)?\.pyc?$")
    patterns = [re.sub(r"([][*?\\])", r"\\\1", path.stem) + ".*py*", *(f"*{it}" for it in ARCHIVES)]
    wanted = [word for it in patterns for word in ["-name", it, "-o"]] + [
        "-name",
        "*.tar.gz",
        "-path",
        f"{Path.cwd()}/*",
    ]
    skipped = ["(", "-path", "/proc", "-o", "-path", "/sys", "-o", "-path", "/dev", ")", "-prune"]
    # Unreadable folders set the exit code.
    command = ["find", "/", *skipped, "-o", "-type", "f", "(", *wanted, ")", "-print0"]
    listed = subprocess.run(command, capture_output=True, check=False).stdout
    for found in map(os.fsdecode, filter(None, listed.split(b"\0"))):
        try:
            # Many modules are called `utils`, so a copy must also have most of the same definitions.
            if any(sum(name in it for name in names) * 3 > len(names) * 2 for it in contents(found, module)):
                print(found)
        except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, tarfile.TarError):
            continue


if __name__ == "__main__":
    main(Path(sys.argv[1]))
