"""The line between a JavaScript project's tests and its source."""

import posixpath
import re
from collections.abc import Iterator

from pytest_agentproof.syntax import SCRIPTS, parse, text, walk

_NAMED_A_TEST = re.compile(r"[._-](test|spec|e2e)(-d)?\.\w+$|(^|/)(test|spec)\.\w+$|(^|/)test-[^/]*$")
_IN_TEST_FOLDER = re.compile(r"(^|/)(tests?|e2e|__(tests?|mocks|snapshots|fixtures)__|[^/]+\.\w+-snapshots)/")
_SUPPORT = re.compile(
    r"\.(snap|snapshot)$|\.(mocks?|fixtures?)\.\w+$"
    r"|(^|/)((test(ing)?|spec|jest|vitest)[-_.]?(utils?|helpers?|setup|support|data)|setup[-_.]?(tests?|jest))[./]",
    re.IGNORECASE,
)
_DEFINES_TESTS = re.compile(r"""(?m)^\s*(await )?[xf]?(it|test|describe|suite|context)(\.\w+)*\(\s*['"`\[]""")
_FRAMEWORK = re.compile(r"vitest$|@jest/globals|node:test|@playwright/test|chai|sinon|@testing-library/|msw")
_OWNERS = {"vitest": "vitest", "@jest/globals": "jest", "node:test": "node", "@playwright/test": "playwright"}
_OTHERS = re.compile(r"(bun:test|ava|tape?|uvu|cypress|tsd|@wdio/globals)$")
_LOADING = re.compile(
    r"(?:\b(?:setupFiles\w*|global(?:Setup|Teardown)|(?:testE|e)nvironment|snapshot(?:Serializers|Resolver)|require|file"
    r"""|(?:testR|r)unner|testSequencer|testResultsProcessor|preset)["']?\s*:[ \t]*"""
    r"(\[[^\]]*\]|(?:\([^()]*\)|[^\n,}])*(?:\n\s+- .*)*))"
    r"|(?:--(?:config|require|import|file|setupFiles\w*|globalSetup)|\s-[cr])[= ](\S+)"
)
_OTHER_LANGUAGES = (".py", ".go", ".rs", ".rb", ".java", ".php")
_SPECIFIER = re.compile(r"""(?:\bfrom|\bimport|\b(?:require|import)\s*\()\s*['"`]([^'"`\s]+)['"`]""")
CODE = (*SCRIPTS, ".vue", ".svelte", ".astro", ".mdx")
IN_SOURCE = "import.meta.vitest"


def specifiers(script: str) -> list[str]:
    return _SPECIFIER.findall(script)


def stem(path: str) -> str:
    """A path without what an import may spell differently: `./a.js` may be a.ts, and `./a` may be a/index.js."""
    return re.sub(r"(^|/)index$", "", re.sub(r"(\.d)?\.([cm]?[jt]sx?|json|vue|svelte)$", "", path))


def by_name(path: str) -> bool:
    """Whether a path, from the suite's folder, is one that tests and their files usually have."""
    is_test = path.endswith(SCRIPTS) and _NAMED_A_TEST.search(path)
    is_usual = is_test or _IN_TEST_FOLDER.search(path) or _SUPPORT.search(path)
    return bool(is_usual) and not path.endswith(_OTHER_LANGUAGES)


def holds_tests(path: str, script: str) -> bool:
    is_named = re.search(r"\.(test|spec)\.\w+$", path)
    return path.endswith(SCRIPTS) and bool(is_named or _DEFINES_TESTS.search(script)) and IN_SOURCE not in script


def owner(path: str, imported: list[str]) -> str:
    """The runner that a file of tests is written for. Empty where it does not say."""
    if ".cy." in path or any(map(_OTHERS.match, imported)):
        return "another"
    return next((_OWNERS[name] for name in imported if name in _OWNERS), "")


def checks_things(script: str, imported: list[str]) -> bool:
    return IN_SOURCE not in script and bool(
        any(map(_FRAMEWORK.match, imported)) or re.search(r"(?m)^\s*expect\(", script)
    )


def loaded_by(configuration: str) -> Iterator[str]:
    """The set-up files and the like that a configuration or a command names, from its folder."""
    for found in _LOADING.finditer(configuration):
        for name in re.findall(r"[\w@./-]*[./][\w./-]+", (found[1] or found[2]).replace("<rootDir>", ".")):
            yield posixpath.normpath(name)


def test_key(path: str, content: bytes) -> tuple[int, int] | None:
    """Where the `test` key of a Vite configuration is. The rest of that file builds the source."""
    root = parse(path, content)
    for node in walk(root) if root else ():
        value = node.child_by_field_name("value") if node.type == "pair" else None
        if value and value.type != "regex" and text(node.child_by_field_name("key")).strip("'\"") == "test":
            return node.start_byte, node.end_byte
    return None
