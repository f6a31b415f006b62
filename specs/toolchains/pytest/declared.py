"""Reads what a project declares that its tests need."""

from __future__ import annotations

import configparser
import importlib
import re
from pathlib import Path
from typing import Any

FOR_TESTS = ["test", "tests", "testing"]
# These hold other tools too, so they serve only where nothing is declared for tests, and if they name pytest.
FOR_DEVELOPMENT = ["dev", "develop", "development"]
FILES = ["requirements-{}.txt", "requirements_{}.txt", "{}-requirements.txt", "{}_requirements.txt"]
FILES += ["requirements/{}.txt", "{}/requirements.txt"]


def read_toml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    for name in ["tomllib", "pip._vendor.tomli", "tomli"]:
        try:
            parser = importlib.import_module(name)
        except ImportError:
            continue
        return dict(parser.loads(path.read_text(encoding="utf-8")))
    raise SystemExit(f"this Python cannot read {path.name}; install a recent pip or tomli")


def normalized(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


class Project:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.toml = read_toml(folder / "pyproject.toml")
        self.poetry = self.toml.get("tool", {}).get("poetry", {})
        self.groups = {normalized(name): it for name, it in self.toml.get("dependency-groups", {}).items()}
        builds = "project" in self.toml or "build-system" in self.toml
        self.is_package = (folder / "setup.py").is_file() or (builds and self.poetry.get("package-mode", True))

    def group(self, name: str, within: tuple[str, ...] = ()) -> list[str]:
        """The requirements of a dependency group, or the names in Poetry's group. Empty if there is neither."""
        name = normalized(name)
        found = list(self.poetry.get("group", {}).get(name, {}).get("dependencies", {}))
        found += list(self.poetry.get("dev-dependencies", {})) if name == "dev" else []
        for item in [] if name in within else self.groups.get(name, []):
            found += [item] if isinstance(item, str) else self.group(item["include-group"], (*within, name))
        return found

    def tox(self, key: str) -> list[str]:
        """The lines of a setting of tox's default environment, without those that hold only for some."""
        parser = configparser.ConfigParser(interpolation=None, strict=False, inline_comment_prefixes=["#"])
        try:
            parser.read(self.folder / "tox.ini", encoding="utf-8")
        except configparser.Error:
            return []
        base = read_toml(self.folder / "tox.toml") or self.toml.get("tool", {}).get("tox", {})
        lines = parser.get("testenv", key, fallback="").splitlines()
        lines += [it for it in base.get("env_run_base", {}).get(key, []) if isinstance(it, str)]
        lines = [re.sub(r"\{(toxinidir|tox_root)\}", ".", line).strip() for line in lines]
        return [line for line in lines if line and "{" not in line and not re.match(r"[\w.,!-]+\s*:\s", line)]

    def tox_names(self, key: str) -> list[str]:
        return [name for line in self.tox(key) for name in re.split(r"[,\s]+", line) if name]

    def named(self, names: list[str], extras: dict[str, str]) -> tuple[list[str], list[str]]:
        """The extras, and pip's arguments for the groups and files, that have one of these names."""
        files = [it.format(name) for name in names for it in FILES if (self.folder / it.format(name)).is_file()]
        arguments = [it for name in names for it in self.group(name)] + [f"--requirement={it}" for it in files]
        return [name for name in names if name in extras], arguments

    def for_tests(self, extras: dict[str, str]) -> tuple[list[str], list[str]]:
        """Which of the `extras`, each with its requirements, the tests need, and pip's arguments for the rest."""
        wanted, arguments = self.named(FOR_TESTS, extras)
        wanted += [name for name in self.tox_names("extras") if normalized(name) in extras]
        arguments += [it for name in self.tox_names("dependency_groups") for it in self.group(name)]
        for line in self.tox("deps"):
            file = re.fullmatch(r"-r\s*(\S+)", line)
            if file and (self.folder / file[1]).is_file():
                arguments.append(f"--requirement={file[1]}")
            elif not line.startswith("-"):
                arguments.append(line)
        if not wanted and not arguments:
            names, more = self.named(FOR_DEVELOPMENT, extras)
            files = [self.folder / it.partition("=")[2] for it in more if it.startswith("--requirement=")]
            texts = [*more, *(extras[name] for name in names), *(it.read_text(errors="replace") for it in files)]
            if any("pytest" in it for it in texts):
                wanted, arguments = names, more
        if not self.is_package and (self.folder / "requirements.txt").is_file():
            arguments.append("--requirement=requirements.txt")
        return wanted, arguments
