"""Usage: fetch.py SCRATCH NAME==VERSION. Unpacks a project's source distribution into the current folder."""

from __future__ import annotations

import sys
import tarfile
from pathlib import Path

from installer import Pip


def main(scratch: Path, requirement: str) -> None:
    downloads, name = scratch / "downloads", requirement.partition("==")[0]
    Pip(scratch).run(["download", "--no-deps", "--no-binary", name, "--dest", str(downloads), requirement], scratch)
    with tarfile.open(next(downloads.iterdir())) as archive:
        for member in archive:
            parts, content = Path(member.name).parts[1:], archive.extractfile(member) if member.isfile() else None
            if content and parts and ".." not in parts:
                path = Path(*parts)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content.read())


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
