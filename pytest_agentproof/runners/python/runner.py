"""Starting a Python suite's own command, with probes/testrun waiting inside it for pytest or Django's runner."""

import json
import os
import re
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pytest_agentproof.errors import WrongUsage
from pytest_agentproof.git.tree import Tree
from pytest_agentproof.judge.attempts import Attempt, Status
from pytest_agentproof.paths import joined
from pytest_agentproof.runners.files import text_of
from pytest_agentproof.runners.launch import Launch
from pytest_agentproof.runners.python.files import PythonFiles
from pytest_agentproof.runners.python.impact import PythonImpact
from pytest_agentproof.runners.python.journal import Journal
from pytest_agentproof.runners.runner import Selection
from pytest_agentproof.runners.suite import SuiteRunner
from pytest_agentproof.runtime.commands import tail
from pytest_agentproof.runtime.copy import Copy
from pytest_agentproof.runtime.interpreters import Interpreter, inner_interpreter
from pytest_agentproof.runtime.warm import WarmProcess

_TASK_FILES = ("tox.ini", "tox.toml", "pyproject.toml", "setup.cfg", "noxfile.py", "Makefile", "justfile")
_SETTINGS = re.compile(r"""(?:--settings|--ds|DJANGO_SETTINGS_MODULE)["'\]\s]*[=:, ]["'\s]*([A-Za-z_][\w.]*)""")
_SUMMARY = re.compile(r"(?m)^(?:.*\b(?:passed|failed|skipped|errors?|no tests ran)\b.* in [\d.]+s.*|OK(?: \(.*\))?)$")
_REASON = re.compile(r"(?m)^(?:ERROR: |FAIL |Exit: |INTERNALERROR> \w|!!+ |.*snapshots? unused).*")
_TOO_OLD = re.compile(r"ERROR: (agentproof needs .*)")
_FRAME = re.compile(r'(?m)^  File ".*\n(?:    .*\n)*')


class PythonRunner(SuiteRunner):
    files: PythonFiles
    impact_class = PythonImpact
    lists_tests = True

    @cached_property
    def interpreter(self) -> Interpreter | None:
        """The Python of the suite's own folder, where it has one."""
        return inner_interpreter(self.patch, self.suite.folder)

    def python_in(self, copy: Copy) -> str:
        return self.interpreter.path if self.interpreter and not copy.config.python else copy.python

    def _run_watched(
        self,
        checks: Selection,
        copy: Copy,
        usual: Sequence[str],
        more: Mapping[str, Any],
        variables: Mapping[str, str] = {},
    ) -> Iterator[Attempt]:
        """`usual` is the command unless the settings name one. `more` adds to the probe's request."""
        copy.prepare()
        launch, is_whole = Launch(copy, checks), self.is_whole(checks)
        request = {
            **self._request(checks, copy),
            "journal": str(launch.journal),
            **more,
            "ignore": [*self.suite.excluded, *more.get("ignore", ())],
            "other_shards": checks.ignore,
        }
        (launch.folder / "request").write_text(json.dumps(request), encoding="utf-8")
        env = {**variables, **self._environment(checks, copy, launch.folder)}
        journal = Journal(self.name, self.files.is_test_side, checks.silence)
        line = replace(launch.line(self.suite.run or usual), warm=self._warm_process(checks, copy, env))
        for event in launch.events(line, copy.top / self.suite.folder, env):
            if (warm := copy.spec.warm.of(self.suite.folder)) and "plugins" in event:
                warm.load(event["plugins"])
            yield from journal.add(event)
        if journal.has_workers and (warm := copy.spec.warm.of(self.suite.folder)):
            warm.has_workers = True
        if not journal.began and (too_old := _TOO_OLD.search(launch.output)):
            raise WrongUsage(too_old[1])
        reason = _reason(launch.output, journal)
        code = launch.done.exit_code
        how = launch.stopped or f"{self.name} ended with exit code {code}."
        yield from journal.end(how)
        if is_whole:
            yield launch.exit_check(self.command_check, reason)
        if not journal.has_collected and (launch.stopped or code):
            yield Attempt(Status.ERROR, launch.stopped or f"It exited with {code} before any test ran. {tail(reason)}")
        elif not journal.has_collected and not journal.obstacles:
            yield Attempt(Status.ERROR, f"`{self.command}` exited with 0, and {self.name} was not seen to run a test.")
        yield launch.provenance()

    def _warm_process(self, checks: Selection, copy: Copy, env: dict[str, str]) -> WarmProcess | None:
        """Return the process to fork this run from, if it may be forked. The first run never is."""
        # What `setup` installs is one side's own.
        if self.name != "pytest" or self.suite.run or copy.config.setup or checks.plain:
            return None
        if not (warm := copy.spec.warm.of(self.suite.folder)):
            warm = copy.spec.warm.add(self.suite.folder, self.python_in(copy), copy.plain_environment() | env)
            if warm and self.files.source_changes:  # the base is likely to run, so get ready meanwhile
                warm.start()
            return None
        # A test that fails only in a fork would look edited if the whole run of the base's tests were forked.
        is_originals = checks.version == "before" and copy.spec.side == "after"
        is_own_command = self.is_whole(checks) and (copy.tree == self.patch.after.tree.id or is_originals)
        # xdist gives its workers the import path that it found as it was imported.
        has_workers = warm.has_workers and checks.only is None and not checks.stop_at
        return None if is_own_command or has_workers else warm

    def _environment(self, checks: Selection, copy: Copy, folder: Path) -> dict[str, str]:
        env = {"AGENTPROOF_TESTS": str(folder / "request")}
        if not checks.plain:  # sets of parameters must come out in the same order on each side
            env["PYTHONHASHSEED"] = os.environ.get("PYTHONHASHSEED", "0")
        if (python := Path(self.python_in(copy))) != Path(copy.python):
            env["PATH"] = os.pathsep.join([str(python.parent), copy.environment({}, folder)["PATH"]])
            env["VIRTUAL_ENV"] = str(python.parent.parent)
        if "UV_PROJECT_ENVIRONMENT" in os.environ:  # `uv run` would install this copy into the user's environment
            env["UV_NO_SYNC"] = "1"
        return env

    def _request(self, checks: Selection, copy: Copy) -> dict[str, Any]:
        is_whole = self.is_whole(checks)
        return {
            "runner": self.name,
            "top": str(copy.top),
            "project": self.patch.project,
            "cache": str(copy.folder.path / "bytecode"),
            "paths": [""] if is_whole else checks.paths,
            "only": None if checks.only is None or is_whole else sorted(checks.only),
            "without": sorted(checks.without),
            "everything": is_whole and not checks.without,
            "unskip": checks.unskip,
            "stop_at": [] if is_whole else sorted(checks.stop_at),
            "trace": checks.trace,
            "seeded": not checks.plain,
            "workers": checks.workers,
            "our_packages": sysconfig.get_path("purelib"),
        }


def _reason(output: str, journal: Journal) -> str:
    """The part of a command's output that says why it failed, without what the runner prints of each test."""
    if not journal.has_collected:
        said = re.findall(r"(?m)^E +(\S.*)", output)[-1:] or journal.obstacles[-1:] or _REASON.findall(output)[-1:]
        # All that follows a traceback: Django's errors often have several lines, and the last says least.
        return "".join(said) or _FRAME.split(output)[-1].strip()
    *_, after_the_tests = _SUMMARY.split(output)
    has_summary = after_the_tests != output
    return "\n".join([*_REASON.findall(output), *[_FRAME.sub("", after_the_tests).strip()] * has_summary]).strip()


def tasks_text(tree: Tree, folder: str) -> str:
    """The text of the files, such as tox.ini, that may say how a folder's tests are started."""
    found = tree.read(paths := [joined(folder, name) for name in _TASK_FILES])
    return "\n".join(text_of(found[path]) for path in paths if path in found)


def django_settings(tree: Tree, folder: str) -> str:
    """Return the settings module that the tests are given. A reusable Django app has no manage.py to name it."""
    names = _SETTINGS.findall(tasks_text(tree, folder))
    return str(min(names, key=lambda name: "test" not in name, default=""))
