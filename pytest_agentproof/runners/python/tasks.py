"""What a project's task files, such as tox.ini, say of how its tests are started."""

import re

from pytest_agentproof.git.tree import Tree
from pytest_agentproof.paths import joined
from pytest_agentproof.runners.files import text_of

_FILES = ("tox.ini", "tox.toml", "pyproject.toml", "setup.cfg", "noxfile.py", "Makefile", "justfile")
_SETTINGS = re.compile(r"""(?:--settings|--ds|DJANGO_SETTINGS_MODULE)["'\]\s]*[=:, ]["'\s]*([A-Za-z_][\w.]*)""")


def tasks_text(tree: Tree, folder: str) -> str:
    found = tree.read(paths := [joined(folder, name) for name in _FILES])
    return "\n".join(text_of(found[path]) for path in paths if path in found)


def django_settings(tree: Tree, folder: str) -> str:
    """Return the settings module that the tests are given. A reusable Django app has no manage.py to name it."""
    names = _SETTINGS.findall(tasks_text(tree, folder))
    return str(min(names, key=lambda name: "test" not in name, default=""))
