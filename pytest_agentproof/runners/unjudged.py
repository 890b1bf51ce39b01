"""Tests that no suite runs, so that the report can name them and say how to have them judged."""

import json
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pytest_agentproof.git.patch import Patch
from pytest_agentproof.paths import within
from pytest_agentproof.runners.suite import SuiteRunner
from pytest_agentproof.syntax import SCRIPTS

_INSIDE = re.compile(rb"import\.meta\.vitest")
_NAMED_A_TEST = re.compile(r"([._](test|spec|cy)\.([cm]?[jt]sx?|go|rb|exs|dart)|[a-z]Tests?\.(java|kt|cs|php|swift))$")
NOT_ITS_OWN = re.compile(
    r"\{\{|(^|/)(\.[^/]+|node_modules|vendor(ed)?|_vendor|third[_-]?party|deps|Pods|site-packages"
    r"|(__)?fixtures(__)?|testdata|templates|_?examples?|samples?|demos?)/"
)


@dataclass(frozen=True)
class Language:
    """How its tests look. A file needs both the name and the content, since helpers and scripts share the name."""

    name: str
    content: bytes
    suites: tuple[tuple[str, str], ...] = ()
    """The name of a project's manifest, as a pattern, and the keys of the suite that runs its tests."""


def _command(run: str, files: str) -> str:
    return f"runner: command, run: {run}, files: [{files}]"


_LANGUAGES = (
    Language(r"(^|/)(test_[^/]*|[^/]*_test|tests)\.py$", rb"(?m)^\s*(async )?def test"),
    Language(r"([._](test|spec|cy)|(^|/)(__tests__|tests?)/.*)\.[cm]?[jt]sx?$", rb"\b(it|test|describe)(\.\w+)?\("),
    Language(r"_test\.go$", rb"(?m)^func (Test|Fuzz)", ((r"go\.mod", "runner: go"),)),
    Language(
        r"\.rs$",
        rb"(?m)^\s*#\[(\w+::)?test[\](]",
        (
            (
                r"Cargo\.toml",
                "runner: cargo",
            ),
        ),
    ),
    Language(
        r"((^|/)src/\w*[tT]est/.*|(Tests?|Spec|IT))\.(java|kt|scala|groovy)$",
        rb"@(Parameterized)?Test\b|extends \w*(TestCase|Spec|Suite)|: \w+Spec\(",
        (
            (r"pom\.xml", "runner: maven"),
            (r"gradlew", 'runner: junit, run: ./gradlew test --continue, results: "**/build/test-results/**/*.xml"'),
            (r"build\.sbt", 'runner: junit, run: sbt test, results: "**/target/test-reports/*.xml"'),
        ),
    ),
    Language(r"_spec\.rb$", rb"\bdescribe\b", (("Gemfile", _command("bundle exec rspec", "spec/, .rspec")),)),
    Language(
        r"(_test|(^|/)test_[^/]*)\.rb$",
        rb"(?m)^\s*(def test_|(test|it) ['\"])",
        (("Rakefile", _command("bundle exec rake test", "test/")),),
    ),
    Language(
        r"Test\.php$",
        rb"function test|@test|#\[Test\]|\b(it|test)\(",
        ((r"phpunit\..*xml.*", "runner: junit, run: vendor/bin/phpunit --log-junit junit.xml, results: junit.xml"),),
    ),
    Language(
        r"Test.*\.(cs|fs|vb)$",
        rb"\[<?(Fact|Theory|Test|TestCase|TestMethod)\b",
        ((r".*\.(slnx?|[cf]sproj)", _command("dotnet test", '"*Tests/", tests/')),),
    ),
    Language(r"Tests?/.*\.swift$", rb"func test|@Test\b", ((r"Package\.swift", _command("swift test", "Tests/")),)),
    Language(r"_test\.exs$", rb'\btest "|\bdoctest ', ((r"mix\.exs", _command("mix test", "test/")),)),
    Language(r"_test\.dart$", rb"\btest(Widgets)?\(", ((r"pubspec\.yaml", _command("dart test", "test/")),)),
    Language(
        r"(?i)test.*\.(c|cc|cpp|cxx)$",
        rb"(?m)^\s*(TEST(_[FP]|_CASE)?|BOOST_AUTO_TEST_CASE|START_TEST)\s*\(",
        (
            (
                r"CMakeLists\.txt",
                'runner: junit, results: build/junit.xml, run: "cmake -B build && cmake --build build'
                ' && ctest --test-dir build --output-junit junit.xml"',
            ),
        ),
    ),
    Language(r"\.bats$", rb"(?m)^@test "),
    Language(r"(^|/)t/.*\.t$", rb"\buse Test", ((r"Makefile\.PL|cpanfile", _command("prove -lr t", "t/")),)),
)
_ANY_COMMAND = _command("YOUR TEST COMMAND", "FOLDER OF THE TESTS")


def test_files(patch: Patch) -> list[str]:
    """The project's files, on the patch, that hold tests in any language. Paths are from the repository's top."""
    return sorted(path for language in _LANGUAGES for path in _tests_in(language, patch))


def suites_lines(patch: Patch) -> str:
    """The settings that would have those files run, as YAML."""
    lines = [line for language in _LANGUAGES for line in _suites_for(language, patch)] or [_ANY_COMMAND]
    return "\n".join(["suites:", *(f"  - {{{line}}}" for line in lines)])


def _tests_in(language: Language, patch: Patch) -> list[str]:
    tree, name = patch.after.tree, re.compile(language.name)
    inside = {path: patch.inside(path) or "" for path in tree.files(patch.project)}
    named = [path for path, own in inside.items() if name.search(own) and not NOT_ITS_OWN.search(own)]
    return [path for path, content in tree.read(named).items() if re.search(language.content, content)]


def _suites_for(language: Language, patch: Patch) -> Iterator[str]:
    """The outermost manifest decides, since its command runs the modules below it too."""
    tests = _tests_in(language, patch)
    for path in sorted(patch.after.tree.files(patch.project), key=lambda path: path.count("/")) if tests else ():
        folder, name = posixpath.split(path)
        keys = next((keys for manifest, keys in language.suites if re.fullmatch(manifest, name)), None)
        if keys and any(within(test, folder) for test in tests):
            tests = [test for test in tests if not within(test, folder)]
            cwd = patch.inside(folder)
            yield f"{keys}, cwd: {json.dumps(cwd, ensure_ascii=False)}" if cwd else keys


def inside_the_source(patch: Patch) -> list[str]:
    """Changed files that hold both code and its tests, which cannot be run on each other's side."""
    paths = [change.path for change in patch.code_changes if change.path.endswith(SCRIPTS)]
    contents = [item for side in (patch.before, patch.after) for item in side.tree.read(paths).items()]
    return sorted({path for path, content in contents if _INSIDE.search(content)})


def of_no_suite(patch: Patch, runners: Sequence[SuiteRunner]) -> list[str]:
    paths = (change.path for change in patch.code_changes if patch.inside(change.path))
    tests = (path for path in paths if _NAMED_A_TEST.search(path) or re.search(r"(^|/)tests/.*\.rs$", path))
    return [path for path in tests if not any(path in runner.files.test_side for runner in runners)]
