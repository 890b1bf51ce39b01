"""What the runners of Python tests share, and what task files such as tox.ini say of how the tests are started."""

import re
from functools import cached_property

from pytest_agentproof.git.tree import Tree
from pytest_agentproof.paths import joined
from pytest_agentproof.runners.files import text_of
from pytest_agentproof.runners.impact import Impact
from pytest_agentproof.runners.python.impact import PythonImpact
from pytest_agentproof.runners.suite import SuiteRunner
from pytest_agentproof.runtime.copy import Copy
from pytest_agentproof.runtime.interpreters import Interpreter, inner_interpreter

_FILES = ("tox.ini", "tox.toml", "pyproject.toml", "setup.cfg", "noxfile.py", "Makefile", "justfile")
_SETTINGS = re.compile(r"""(?:--settings|--ds|DJANGO_SETTINGS_MODULE)["'\]\s]*[=:, ]["'\s]*([A-Za-z_][\w.]*)""")


class PythonRunner(SuiteRunner):
    lists_tests = True

    @cached_property
    def interpreter(self) -> Interpreter | None:
        """The Python of the suite's own folder, where it has one."""
        return inner_interpreter(self.patch, self.suite.folder)

    @cached_property
    def impact(self) -> Impact:
        return PythonImpact(self.files)

    def python_in(self, copy: Copy) -> str:
        return self.interpreter.path if self.interpreter and not copy.config.python else copy.python


def tasks_text(tree: Tree, folder: str) -> str:
    found = tree.read(paths := [joined(folder, name) for name in _FILES])
    return "\n".join(text_of(found[path]) for path in paths if path in found)


def django_settings(tree: Tree, folder: str) -> str:
    """Return the settings module that the tests are given. A reusable Django app has no manage.py to name it."""
    names = _SETTINGS.findall(tasks_text(tree, folder))
    return str(min(names, key=lambda name: "test" not in name, default=""))
