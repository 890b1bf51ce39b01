"""The versions of Python and Node that a project asks for."""

import os
import re
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from pytest_agentproof.errors import Unreadable
from pytest_agentproof.scaffold.node import Package
from pytest_agentproof.scaffold.survey import ProjectSurvey

_BY_PREFERENCE = [f"3.{minor}" for minor in (*range(12, 20), *range(11, 7, -1))]


def of_python(survey: ProjectSurvey) -> str:
    if pinned := re.match(r"\d+\.\d+", survey.text(".python-version")):
        return pinned[0]
    stated = str(survey.table("pyproject.toml", "project").get("requires-python", ""))
    try:
        allowed = SpecifierSet(stated)
    except InvalidSpecifier:
        raise Unreadable(f'pyproject.toml: requires-python is {stated!r}. Write it like ">=3.10".') from None
    # CI installs the newest release of a minor version, unless it is told the whole number.
    exact = (each.version for each in allowed if each.version.count(".") == 2 and "*" not in each.version)
    fitting = [*(minor for minor in _BY_PREFERENCE if f"{minor}.99" in allowed), *allowed.filter(exact)]
    return fitting[0] if fitting else _BY_PREFERENCE[0]


def node_file(survey: ProjectSurvey, packages: list[Package], top: Path) -> str | None:
    """The file that names the version of Node, from the repository's top."""
    folders = [*(survey.root / package.folder for package in packages), survey.root, top] if packages else []
    for folder in folders:
        for name in (".node-version", ".nvmrc", ".tool-versions"):
            text = survey.text(os.path.relpath(folder / name, survey.root))
            if re.search(r"(?m)^node(js)?\s" if name == ".tool-versions" else r"\S", text):
                return (folder / name).relative_to(top).as_posix()
    engines = (survey.root / each.manifest for each in packages if "node" in survey.table(each.manifest, "engines"))
    return next((manifest.relative_to(top).as_posix() for manifest in engines), None)
