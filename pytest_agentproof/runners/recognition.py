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
from pytest_agentproof.places import PROSE, is_aside, is_sample
from pytest_agentproof.runners.files import Suite
from pytest_agentproof.runners.javascript.runner import JavaScriptRunner
from pytest_agentproof.runners.suite import SuiteRunner


@cache
def known_runners() -> dict[str, type[SuiteRunner]]:
    modules = (import_module(f"{runners.__name__}.{each.name}") for each in pkgutil.iter_modules(runners.__path__))
    return {runner.name: runner for module in modules for runner in getattr(module, "RUNNERS", ())}


def suites_of(patch: Patch, arguments: Sequence[str] = ()) -> list[SuiteRunner]:
    """The base's suites and those that the patch adds. A patch can neither remove one nor change how it is run."""
    base = patch.before.expectations.settings
    old = base.config.suites if base.node else None
    new = patch.after.expectations.settings.config.suites
    suites = _recognise(patch) if old is None else _named(old, patch)
    if old is None and new is not None:
        suites = [suite for suite in suites if _has_tests(known_runners()[suite.runner](suite, patch))]
    taken = set(map(_identity, suites))
    suites += [suite for suite in _named(new or (), patch) if _identity(suite) not in taken]
    found = [known_runners()[suite.runner](replace(suite, arguments=tuple(arguments)), patch) for suite in suites]
    return [runner for number, runner in enumerate(found) if not any(_repeats(runner, each) for each in found[:number])]


def _identity(suite: Suite) -> tuple[str, str, str]:
    """A folder can have any number of commands, and one suite of each other kind."""
    return suite.runner, suite.folder, suite.command if suite.runner == "command" else ""


def _repeats(runner: SuiteRunner, earlier: SuiteRunner) -> bool:
    """Whether an earlier suite's script already runs this suite. One script may start several runners."""
    if not isinstance(runner, JavaScriptRunner) or not isinstance(earlier, JavaScriptRunner):
        return False
    is_covered = runner.files.tools <= earlier.files.tools and set(runner.suite.files) <= set(earlier.suite.files)
    return runner.command_check == earlier.command_check and is_covered


def _named(specs: Sequence[SuiteSpec], patch: Patch) -> list[Suite]:
    suites = [Suite(s.runner, joined(patch.project, s.cwd), (), s.run, s.results, s.files, named=True) for s in specs]
    return [_without([each.folder for each in suites if each.runner == suite.runner], suite) for suite in suites]


def _recognise(patch: Patch) -> list[Suite]:
    runners = known_runners()
    found = [suite for runner in runners.values() for suite in _recognised(runner, patch)]
    found = _without_optional(_one_for_each_package(found, patch), patch)
    suites = []
    for suite in found:
        runner = runners[suite.runner]
        rivals = [each.folder for each in found if _takes_over(runners[each.runner], each.folder, runner, patch)]
        if not rivals or _has_tests_outside(rivals, runner(suite, patch)):
            inner = {each.folder for each in found if each.runner != suite.runner and suite.has(each.folder)}
            inner.discard(suite.folder)
            foreign = [folder for folder in sorted(inner) if not _has_tests_in(folder, runner(suite, patch))]
            suites.append(_without([*rivals, *foreign], suite))
    return suites


def _is_javascript(suite: Suite) -> bool:
    return issubclass(known_runners()[suite.runner], JavaScriptRunner)


def _one_for_each_package(suites: list[Suite], patch: Patch) -> list[Suite]:
    """A patch that moves a package to another JavaScript runner makes no second suite of it."""
    runners, packages = known_runners(), dict[str, Suite]()
    for suite in filter(_is_javascript, suites):
        on_base = runners[suite.runner].recognise(patch.before.tree, patch.project)
        if suite.folder not in packages or suite.folder in on_base:
            packages[suite.folder] = suite
    return [*(s for s in suites if not _is_javascript(s)), *(_without(packages, suite) for suite in packages.values())]


def _without_optional(suites: list[Suite], patch: Patch) -> list[Suite]:
    """Leave out the suites that the patch does not touch and that are no part of the project's usual test run.

    A folder's name is not enough for that. Either an outer suite's command decides whether the folder's tests run,
    or the folder's packages were never installed.
    """

    def is_optional(suite: Suite) -> bool:
        runner = known_runners()[suite.runner](suite, patch)
        others = [each for each in suites if each != suite and not is_aside(patch.inside(each.folder) or "")]
        outer = [each for each in others if within(suite.folder, each.folder)]
        is_uninstalled = isinstance(runner, JavaScriptRunner) and not runner.files.is_installed
        if is_aside(patch.inside(suite.folder) or "") and (outer or is_uninstalled):
            return not any(suite.has(c.path) and not PROSE.search(c.path) for c in patch.code_changes)
        if not others or not isinstance(runner, JavaScriptRunner):
            return False
        return runner.files.is_optional(beside_another_language=not all(map(_is_javascript, outer)))

    optional = list(filter(is_optional, suites))
    # Where the outer command does reach such a folder, as pytest does, it must not be left out.
    folders = {suite.folder for suite in optional}
    kept = (suite for suite in suites if suite not in optional)
    return [replace(suite, excluded=tuple(each for each in suite.excluded if each not in folders)) for suite in kept]


def _takes_over(rival: type[SuiteRunner], folder: str, runner: type[SuiteRunner], patch: Patch) -> bool:
    """Whether a rival runner takes a folder's tests. A patch cannot bring that about for the base's tests."""
    return rival.replaces == runner.name and (
        folder in rival.recognise(patch.before.tree, patch.project)
        or not _has_tests(runner(Suite(runner.name, folder), patch))
    )


def _without(folders: Iterable[str], suite: Suite) -> Suite:
    inner = (folder for folder in folders if folder != suite.folder and within(folder, suite.folder))
    return replace(suite, excluded=(*suite.excluded, *inner))


def _has_tests_in(folder: str, runner: SuiteRunner) -> bool:
    sides = (runner.patch.before, runner.patch.after)
    return any(runner.files.is_test_file(path) for side in sides for path in side.tree.files(folder))


def _has_tests_outside(folders: Sequence[str], runner: SuiteRunner) -> bool:
    files = (
        path for side in (runner.patch.before, runner.patch.after) for path in side.tree.files(runner.suite.folder)
    )
    return any(runner.files.is_test_file(path) for path in files if not within_any(path, folders))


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
    return any(map(runner.files.is_test_file, runner.patch.before.tree.files(runner.suite.folder)))
