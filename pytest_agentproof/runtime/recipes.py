"""Building a side's own extension modules and Node packages, as the project's manifests say."""

import contextlib
import posixpath
import re
import shlex
import shutil
import tomllib
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from pytest_agentproof.runtime.commands import SideError
from pytest_agentproof.runtime.installs import pip_for

Run: TypeAlias = Callable[[Sequence[str], Path], None]
"""Runs a command in a folder, and raises SideError if it fails."""

EXTENSION_SUFFIXES = (".so", ".pyd")
_COMPILING_BACKENDS = ("scikit_build_core", "mesonpy", "maturin")
_CALL_BACKEND = "import pkgutil, sys; pkgutil.resolve_name(sys.argv[1]).build_wheel(sys.argv[2])"


@dataclass(frozen=True)
class Recipe:
    kind: Literal["wheel", "npm"]
    folder: str
    """The folder of its manifest, from the repository's top."""

    def setting(self, project: str) -> str:
        """Return the command that a user would write under `build`."""
        folder = shlex.quote(posixpath.relpath(self.folder or ".", project or "."))
        if self.kind == "wheel":
            return f"cd {folder} && python setup.py build_ext --inplace".removeprefix("cd . && ")
        return f"npm run build --prefix {folder}".removesuffix(" --prefix .")


def backend_of(project: Path) -> str:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        manifest = tomllib.loads((project / "pyproject.toml").read_text(encoding="utf-8-sig"))
        return str(manifest["build-system"]["build-backend"])
    return "setuptools.build_meta:__legacy__"


def compiles(project: Path) -> bool:
    """Whether a Python project says that its wheel has compiled modules."""
    text = _manifests(project).replace("-", "_")
    return backend_of(project).startswith(_COMPILING_BACKENDS) or "ext_modules" in text or "rust_extensions" in text


def _manifests(project: Path) -> str:
    files = (project / "setup.py", project / "pyproject.toml")
    return "".join(file.read_text(errors="replace") for file in files if file.is_file())


def build_extensions(project: Path, python: str, run: Run, scratch: Path, into: Path) -> None:
    """Build the project's wheel, and unpack its extension modules. Nothing is installed in the interpreter."""
    try:
        _build_wheel(project, python, run, scratch)
    except SideError:
        # Some projects run Cython from a Makefile, and their wheel's build only compiles its output.
        outputs = (source.with_suffix(suffix) for source in project.rglob("*.pyx") for suffix in (".c", ".cpp"))
        missing = [
            file
            for file in outputs
            if not file.exists() and re.search(rf"\b{re.escape(file.name)}\b", _manifests(project))
        ]
        if not missing:
            raise
        for file in missing:
            language = ["--cplus"] if file.suffix == ".cpp" else []
            run([python, "-m", "cython", *language, str(file.with_suffix(".pyx"))], project)
        _build_wheel(project, python, run, scratch)
    for file in scratch.glob("*.whl"):
        with zipfile.ZipFile(file) as wheel:
            modules = [name for name in wheel.namelist() if name.endswith(EXTENSION_SUFFIXES) or "libs/" in name]
            wheel.extractall(into, modules)


def _build_wheel(project: Path, python: str, run: Run, out: Path) -> None:
    try:
        run([python, "-c", _CALL_BACKEND, backend_of(project), str(out)], project)
    except SideError:  # an installer gives the backend an environment of its own, so it is seldom there
        run(_frontend(python, out), project)


def _frontend(python: str, out: Path) -> list[str]:
    if uv := shutil.which("uv"):
        return [uv, "build", "--wheel", "--python", python, "--out-dir", str(out)]
    return [*pip_for(python), "wheel", "--no-deps", "--wheel-dir", str(out), "."]
