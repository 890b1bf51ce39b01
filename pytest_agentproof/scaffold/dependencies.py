"""The commands with which a fresh CI machine installs a project's dependencies."""

import posixpath
import re
import shlex
from collections.abc import Iterator

from pytest_agentproof.scaffold.node import Package, from_folder
from pytest_agentproof.scaffold.survey import ProjectSurvey, folder_of

_FOR_TESTS = ("test", "tests", "testing", "dev")
_REQUIREMENTS = re.compile(r"requirements([-_/](base|dev|tests?))?\.txt|(dev|test)[-_]requirements\.txt")
_MANIFESTS = ("pyproject.toml", "setup.py", "requirements.txt")
_DOWNLOADS = {"go.mod": "go mod download", "Cargo.toml": "cargo fetch"}
# Node comes without Corepack from version 25 on.
_COREPACK = ('test -x "$(dirname "$(command -v node)")/corepack" || npm install --global corepack', "corepack enable")
_MANAGERS = {"pnpm": _COREPACK, "yarn": _COREPACK, "bun": ("npm install --global bun",)}
_LOCKED = {
    "uv.lock": ("uv", "uv sync --locked"),
    "poetry.lock": ("poetry", "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install"),
    "pdm.lock": ("pdm", "pdm sync"),
    "Pipfile.lock": ("pipenv", "PIPENV_VENV_IN_PROJECT=1 pipenv sync --dev"),
}
"""The tool that reads each lock file, and its command that fills .venv."""


def for_python(survey: ProjectSurvey) -> tuple[list[str], str | None]:
    """Return the commands that install Python packages, and their interpreter if it is not the one on PATH."""
    if not any(path.endswith(".py") for path in survey.files):
        return [], None
    holders = {
        folder_of(path) for name in (*_MANIFESTS, *_LOCKED) for path in survey.named(name) if path.count("/") == 1
    }
    folders = sorted({"", *holders} - {"doc", "docs"})
    locks = (posixpath.join(folder, name) for folder in folders for name in _LOCKED)
    if lock := next((path for path in locks if path in survey.files), None):
        return _locked(survey, lock)
    wanted = [word for folder in folders for word in _pip_arguments(survey, folder)]
    install = shlex.join(["python", "-m", "pip", "install", "pytest", *wanted])
    return ['python -m pip install "pip>=25.1"', install] if "--group" in wanted else [install], None


def _locked(survey: ProjectSurvey, lock: str) -> tuple[list[str], str]:
    folder = folder_of(lock)
    tool, install = _LOCKED[posixpath.basename(lock)]
    manifest, python = (posixpath.join(folder, name) for name in ("pyproject.toml", ".venv/bin/python"))
    if tool in ("uv", "poetry"):
        extra = "--extra" if tool == "uv" else "--extras"
        install += "".join(
            f" {extra} {name}" for name in _for_tests(survey, manifest, "project", "optional-dependencies")
        )
    if tool == "uv":
        install += "".join(f" --group {name}" for name in _for_tests(survey, manifest, "dependency-groups"))
    commands = [f"python -m pip install {tool}", f"(cd {shlex.quote(folder)} && {install})" if folder else install]
    if '"pytest"' not in survey.text(lock):
        commands.append(shlex.join(["python", "-m", "pip", "--python", python, "install", "pytest"]))
    return commands, python


def _for_tests(survey: ProjectSurvey, manifest: str, *table: str) -> list[str]:
    return [name for name in _FOR_TESTS if name in survey.table(manifest, *table)]


def _pip_arguments(survey: ProjectSurvey, folder: str) -> Iterator[str]:
    prefix = posixpath.join(folder, "")
    for path in survey.files:
        if path.startswith(prefix) and _REQUIREMENTS.fullmatch(path.removeprefix(prefix)):
            yield from ("-r", path)
    manifest = f"{prefix}pyproject.toml"
    if survey.has(f"{prefix}setup.py") or survey.table(manifest, "build-system"):
        extras = [f"[{name}]" for name in _for_tests(survey, manifest, "project", "optional-dependencies")]
        yield from ("-e", "".join([f"./{folder}" if folder else ".", *extras[:1]]))
    else:
        yield from map(str, survey.table(manifest, "project").get("dependencies", ()))
    if groups := _for_tests(survey, manifest, "dependency-groups"):
        yield from ("--group", f"{manifest}:{groups[0]}" if folder else groups[0])


def for_node(packages: list[Package]) -> list[str]:
    """The commands that install Node packages. Workspaces share a lock file, and so one command."""
    installs = [package.install for package in packages if package.has_dependencies]
    used = [name for name in _MANAGERS if any(f"{name} install" in each for each in installs)]
    managers = [line for name in used for line in _MANAGERS[name]]
    browsing = (p for p in packages if "@playwright/test" in p.survey.table(p.manifest, "devDependencies"))
    browsers = [from_folder(package.folder, "npx --no playwright install --with-deps") for package in browsing]
    return list(dict.fromkeys([*managers, *map(_in_a_subshell, [*installs, *browsers])]))


def for_go_and_cargo(survey: ProjectSurvey) -> list[str]:
    """The commands that download packages and toolchains, since the check runs these two offline."""
    found = ((folder_of(path), command) for name, command in _DOWNLOADS.items() for path in survey.named(name))
    return [_in_a_subshell(from_folder(folder, command)) for folder, command in found]


def _in_a_subshell(line: str) -> str:
    return f"({line})" if line.startswith("cd ") else line
