"""The Python distributions that a tree declares, and the top-level names that they ship."""

import contextlib
import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py")
_NOT_SHIPPED = frozenset(
    {"test", "tests", "testing", "doc", "docs", "examples", "scripts", "tools", "setup", "conftest", "node_modules"}
)


def distributions(top: Path, root: Path) -> dict[str, Path]:
    """Return each distribution's folder, by its name as `.dist-info` spells it. The project's own wins a tie."""
    near = (folder for depth in ("*/", "*/*/") for folder in root.glob(depth))
    folders = [folder for folder in near if any(os.access(f"{folder}/{name}", os.F_OK) for name in MANIFESTS)]
    shipped = [folder for folder in sorted(folders) if _NOT_SHIPPED.isdisjoint(folder.relative_to(root).parts)]
    return {name: folder for folder in (*shipped, top, root) if (name := _declared_name(folder))}


def packages(declared: dict[str, Path]) -> Iterator[tuple[str, tuple[str, bool]]]:
    """Yield each top-level name, its folder, and whether any other module of that name must be a copy of it."""
    for name, project in declared.items():
        spellings = {name, name.removeprefix("python_").removeprefix("django_")}  # django-shop may ship `shop`
        for folder in (project, project / "src"):
            for entry in (*folder.glob("*.py"), *(file.parent for file in folder.glob("*/__init__.py"))):
                if entry.stem.isidentifier() and entry.stem not in _NOT_SHIPPED:
                    certain = (folder != project and entry.is_dir()) or entry.stem.lower() in spellings
                    yield entry.stem, (str(folder), certain)


def _declared_name(project: Path) -> str:
    names = []
    with contextlib.suppress(OSError, ValueError, AttributeError):
        table = tomllib.loads((project / "pyproject.toml").read_text(encoding="utf-8-sig"))
        names.append(table.get("project", {}).get("name") or table.get("tool", {}).get("poetry", {}).get("name"))
    for file in (project / "setup.cfg", project / "setup.py"):
        with contextlib.suppress(OSError):
            names += re.findall(r"\bname\s*=\s*[\"']?([\w.-]+)", file.read_text(encoding="utf-8", errors="replace"))
    return re.sub(r"[-_.]+", "_", str(next(filter(None, names), "")).lower())
