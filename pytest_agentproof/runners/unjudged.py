"""Tests and test commands that no suite runs, so that the report can name them and say how to have them judged."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from pytest_agentproof.excerpt import listed
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.paths import joined, within
from pytest_agentproof.places import is_own
from pytest_agentproof.record.base import Note
from pytest_agentproof.runners.files import text_of
from pytest_agentproof.runners.javascript.runner import JavaScriptRunner
from pytest_agentproof.runners.languages import LANGUAGES, Language, command_suite, language_of
from pytest_agentproof.runners.suite import SuiteRunner

_NAMED_A_TEST = re.compile("|".join(f"(?:{language.name})" for language in LANGUAGES))
# A task runner's file, the command that runs its tests, and a pattern for that task with its steps.
_TASKS = (
    ("Makefile", "make test", r"(?m)^test *:(?!=)(.*(?:\n\t.*)*)"),
    ("justfile", "just test", r"(?m)^@?test\b[^:\n-]*:(?!=)(.*(?:\n[ \t].*)*)"),
    ("tox.ini", "tox -e py", r"(?m)^\[testenv\](?:\n(?!\[).*)*?\ncommands *=(.*(?:\n[ \t].*)*)"),
)
_MAKES_NO_DIFFERENCE = re.compile(r"@|python3? -m |\{posargs[^}]*\}| -[qv]+\b| tests?/?$", re.MULTILINE)


def files_of_tests(patch: Patch, runners: Sequence[SuiteRunner] = ()) -> dict[str, Language]:
    """The project's files that hold tests on the patch, and are none of these runners'."""
    tree = patch.after.tree
    named = [
        path for path in filter(_NAMED_A_TEST.search, tree.files(patch.project)) if is_own(patch.inside(path) or "")
    ]
    foreign = [
        p for p in named if not any(each.files.is_test_file(p) or each.files.is_test_side(p) for each in runners)
    ]
    found = {path: language_of(patch.inside(path) or "", content) for path, content in tree.read(foreign).items()}
    return {path: language for path, language in sorted(found.items()) if language}


def suites_lines(patch: Patch) -> str:
    """The settings that would have all files of tests run, as YAML."""
    by_language = defaultdict[Language, list[str]](list)
    for path, language in files_of_tests(patch).items():
        by_language[language].append(path)
    lines = [line for language in LANGUAGES for line in _suites_for(language, by_language[language], patch)]
    lines = lines or [command_suite("YOUR TEST COMMAND", "FOLDER OF THE TESTS")]
    return "\n".join(["suites:", *(f"  - {{{line}}}" for line in lines)])


def _suites_for(language: Language, tests: list[str], patch: Patch) -> Iterator[str]:
    """Yield the suites that would run some tests.

    The outermost manifest counts, as its command runs the modules below.
    """
    for path in sorted(patch.after.tree.files(patch.project), key=lambda path: path.count("/")) if tests else ():
        folder, name = posixpath.split(path)
        keys = next((keys for manifest, keys in language.suites if re.fullmatch(manifest, name)), None)
        if keys and any(within(test, folder) for test in tests):
            tests = [test for test in tests if not within(test, folder)]
            yield _in_folder(keys, folder, patch)


def _in_folder(keys: str, folder: str, patch: Patch) -> str:
    cwd = patch.inside(folder)
    return f"{keys}, cwd: {json.dumps(cwd, ensure_ascii=False)}" if cwd else keys


def notes_on(patch: Patch, runners: Sequence[SuiteRunner]) -> Iterator[Note]:
    """Yield notes on tests and commands that were not run. If the settings name the suites, only on changed tests."""
    named = patch.after.expectations.settings.config.suites
    changed = {change.path for change in patch.code_changes}
    paths = [path for path in files_of_tests(patch, runners) if named is None or path in changed] if runners else []
    if paths:
        names = listed([patch.shown(path) for path in paths])
        said = f"The tests in {names} were not run, because no suite includes them. Name their runner under `suites`."
        yield Note(kind="tests-not-judged", message=said)
    for runner in runners if named is None else ():
        for command, suites in _left_out(runner):
            others = (
                _in_folder(f"runner: {each.name}", each.suite.folder, patch) for each in runners if each != runner
            )
            own = (_in_folder(keys, runner.suite.folder, patch) for keys in suites)
            line = ", ".join(f"{{{keys}}}" for keys in (*own, *others))
            said = (
                f"`{command}` was not run, only `{runner.command}`. To have it judged, "
                f"add `suites: [{line}]` to {patch.after.expectations.layout.settings}."
            )
            yield Note(kind="command-not-run", message=said)
            break


def _left_out(runner: SuiteRunner) -> Iterator[tuple[str, Iterable[str]]]:
    """Commands that may check more than the runner's own, each with the keys of the suites that would run it.

    They are not run unasked, since they often install packages or start containers.
    """
    tree, folder = runner.patch.after.tree, runner.suite.folder
    for name, command, task in _TASKS:
        found = re.search(task, text_of(tree.content(joined(folder, name)) or b"").replace("\r\n", "\n"))
        if found and _MAKES_NO_DIFFERENCE.sub("", found[1]).split() != runner.command.split():
            yield command, [f"runner: {runner.name}, run: {command}"]
    if isinstance(runner, JavaScriptRunner) and (command := runner.files.type_check_left_out()):
        yield command, [f"runner: {runner.name}", f"runner: command, run: {json.dumps(command)}"]
