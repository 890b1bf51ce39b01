"""A suite that `manage.py test` runs."""

import json
import posixpath
import re
import shutil
from collections.abc import Iterable, Iterator
from functools import cached_property

from pytest_agentproof import pytest_config
from pytest_agentproof.git.patch import Side
from pytest_agentproof.git.repository import Entry
from pytest_agentproof.git.tree import Tree
from pytest_agentproof.interpreter import in_background
from pytest_agentproof.judge.attempts import Attempt, Status
from pytest_agentproof.paths import within
from pytest_agentproof.runners.pytest.journal import Journal
from pytest_agentproof.runners.python.boundary import CONFTEST, Boundary
from pytest_agentproof.runners.python.runner import PythonRunner
from pytest_agentproof.runners.runner import Selection
from pytest_agentproof.runners.suite import text_of
from pytest_agentproof.runtime.commands import Finished, tail
from pytest_agentproof.runtime.copy import Copy
from pytest_agentproof.runtime.processes import PROBES

_TEST_FILE = re.compile(r"(^|/)test[^/]*\.py$")
_TEST_RUNNER = re.compile(r"(?m)^TEST_RUNNER\s*=\s*(\([^)]*\)|.*)\n?")
_FRAME = re.compile(r'(?m)^  File ".*\n(?:    .*\n)*')
_ENVIRONMENT = {"PYTHONHASHSEED": "0", "PYTHONPYCACHEPREFIX": ""}


class DjangoRunner(PythonRunner):
    name = "django"
    usual_command = "python manage.py test"
    replaces = "pytest"
    shares_out = True  # the first share is everything: the tests have one database

    @classmethod
    def recognise(cls, tree: Tree, project: str) -> Iterable[str]:
        """Folders with Django's manage.py, unless they are set up for pytest."""
        scripts = tree.read(path for path in tree.named("manage.py") if within(path, project))
        folders = [posixpath.dirname(path) for path, content in scripts.items() if b"django" in content.lower()]
        return [f for f in folders if any(map(_TEST_FILE.search, tree.files(f))) and not _uses_pytest(tree, f)]

    @cached_property
    def _boundary(self) -> Boundary:
        named = re.findall(r"(?:--pattern|-p)[= ](\S+)", self.suite.command)
        return Boundary(self.suite.folder, tuple(pattern.strip("'\"") for pattern in named) or ("test*.py",))

    def is_test_file(self, path: str) -> bool:
        is_settings = "settings" in path.removeprefix(self.suite.folder) and not self._has_tests(path)
        return self.suite.has(path) and self._boundary.is_test_file(path) and not is_settings

    def _has_tests(self, path: str) -> bool:
        return any(self.file(side, path).tests() for side in (self.patch.before, self.patch.after))

    def usual_test_side(self, path: str) -> bool:
        return self.suite.has(path) and self._boundary.has(path)

    def loads_unasked(self, module: str) -> bool:
        return super().loads_unasked(module) or "runner" in module

    @cached_property
    def partial_changes(self) -> dict[str, tuple[str, str]]:
        """`TEST_RUNNER` in the settings decides which tests run."""
        paths = [c.path for c in self.source_changes if c.status == "changed" and re.search(r"settings.*\.py$", c.path)]
        lines = {path: [_runner_in(side, path) for side in (self.patch.before, self.patch.after)] for path in paths}
        return {path: (old, new) for path, (old, new) in lines.items() if old != new}

    def overlay(self, tests: Side) -> dict[str, Entry | None]:
        files = super().overlay(tests)
        source = self.patch.after if tests.name == "before" else self.patch.before
        for path in self.partial_changes:
            rest = _TEST_RUNNER.sub("", text_of(source.tree.content(path) or b""))
            files[path] = Entry("100644", self.patch.repository.store(f"{rest}\n{_runner_in(tests, path)}".encode()))
        return files

    def _labels(self, version: str) -> list[str]:
        """Where to look, if a bare `manage.py test` would find nothing because a folder such as apps/ is no package."""
        old, new = (self._starts_of_discovery(side.tree) for side in (self.patch.before, self.patch.after))
        if self.suite.run or "." in (old or new):
            return []
        return old if version == "before" else new

    def _starts_of_discovery(self, tree: Tree) -> list[str]:
        """From the suite's folder, the nearest folder above each file of tests that is no package."""
        files, starts = set(tree.files(self.suite.folder)), set()
        for folder in {posixpath.dirname(path) for path in files if self.is_test_file(path)}:
            while folder != self.suite.folder and f"{folder}/__init__.py" in files:
                folder = posixpath.dirname(folder)
            starts.add(posixpath.relpath(folder or ".", self.suite.folder or "."))
        return sorted(starts)

    def run(self, checks: Selection, copy: Copy) -> Iterator[Attempt]:
        if checks.share[0] != 1:
            return
        self.lend_version_modules(copy)
        scratch = copy.supervisor.folder()
        script, *_ = (shutil.copy(PROBES / f"{n}.py", scratch) for n in ("django_runner", "tracing", "instrumenting"))
        (scratch / "journal").touch()
        asked = self.suite.invocation
        request = {
            "script": asked.script,
            "arguments": [*asked.arguments, *self._labels(checks.version)],
            "top": str(copy.top),
            "project": self.patch.project,
            "journal": str(scratch / "journal"),
            "cache": str(copy.folder.path / "bytecode"),
            "paths": checks.paths,
            "ignore": [*checks.ignore, *self.suite.excluded],
            "only": None if checks.only is None else sorted(checks.only),
            "without": sorted(checks.without),
            "unskip": checks.unskip,
            "stop_at": sorted(checks.stop_at),
            "trace": checks.trace,
        }
        (scratch / "request").write_text(json.dumps(request), encoding="utf-8")
        command = [copy.python, str(script), str(scratch / "request")]
        env = {**_ENVIRONMENT, **asked.env, **checks.env}
        journal, cwd = Journal(self.is_test_side, checks.limit_of), copy.top / self.suite.folder
        running = in_background(
            lambda: copy.run(command, timeout=checks.timeout, env=env, cwd=cwd, is_overdue=journal.is_overdue)
        )
        yield from journal.follow(scratch / "journal", running)
        done = running.result()
        yield from journal.end(
            _how_it_ended(done, checks.timeout).replace(f"{copy.top}/", ""),
            hidden="manage.py test exited with 0" if done.exit_code == 0 else "",
            loaded=frozenset(each.source for each in done.loaded if each.source),
        )
        if done.wrong_code:
            yield Attempt(Status.ERROR, done.wrong_code)


def _uses_pytest(tree: Tree, folder: str) -> bool:
    configuration = pytest_config.in_force(folder, tree.read(pytest_config.candidates(folder)))
    if configuration.options or posixpath.basename(configuration.path) in pytest_config.DEDICATED:
        return True
    has_conftest = any(within(path, folder) for path in tree.named(CONFTEST))
    return has_conftest or bool(tree.mentioning(["import pytest", "from pytest"], folder, ["test*.py"]))


def _runner_in(side: Side, path: str) -> str:
    return "".join(found[0].strip() for found in _TEST_RUNNER.finditer(text_of(side.tree.content(path) or b"")))


def _how_it_ended(done: Finished, timeout: float) -> str:
    if done.timed_out:
        return f"manage.py test reached its limit of {timeout:.0f} s and was stopped."
    if re.search(r"No module named 'django'", done.stderr):
        return "Python found no Django. Install the project's requirements, or name its `python` in the settings."
    # All that follows the traceback: Django's errors often have several lines, and the last says least.
    reason = done.failure or " ".join(tail(_FRAME.split(done.stderr)[-1], 8, 500).split())
    return f"manage.py test ended with exit code {done.exit_code}" + (f": {reason}" if reason else ".")


RUNNERS = (DjangoRunner,)
