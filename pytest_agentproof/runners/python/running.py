"""Starting a Python suite's own command, with probes/testrun waiting inside it for pytest or Django's runner."""

import json
import os
import re
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytest_agentproof.errors import WrongUsage
from pytest_agentproof.judge.attempts import Attempt, Status
from pytest_agentproof.runners.launch import Launch
from pytest_agentproof.runners.python.journal import Journal
from pytest_agentproof.runners.python.runner import PythonRunner
from pytest_agentproof.runners.runner import Selection
from pytest_agentproof.runtime.commands import tail
from pytest_agentproof.runtime.copy import Copy
from pytest_agentproof.runtime.warm import WarmProcess

_SUMMARY = re.compile(r"(?m)^(?:.*\b(?:passed|failed|skipped|errors?|no tests ran)\b.* in [\d.]+s.*|OK(?: \(.*\))?)$")
_REASON = re.compile(r"(?m)^(?:ERROR: |FAIL |Exit: |INTERNALERROR> \w|!!+ |.*snapshots? unused).*")
_TOO_OLD = re.compile(r"ERROR: (agentproof needs .*)")
_FRAME = re.compile(r'(?m)^  File ".*\n(?:    .*\n)*')


def run_watched(
    runner: PythonRunner,
    checks: Selection,
    copy: Copy,
    usual: Sequence[str],
    more: Mapping[str, Any],
    variables: Mapping[str, str] = {},
) -> Iterator[Attempt]:
    """`usual` is the command unless the settings name one. `more` adds to the probe's request."""
    copy.prepare()
    launch, is_whole = Launch(copy, checks), runner.is_whole(checks)
    request = {
        **_request(runner, checks, copy),
        "journal": str(launch.journal),
        **more,
        "ignore": [*runner.suite.excluded, *more.get("ignore", ())],
        "other_shards": checks.ignore,
    }
    (launch.folder / "request").write_text(json.dumps(request), encoding="utf-8")
    env = {**variables, **_variables(runner, checks, copy, launch.folder)}
    journal = Journal(runner.name, runner.files.is_test_side, checks.silence)
    line = replace(launch.line(runner.suite.run or usual), warm=_warm_process(runner, checks, copy, env))
    for event in launch.events(line, copy.top / runner.suite.folder, env):
        if (warm := copy.spec.warm.of(runner.suite.folder)) and "plugins" in event:
            warm.load(event["plugins"])
        yield from journal.add(event)
    if journal.has_workers and (warm := copy.spec.warm.of(runner.suite.folder)):
        warm.has_workers = True
    if not journal.began and (too_old := _TOO_OLD.search(launch.output)):
        raise WrongUsage(too_old[1])
    reason = _reason(launch.output, journal)
    code = launch.done.exit_code
    how = launch.stopped or f"{runner.name} ended with exit code {code}."
    yield from journal.end(how)
    if is_whole:
        yield launch.exit_check(runner.command_check, reason)
    if not journal.has_collected and (launch.stopped or code):
        yield Attempt(Status.ERROR, launch.stopped or f"It exited with {code} before any test ran. {tail(reason)}")
    elif not journal.has_collected and not journal.obstacles:
        yield Attempt(Status.ERROR, f"`{runner.command}` exited with 0, and {runner.name} was not seen to run a test.")
    yield launch.provenance()


def _warm_process(runner: PythonRunner, checks: Selection, copy: Copy, env: dict[str, str]) -> WarmProcess | None:
    """Return the process to fork this run from, if it may be forked. The first run never is."""
    # What `setup` installs is one side's own.
    if runner.name != "pytest" or runner.suite.run or copy.config.setup or checks.plain:
        return None
    if not (warm := copy.spec.warm.of(runner.suite.folder)):
        warm = copy.spec.warm.add(runner.suite.folder, runner.python_in(copy), copy.plain_environment() | env)
        if warm and checks.whole and runner.files.source_changes:  # the base will run, so get ready meanwhile
            warm.start()
        return None
    is_own_command = runner.is_whole(checks) and copy.tree == runner.patch.after.tree.id
    # xdist gives its workers the import path that it found as it was imported.
    has_workers = warm.has_workers and checks.only is None and not checks.stop_at
    return None if is_own_command or has_workers else warm


def _variables(runner: PythonRunner, checks: Selection, copy: Copy, folder: Path) -> dict[str, str]:
    env = {"AGENTPROOF_TESTS": str(folder / "request")}
    if not checks.plain:  # sets of parameters must come out in the same order on each side
        env["PYTHONHASHSEED"] = os.environ.get("PYTHONHASHSEED", "0")
    if (python := Path(runner.python_in(copy))) != Path(copy.python):
        env["PATH"] = os.pathsep.join([str(python.parent), copy.environment({}, folder)["PATH"]])
        env["VIRTUAL_ENV"] = str(python.parent.parent)
    if "UV_PROJECT_ENVIRONMENT" in os.environ:  # `uv run` would install this copy into the user's environment
        env["UV_NO_SYNC"] = "1"
    return env


def _request(runner: PythonRunner, checks: Selection, copy: Copy) -> dict[str, Any]:
    is_whole, folder = runner.is_whole(checks), runner.suite.folder
    return {
        "runner": runner.name,
        "top": str(copy.top),
        "project": runner.patch.project,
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
        "changed": [] if folder in runner.files.changed_scope else runner.files.changed_scope,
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
