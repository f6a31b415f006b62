"""Usage: prepare.py SCRATCH VARS_AS_JSON

Makes a virtual environment with all that the project's tests need, in which the project itself comes from the tree.
The project is installed as editable from a copy, to learn its layout. That install's hooks name the copy, so
`pipeline_startup` takes their place.
"""

from __future__ import annotations

import json
import marshal
import os
import py_compile
import re
import shutil
import subprocess
import sys
import venv
import warnings
from importlib import metadata
from pathlib import Path
from site import getsitepackages
from typing import Any

from declared import Project, locked_versions, normalized
from installer import Pip

# Prints the search path, and the files of the modules that it is given.
LOCATE = """
import importlib.util, json, sys
specs = {name: importlib.util.find_spec(name) for name in sys.argv[1:]}
print(json.dumps([sys.path, {name: it.origin for name, it in specs.items() if it and it.origin}]))
"""


def files_in(folder: Path) -> set[str]:
    return {os.path.relpath(os.path.join(top, it), folder) for top, _, names in os.walk(folder) for it in names}


def remove_copies(own: Path, installed: Path) -> None:
    """Removes what is installed under the names of the modules in `own`, as by a dependency of the tests."""
    for path in own.iterdir() if own.is_dir() and installed.is_dir() else []:
        copy, start = installed / path.name, path / "__init__.py"
        if path.suffix == ".py" and copy.is_file():
            for file in [copy, *installed.glob(f"__pycache__/{path.stem}.*.pyc")]:
                file.unlink()
        elif start.is_file() and not re.search(b"extend_path|declare_namespace", start.read_bytes()):
            shutil.rmtree(copy, ignore_errors=True)
        else:
            # Other projects may have modules in a namespace package.
            remove_copies(path, copy)


def extras_of(project: metadata.Distribution) -> dict[str, str]:
    """Each extra, with its requirements as one text."""
    names = [normalized(it) for it in project.metadata.get_all("Provides-Extra") or []]
    lines = [normalized(it).replace("'", '"') for it in project.requires or []]
    return {name: " ".join(it for it in lines if f'extra == "{name}"' in it) for name in names}


class Installation:
    def __init__(self, folder: Path, scratch: Path) -> None:
        self.folder, self.tree, self.copy = folder, Path.cwd(), scratch.resolve() / "project"
        shutil.rmtree(folder, ignore_errors=True)
        venv.create(folder, symlinks=True)
        self.python, self.site = str(folder / "bin/python"), next(folder.glob("lib/*/site-packages"))
        shutil.copytree(self.tree, self.copy, symlinks=True)
        self.project, self.pip, self.pinned = Project(self.copy), Pip(scratch), scratch / "pinned.txt"
        self.constraints = scratch.resolve() / "constraints.txt"
        self.warnings: list[str] = []
        # A version is often read from git, whose history the tree lacks.
        info = self.tree / "PKG-INFO"
        version = re.search(r"(?m)^Version: (\S+)", info.read_text(errors="replace")) if info.is_file() else None
        self.pretended = dict.fromkeys(
            ["SETUPTOOLS_SCM_PRETEND_VERSION", "PBR_VERSION", "PDM_BUILD_SCM_VERSION"],
            version[1] if version else "9999.0",
        )

    def install(self, arguments: list[str]) -> None:
        self.pip.run(["--python", self.python, "install", *arguments], self.copy)

    def install_pinned(self) -> None:
        """For a repeat: the versions that the first run had."""
        if self.pinned.exists():
            self.install(["--no-deps", "--", *self.pinned.read_text().split()])

    def install_locked(self, arguments: list[str]) -> None:
        """With the versions in the project's lock file, if they can be had."""
        name, constraints = locked_versions(self.copy)
        if constraints:
            self.constraints.write_text("\n".join(constraints), encoding="utf-8")
            try:
                return self.install([f"--constraint={self.constraints}", *arguments])
            except SystemExit:
                self.warnings.append(f"the versions in {name} cannot be installed, so today's are used")
        return self.install(arguments)

    def install_project(self) -> metadata.Distribution | None:
        usual = self.pip.env
        self.pip.env = {**usual, **self.pretended}
        try:
            self.install(["--use-pep517", "--no-deps", "--editable", "."])
        except SystemExit:
            # An application may describe itself in `[project]`, and never be built.
            if "build-system" in self.project.toml or (self.copy / "setup.py").is_file():
                raise
            self.project.is_package = False
            return None
        finally:
            self.pip.env = usual
        return metadata.PathDistribution(next(self.site.glob("*.dist-info")))

    def layout(self, names: list[str]) -> dict[str, Any]:
        """Where the project's modules are found, relative to the tree."""
        printed = subprocess.check_output([self.python, "-I", "-B", "-c", LOCATE, *names], cwd="/")
        search_path, origins = json.loads(printed.splitlines()[-1])

        def inside(paths: list[str]) -> list[str]:
            relative = [os.path.relpath(it, self.copy) for it in paths if os.path.isabs(it)]
            return [it for it in relative if not it.startswith("..") and (self.tree / it).exists()]

        roots, renamed = inside(search_path), {}
        for name, origin in origins.items():
            for path in map(Path, inside([origin])):
                module = path.parent if path.name == "__init__.py" else path.with_suffix("")
                if module.name == name:
                    roots.append(str(module.parent))
                else:
                    renamed[name] = str(path)
        if not roots and not renamed:
            roots = ["src" if Path("src").is_dir() and not Path("src/__init__.py").exists() else "."]
        roots = list(dict.fromkeys(roots))
        return {"tree": str(self.tree), "roots": roots, "renamed": renamed, "generated": self.keep_generated(roots)}

    def keep_generated(self, roots: list[str]) -> dict[str, str]:
        """Saves the modules that the build wrote. One that it compiled from Python would outlive an edit."""
        own, modules = files_in(self.tree), {}
        for file in sorted(files_in(self.copy) - own):
            stem = re.sub(r"(\.[\w-]+)?\.so$|\.py$", "", file)
            names = [os.path.relpath(stem, root).split("/") for root in roots]
            name = min((it for it in names if all(map(str.isidentifier, it))), key=len, default=None)
            if name and name[0] != "build" and stem != file and f"{stem}.py" not in own:
                modules[".".join(name[:-1] if name[-1] == "__init__" else name)] = file
                (self.folder / "generated" / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(self.copy / file, self.folder / "generated" / file)
        return modules

    def requirements(self, own: metadata.Distribution | None, settings: dict[str, Any]) -> list[str]:
        offered = extras_of(own) if own else {}
        extras, arguments = self.project.for_tests(offered) if settings["discover"] else ([], [])
        unknown = [it for it in settings["extras"] if normalized(it) not in offered]
        unknown += [it for it in settings["groups"] if not self.project.group(it)]
        if unknown:
            sys.exit(f"the project has no extra or group `{unknown[0]}`")
        arguments += [it for name in settings["groups"] for it in self.project.group(name)]
        arguments += [f"--requirement={it}" for it in settings["requirements"]]
        if own:
            # pip finds this one installed, and adds what it needs.
            listed = ",".join(dict.fromkeys(extras + settings["extras"]))
            arguments.append(own.metadata["Name"] + (f"[{listed}]" if listed else "") + f"==={own.version}")
        return [*arguments, "pytest"]

    def make(self, settings: dict[str, Any]) -> dict[str, Any]:
        own = self.install_project() if self.project.is_package else None
        names = (own.read_text("top_level.txt") or "").split() if own else []
        layout = self.layout([it for it in names if it.isidentifier()])
        # pip keeps what is installed if that will do.
        self.install_pinned()
        self.install_locked(self.requirements(own, settings))
        if settings["packages"]:
            self.install(settings["packages"])
        self.install_pinned()
        self.remove_hooks()
        for root in layout["roots"]:
            remove_copies(self.tree / root, self.site)
        for name in layout["renamed"]:
            shutil.rmtree(self.site / name, ignore_errors=True)
        # The environment has another path in each kind of sandbox.
        for script in (it for it in (self.folder / "bin").iterdir() if it.is_file() and not it.is_symlink()):
            first, _, rest = script.read_bytes().partition(b"\n")
            if first == b"#!" + os.fsencode(self.python):
                script.write_bytes(b"#!/usr/bin/env python\n" + rest)
        return {**layout, "warnings": self.warnings}

    def remove_hooks(self) -> None:
        for installed in metadata.distributions(path=[str(self.site)]):
            origin = json.loads(installed.read_text("direct_url.json") or "{}")
            if origin.get("dir_info", {}).get("editable") and origin["url"] == self.copy.as_uri():
                for file in installed.files or []:
                    if file.parts[0] != ".." and not file.parts[0].endswith(".dist-info"):
                        (self.site / file).unlink(missing_ok=True)


def unparsed(tree: Path) -> list[str]:
    found = []
    for file in sorted(it for it in files_in(tree) if it.endswith(".py")):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                compile((tree / file).read_bytes(), file, "exec", dont_inherit=True)
        except (SyntaxError, ValueError, RecursionError, OSError):
            found.append(file)
    return found


def replace(path: Path, content: bytes) -> None:
    """Other runs may be using the environment."""
    draft = path.with_name(f"{path.name}.part")
    draft.write_bytes(content)
    draft.replace(path)


def versions_of(installed: list[metadata.Distribution]) -> bytes:
    return "".join(sorted(f"{it.metadata['Name']}=={it.version}\n" for it in installed)).encode()


def main(scratch: Path, settings: dict[str, Any]) -> None:
    folder = Path(os.environ["PIPELINE_VENV"])
    # Trees with the same build files share an environment.
    known = folder / "layout"
    layout = marshal.loads(known.read_bytes()) if known.exists() else Installation(folder, scratch).make(settings)
    layout["unparsed"] = sorted({*layout.get("unparsed", []), *unparsed(Path.cwd())})
    layout["machine_packages"] = getsitepackages()
    site = next(folder.glob("lib/*/site-packages"))
    for module in Path(__file__).with_name("runtime").glob("*.py"):
        replace(site / module.name, module.read_bytes())
        py_compile.compile(str(site / module.name), doraise=True)
    replace(site / "pipeline_startup.pth", b"import pipeline_startup\n")
    replace(known, marshal.dumps(layout))
    replace(folder.with_name("warnings.txt"), "".join(f"{it}\n" for it in layout.get("warnings", [])).encode())
    installed = list(metadata.distributions(path=[str(site)]))
    replace(folder.with_name("installed.txt"), versions_of(installed))
    # The others, such as the project itself, cannot be asked for by their versions.
    from_index = [it for it in installed if it.read_text("direct_url.json") is None]
    replace(folder.with_name("versions.txt"), versions_of(from_index))


if __name__ == "__main__":
    main(Path(sys.argv[1]), json.loads(sys.argv[2]))
