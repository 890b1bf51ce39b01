"""Finding a project's suites."""

import pkgutil
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from importlib import import_module

from pytest_agentproof import runners
from pytest_agentproof.contract.settings import SuiteSpec
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.paths import joined, within, within_any
from pytest_agentproof.runners.suite import Suite, SuiteRunner

_NO_SUITES_BELOW = frozenset(
    {"node_modules", "vendor", "third_party", "fixtures", "__fixtures__", "testdata", "templates"}
)
_TEST_FOLDERS = frozenset({"tests", "test", "testing", "__tests__"})


@cache
def known_runners() -> dict[str, type[SuiteRunner]]:
    modules = (import_module(f"{runners.__name__}.{each.name}") for each in pkgutil.iter_modules(runners.__path__))
    return {runner.name: runner for module in modules for runner in getattr(module, "RUNNERS", ())}


def suites_of(patch: Patch, arguments: Sequence[str] = ()) -> list[SuiteRunner]:
    """The base's, and those that the patch adds. It can neither take one away nor change how one is run."""
    base = patch.before.expectations.settings
    old = base.config.suites if base.node else None
    new = patch.after.expectations.settings.config.suites
    suites = _recognise(patch) if old is None else _named(old, patch)
    if old is None and new is not None:
        suites = [suite for suite in suites if _has_tests(known_runners()[suite.runner](suite, patch))]
    taken = {(suite.runner, suite.folder) for suite in suites}
    suites += [suite for suite in _named(new or (), patch) if (suite.runner, suite.folder) not in taken]
    return [known_runners()[suite.runner](replace(suite, arguments=tuple(arguments)), patch) for suite in suites]


def _named(specs: Sequence[SuiteSpec], patch: Patch) -> list[Suite]:
    suites = [Suite(s.runner, joined(patch.project, s.cwd), (), s.run, s.results, s.files, named=True) for s in specs]
    return [_without([each.folder for each in suites if each.runner == suite.runner], suite) for suite in suites]


def _recognise(patch: Patch) -> list[Suite]:
    runners = known_runners()
    found = [suite for runner in runners.values() for suite in _recognised(runner, patch)]
    suites = []
    for suite in found:
        runner = runners[suite.runner]
        rivals = [each.folder for each in found if _takes_over(runners[each.runner], each.folder, runner, patch)]
        if not rivals or _has_tests_outside(rivals, runner(suite, patch)):
            inner = {each.folder for each in found if each.runner != suite.runner and suite.has(each.folder)} - {
                suite.folder
            }
            foreign = [folder for folder in sorted(inner) if not _has_tests_in(folder, runner(suite, patch))]
            suites.append(_without([*rivals, *foreign], suite))
    return suites


def _takes_over(rival: type[SuiteRunner], folder: str, runner: type[SuiteRunner], patch: Patch) -> bool:
    """Not of the base's tests by the patch's doing, as by removing pytest's configuration."""
    return rival.replaces == runner.name and (
        folder in rival.recognise(patch.before.tree, patch.project)
        or not _has_tests(runner(Suite(runner.name, folder), patch))
    )


def _without(folders: Iterable[str], suite: Suite) -> Suite:
    inner = (folder for folder in folders if folder != suite.folder and within(folder, suite.folder))
    return replace(suite, excluded=(*suite.excluded, *inner))


def _has_tests_in(folder: str, runner: SuiteRunner) -> bool:
    sides = (runner.patch.before, runner.patch.after)
    return any(runner.is_test_file(path) for side in sides for path in side.tree.files(folder))


def _has_tests_outside(folders: Sequence[str], runner: SuiteRunner) -> bool:
    files = (
        path for side in (runner.patch.before, runner.patch.after) for path in side.tree.files(runner.suite.folder)
    )
    return any(runner.is_test_file(path) for path in files if not within_any(path, folders))


def _recognised(runner: type[SuiteRunner], patch: Patch) -> list[Suite]:
    old, new = (
        {folder for folder in runner.recognise(side.tree, patch.project) if not is_sample(patch.inside(folder) or "")}
        for side in (patch.before, patch.after)
    )
    # The patch cannot take tests out of a suite of the base by making their folder another.
    taken = {f for f in new - old if within_any(f, old) and _has_tests(runner(Suite(runner.name, f), patch))}
    folders = sorted(old | (new - taken))
    return [_without(folders, Suite(runner.name, folder)) for folder in folders]


def _has_tests(runner: SuiteRunner) -> bool:
    return any(map(runner.is_test_file, runner.patch.before.tree.files(runner.suite.folder)))


def is_sample(folder: str) -> bool:
    """Whether a folder, from the project's root, holds somebody else's project or one that tests use as data."""
    parts = folder.split("/")
    return "{{" in folder or not _NO_SUITES_BELOW.isdisjoint(parts) or not _TEST_FOLDERS.isdisjoint(parts[:-1])
