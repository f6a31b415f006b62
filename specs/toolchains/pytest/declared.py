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


def poetry_versions(written: str) -> str:
    """Poetry's spelling of a range in pip's. Alternatives have none, and allow any version."""
    parts = []
    for sign, version in [] if "|" in written else re.findall(r"([\^~<>=!]*)\s*(\d[\w.*+!-]*)", written):
        numbers = [int(it) for it in re.findall(r"\d+", re.split(r"[^\d.]", version)[0])]
        if sign in ("^", "~"):
            first_not_zero = next((index for index, number in enumerate(numbers) if number), len(numbers) - 1)
            fixed = first_not_zero if sign == "^" else min(1, len(numbers) - 1)
            parts += [f">={version.rstrip('.*')}", "<" + ".".join(map(str, [*numbers[:fixed], numbers[fixed] + 1]))]
        else:
            parts.append(("==" if sign in ("", "=") else sign) + version)
    return ",".join(parts)


def poetry_requirements(table: dict[str, Any]) -> list[str]:
    found = []
    for name, written in table.items():
        for choice in [] if name == "python" else written if isinstance(written, list) else [written]:
            details = choice if isinstance(choice, dict) else {"version": choice}
            bounds = re.findall(r"([<>=!~]+)([^,]+)", poetry_versions(details.get("python", "")))
            markers = [f'python_{"full_" * (it.count(".") > 1)}version {sign} "{it}"' for sign, it in bounds]
            markers += [f'sys_platform == "{details["platform"]}"'] if "platform" in details else []
            markers += [f"({details['markers']})"] if "markers" in details else []
            extras = f"[{','.join(details['extras'])}]" if details.get("extras") else ""
            source = poetry_versions(details.get("version", ""))
            if "git" in details:
                revision = "".join(f"@{details[key]}" for key in ["rev", "tag", "branch"] if key in details)
                source = f" @ git+{details['git']}{revision}"
            elif "url" in details:
                source = f" @ {details['url']}"
            requirement = f"./{details['path']}{extras}" if "path" in details else name + extras + source
            if not details.get("optional"):
                found.append(requirement + (" ; " + " and ".join(markers) if markers else ""))
    return found


def locked_versions(folder: Path) -> tuple[str, list[str]]:
    """The name of the project's lock file, and pip's constraints for the packages that it takes from an index."""
    name = next((it for it in ["uv.lock", "poetry.lock", "pdm.lock"] if (folder / it).is_file()), "")
    choices: dict[str, list[dict[str, Any]]] = {}
    for package in read_toml(folder / name).get("package", []):
        source = package.get("source", {})
        if "version" in package and (not source or "registry" in source or source.get("type") == "legacy"):
            choices.setdefault(normalized(package["name"]), []).append(package)
    constraints = []
    for package_name, packages in choices.items():
        for package in packages:
            written = package.get("resolution-markers") or package.get("markers") or []
            markers = (
                [written]
                if isinstance(written, str)
                else list(written.values() if isinstance(written, dict) else written)
            )
            if len({it["version"] for it in packages}) == 1:
                constraints.append(f"{package_name}=={package['version']}")
            elif markers:
                constraints.append(
                    f"{package_name}=={package['version']} ; " + " or ".join(f"({it})" for it in markers)
                )
    return name, constraints


class Project:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.toml = read_toml(folder / "pyproject.toml")
        tools = self.toml.get("tool", {})
        self.poetry = tools.get("poetry", {})
        tables = [(name, it.get("dependencies", {})) for name, it in self.poetry.get("group", {}).items()]
        tables.append(("dev", self.poetry.get("dev-dependencies", {})))
        groups = [(name, poetry_requirements(table)) for name, table in tables]
        groups += self.toml.get("dependency-groups", {}).items()
        groups.append(("dev", tools.get("uv", {}).get("dev-dependencies", [])))
        groups += tools.get("pdm", {}).get("dev-dependencies", {}).items()
        self.groups: dict[str, list[Any]] = {}
        for name, items in groups:
            self.groups.setdefault(normalized(name), []).extend(it for it in items if not str(it).startswith("-"))
        builds = "project" in self.toml or "build-system" in self.toml
        is_wanted = self.poetry.get("package-mode", True) and tools.get("uv", {}).get("package", True)
        self.is_package = (folder / "setup.py").is_file() or (builds and is_wanted)

    def needs(self) -> list[str]:
        """What the code itself requires, for a project that is not installed as a package."""
        found = [*self.toml.get("project", {}).get("dependencies", [])]
        found += poetry_requirements(self.poetry.get("dependencies", {}))
        return found + ["--requirement=requirements.txt"] * (self.folder / "requirements.txt").is_file()

    def group(self, name: str, within: tuple[str, ...] = ()) -> list[str]:
        """The requirements of a dependency group. Empty if there is none."""
        name = normalized(name)
        found: list[str] = []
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
        if not wanted and not arguments:
            groups = (self.group(name) for name in self.groups)
            arguments = min((it for it in groups if "pytest" in " ".join(it)), key=len, default=[])
        return wanted, arguments + ([] if self.is_package else self.needs())
