"""What a file of tests looks like in each language, and which settings would run it."""

import re
from dataclasses import dataclass

from pytest_agentproof.places import GO_TEST, PYTHON_TEST, SCRIPT_TEST

_COMPILED = (".java", ".kt", ".groovy", ".swift", ".cs", ".fs", ".vb", ".c", ".cc", ".cpp", ".cxx")
_DECLARES_TESTS = re.compile(
    rb"(?m)^\s*(@(Parameterized)?Test\b|\[<?(Fact|Theory|Test|TestCase|TestMethod)\b|TEST(_[FP]|_CASE)?\s*\()"
)


@dataclass(frozen=True)
class Language:
    """How a language's tests look. A file needs both the name and the content, since helpers share the name."""

    name: str
    content: bytes
    suites: tuple[tuple[str, str], ...] = ()
    """The name of a project's manifest, as a pattern, and the keys of the suite that runs its tests."""


def command_suite(run: str, files: str) -> str:
    return f"runner: command, run: {run}, files: [{files}]"


LANGUAGES = (
    Language(PYTHON_TEST, rb"(?m)^\s*(async )?def test"),
    Language(rf"{SCRIPT_TEST}|(^|/)(__tests__|tests?)/.*\.[cm]?[jt]sx?$", rb"\b(it|test|describe)(\.\w+)?\("),
    Language(GO_TEST, rb"(?m)^func (Test|Fuzz)", ((r"go\.mod", "runner: go"),)),
    Language(r"\.rs$", rb"(?m)^\s*#\[(\w+::)?test[\](]", ((r"Cargo\.toml", "runner: cargo"),)),
    Language(
        r"((^|/)src/\w*[tT]est/.*|(Tests?|Spec|IT))\.(java|kt|scala|groovy)$",
        rb"@(Parameterized)?Test\b|extends \w*(TestCase|Spec|Suite)|: \w+Spec\(",
        (
            (r"pom\.xml", "runner: maven"),
            (r"gradlew", 'runner: junit, run: ./gradlew test --continue, results: "**/build/test-results/**/*.xml"'),
            (r"build\.sbt", 'runner: junit, run: sbt test, results: "**/target/test-reports/*.xml"'),
        ),
    ),
    Language(r"_spec\.rb$", rb"\bdescribe\b", (("Gemfile", command_suite("bundle exec rspec", "spec/, .rspec")),)),
    Language(
        r"(_test|(^|/)test_[^/]*)\.rb$",
        rb"(?m)^\s*(def test_|(test|it) ['\"])",
        (("Rakefile", command_suite("bundle exec rake test", "test/")),),
    ),
    Language(
        r"Test\.php$",
        rb"function test|@test|#\[Test\]|\b(it|test)\(",
        ((r"phpunit\..*xml.*", "runner: junit, run: vendor/bin/phpunit --log-junit junit.xml, results: junit.xml"),),
    ),
    Language(
        r"Test.*\.(cs|fs|vb)$",
        rb"\[<?(Fact|Theory|Test|TestCase|TestMethod)\b",
        ((r".*\.(slnx?|[cf]sproj)", command_suite("dotnet test", '"*Tests/", tests/')),),
    ),
    Language(
        r"Tests?/.*\.swift$", rb"func test|@Test\b", ((r"Package\.swift", command_suite("swift test", "Tests/")),)
    ),
    Language(r"_test\.exs$", rb'\btest "|\bdoctest ', ((r"mix\.exs", command_suite("mix test", "test/")),)),
    Language(r"_test\.dart$", rb"\btest(Widgets)?\(", ((r"pubspec\.yaml", command_suite("dart test", "test/")),)),
    Language(
        r"(?i:test).*\.(c|cc|cpp|cxx)$",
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
    Language(r"(^|/)t/.*\.t$", rb"\buse Test", ((r"Makefile\.PL|cpanfile", command_suite("prove -lr t", "t/")),)),
)


def language_of(path: str, content: bytes) -> Language | None:
    """The language whose tests a file holds, going by both its name and its content."""
    return next((each for each in LANGUAGES if re.search(each.name, path) and re.search(each.content, content)), None)


def declares_tests(path: str, content: bytes) -> bool:
    """Whether a file of a compiled language holds tests, whatever it is called."""
    return path.endswith(_COMPILED) and bool(_DECLARES_TESTS.search(content))
