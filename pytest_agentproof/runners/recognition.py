"""Finding a project's suites."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from pytest_agentproof.contract.settings import SuiteSpec
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.paths import joined, within, within_any
from pytest_agentproof.places import PROSE, is_aside, is_sample
from pytest_agentproof.runners.cargo.runner import CargoRunner
from pytest_agentproof.runners.command import CommandRunner
from pytest_agentproof.runners.django import DjangoRunner
from pytest_agentproof.runners.files import Suite
from pytest_agentproof.runners.go.runner import GoRunner
from pytest_agentproof.runners.javascript.runner import JAVASCRIPT_RUNNERS, JavaScriptRunner
from pytest_agentproof.runners.junit import JUnitRunner
from pytest_agentproof.runners.maven import MavenRunner
from pytest_agentproof.runners.pytest.runner import PytestRunner
from pytest_agentproof.runners.suite import SuiteRunner

_ALL: tuple[type[SuiteRunner], ...] = (
    CargoRunner,
    CommandRunner,
    DjangoRunner,
    GoRunner,
    *JAVASCRIPT_RUNNERS,
    JUnitRunner,
    MavenRunner,
    PytestRunner,
)
RUNNERS = {each.name: each for each in _ALL}


def suites_of(patch: Patch, arguments: Sequence[str] = ()) -> list[SuiteRunner]:
    """The base's suites and those that the patch adds. A patch can neither remove one nor change how it is run."""
    base = patch.before.expectations.settings
    old = base.config.suites if base.node else None
    new = patch.after.expectations.settings.config.suites
    suites = _recognise(patch) if old is None else _named(old, patch)
    if old is None and new is not None:
        suites = [suite for suite in suites if _has_tests_on_base(suite, patch)]
    taken = set(map(_identity, suites))
    suites += [suite for suite in _named(new or (), patch) if _identity(suite) not in taken]
    found = [_runner_of(replace(suite, arguments=tuple(arguments)), patch) for suite in suites]
    return [runner for number, runner in enumerate(found) if not any(_repeats(runner, each) for each in found[:number])]


def _runner_of(suite: Suite, patch: Patch) -> SuiteRunner:
    return RUNNERS[suite.runner](suite, patch)


def _has_tests_on_base(suite: Suite, patch: Patch) -> bool:
    return any(_runner_of(suite, patch).files.test_files_on(patch.before))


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
    """The suites that either tree seems to have, each without the inner folders that another runner takes."""
    found = [suite for name in RUNNERS for suite in _recognised(name, patch)]
    found = _without_optional(_one_for_each_package(found, patch), patch)
    suites = []
    for suite in found:
        files = _runner_of(suite, patch).files
        taken = [each.folder for each in found if suite.runner == "pytest" and _is_left_to_django(each, patch)]
        if not taken or any(not within_any(path, taken) for path in files.test_files_on(*patch.sides)):
            inner = {each.folder for each in found if each.runner != suite.runner and suite.has(each.folder)}
            foreign = [
                f for f in sorted(inner - {suite.folder}) if not any(files.test_files_on(*patch.sides, folder=f))
            ]
            suites.append(_without([*taken, *foreign], suite))
    return suites


def _recognised(runner: str, patch: Patch) -> list[Suite]:
    old, new = (
        {f for f in RUNNERS[runner].recognise(side.tree, patch.project) if not is_sample(patch.inside(f) or "")}
        for side in patch.sides
    )
    # The patch cannot take tests out of a suite of the base by making their folder another.
    taken = {f for f in new - old if within_any(f, old) and _has_tests_on_base(Suite(runner, f), patch)}
    folders = sorted(old | (new - taken))
    return [_without(folders, Suite(runner, folder)) for folder in folders]


def _is_left_to_django(suite: Suite, patch: Patch) -> bool:
    """Whether Django's runner takes a folder from pytest. A patch cannot bring that about for the base's tests."""
    return suite.runner == "django" and (
        suite.folder in DjangoRunner.recognise(patch.before.tree, patch.project)
        or not _has_tests_on_base(Suite("pytest", suite.folder), patch)
    )


def _is_javascript(suite: Suite) -> bool:
    return RUNNERS[suite.runner] in JAVASCRIPT_RUNNERS


def _one_for_each_package(suites: list[Suite], patch: Patch) -> list[Suite]:
    """A patch that moves a package to another JavaScript runner makes no second suite of it."""
    packages: dict[str, Suite] = {}
    for suite in filter(_is_javascript, suites):
        on_base = RUNNERS[suite.runner].recognise(patch.before.tree, patch.project)
        if suite.folder not in packages or suite.folder in on_base:
            packages[suite.folder] = suite
    return [*(s for s in suites if not _is_javascript(s)), *(_without(packages, suite) for suite in packages.values())]


def _without_optional(suites: list[Suite], patch: Patch) -> list[Suite]:
    """Leave out the suites that the patch does not touch and that are no part of the project's usual test run.

    A folder's name is not enough for that. Either an outer suite's command decides whether the folder's tests run,
    or the folder's packages were never installed.
    """

    def is_optional(suite: Suite) -> bool:
        runner = _runner_of(suite, patch)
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


def _without(folders: Iterable[str], suite: Suite) -> Suite:
    inner = (folder for folder in folders if folder != suite.folder and within(folder, suite.folder))
    return replace(suite, excluded=(*suite.excluded, *inner))
