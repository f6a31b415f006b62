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
WANTED = ["-name", "*.py*", *(word for it in ARCHIVES for word in ["-o", "-name", f"*{it}"])]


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


def find(*arguments: str) -> bytes:
    # Unreadable folders set the exit code.
    return subprocess.run(["find", *arguments], capture_output=True, check=False).stdout


def outside_tree() -> bytes:
    """The modules and archives there. They are listed once, in the folder PIPELINE_NOTES."""
    notes = os.environ.get("PIPELINE_NOTES")
    if notes and Path(notes, "listed").exists():
        return Path(notes, "listed").read_bytes()
    skipped = ["(", "-path", "/proc", "-o", "-path", "/sys", "-o", "-path", "/dev", "-o", "-path", os.getcwd(), ")"]
    listed = find("/", *skipped, "-prune", "-o", "-type", "f", "(", *WANTED, ")", "-print0")
    if notes:
        os.makedirs(notes, exist_ok=True)
        Path(notes, "listed").write_bytes(listed)
    return listed


def main(path: Path) -> None:
    names = set(re.findall(rb"(?m)^\s*(?:async\s+)?(?:def|class)\s+([^\W_]\w*|_[^\W_]\w*)", path.read_bytes()))
    if not names:
        return
    # Only the last folder must agree, so that a vendored copy is found too.
    package = re.escape(f"{path.parent.name}/") if path.with_name("__init__.py").exists() else ""
    module = re.compile(rf"(^|/){package}(__pycache__/)?{re.escape(path.stem)}(\.[\w.-]+)?\.pyc?$")
    in_tree = find(os.getcwd(), "-type", "f", "(", *WANTED, "-o", "-name", "*.tar.gz", ")", "-print0")
    stem, endings = os.fsencode(path.stem), tuple(map(os.fsencode, (*ARCHIVES, ".tar.gz")))
    listed = (outside_tree() + in_tree).split(b"\0")
    for found in (os.fsdecode(it) for it in listed if stem in it or it.endswith(endings)):
        try:
            # Many modules are called `utils`, so a copy must also have most of the same definitions.
            if any(sum(name in it for name in names) * 3 > len(names) * 2 for it in contents(found, module)):
                print(found)
        except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, tarfile.TarError):
            continue


if __name__ == "__main__":
    main(Path(sys.argv[1]))
