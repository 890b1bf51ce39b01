"""pytest's configuration, in whichever of its files a project keeps it."""

import posixpath
import shlex
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from iniconfig import IniConfig, ParseError

from pytest_agentproof.files import encoding_of

DEDICATED = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini")
SHARED = ("pyproject.toml", "tox.ini", "setup.cfg")
"""Files in which only pytest's own section is configuration. The rest is source."""
FILES = (*DEDICATED, *SHARED)
"""pytest's configuration files, in the order in which it looks for them."""
DEFAULT_PATTERNS = ("test_*.py", "*_test.py")


@dataclass(frozen=True)
class Configuration:
    path: str = ""
    """The file's path from the repository's top. Empty where a project has none."""
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def patterns(self) -> tuple[str, ...]:
        return self._words("python_files") or DEFAULT_PATTERNS

    @property
    def testpaths(self) -> tuple[str, ...]:
        """The `testpaths`, from the repository's top. They may hold wildcards."""
        folder = posixpath.dirname(self.path)
        paths = (posixpath.normpath(posixpath.join(folder, word)) for word in self._words("testpaths"))
        return tuple("" if path == "." else path for path in paths)

    def _words(self, name: str) -> tuple[str, ...]:
        value = self.options.get(name, "")
        if isinstance(value, list):
            return tuple(map(str, value))
        try:
            return tuple(shlex.split(str(value)))
        except ValueError:  # pytest will say so itself
            return ()


def candidates(project: str) -> list[str]:
    """Every path that could configure a run in `project`, the first choice first."""
    parts = project.split("/") if project else []
    outwards = [posixpath.join(*parts[:depth], name) for depth in range(len(parts), -1, -1) for name in FILES]
    return [*outwards, *among_the_tests(project)]


def among_the_tests(project: str) -> list[str]:
    """The paths that `pytest tests` also looks at, for a project that keeps its configuration with its tests."""
    return [posixpath.join(project, folder, name) for folder in ("tests", "test") for name in DEDICATED]


def in_force(project: str, contents: Mapping[str, bytes]) -> Configuration:
    for path in candidates(project):
        if path in contents and (options := section(path, contents[path])) is not None:
            return Configuration(path, options)
    return Configuration()


def section(path: str, content: bytes) -> Mapping[str, Any] | None:
    """pytest's options in a file, or None where pytest would look further."""
    name = posixpath.basename(path)
    text = content.decode(encoding_of(content), errors="replace")
    try:
        found = _toml_section(name, text) if name.endswith(".toml") else _ini_section(name, text)
    except (tomllib.TOMLDecodeError, ParseError, AttributeError, TypeError, ValueError):
        # pytest decides what to make of it. Until then, any change to it is a change to the configuration.
        return {"unreadable": text} if "pytest" in name + text else None
    return {} if found is None and name in DEDICATED else found


def _toml_section(name: str, text: str) -> dict[str, Any] | None:
    document = tomllib.loads(text)
    table = (document if name in DEDICATED else document.get("tool", {})).get("pytest")
    return dict(table.get("ini_options", table)) if table else None


def _ini_section(name: str, text: str) -> dict[str, Any] | None:
    options = IniConfig(name, data=text).sections.get("tool:pytest" if name == "setup.cfg" else "pytest")
    return None if options is None else dict(options)
