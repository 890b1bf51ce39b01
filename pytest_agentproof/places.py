"""What a path's name suggests: prose, code, a test, or a folder whose tests are not the project's own.

A suite knows its own test side better, from its runner's rules and configuration: see `SuiteFiles`.
"""

import re

PROSE = re.compile(r"\.(md|rst|adoc)$|(^|/)(\.github/|(README|CHANGE|LICEN[CS]E|AUTHORS|NOTICE|NEWS)[^/.]*(\.txt)?$)")
CODE = re.compile(r"\.(pyi?|pyx|[cm]?[jt]sx?|vue|svelte|astro|s?css|go|rs|java|kt|cs|rb|php|sh|swift|[ch](c|pp|xx)?)$")
PYTHON_TEST = r"(^|/)(test_[^/]*|[^/]*_test|tests)\.py$"
SCRIPT_TEST = r"[._](test|test-d|spec|cy)\.[cm]?[jt]sx?$"
GO_TEST = r"_test\.go$"
TEST_FILE = re.compile(f"{PYTHON_TEST}|{SCRIPT_TEST}|{GO_TEST}")
TEST_FOLDER = re.compile(r"(^|/)(tests?|__(tests|mocks|snapshots)__|e2e)/")
LIKE_A_TEST = re.compile(
    rf"{TEST_FILE.pattern}|{TEST_FOLDER.pattern}|(^|/)(Tests?|spec|testdata|[^/]*\.\w*Tests?)/"
    r"|(^|/)(test_[^/]*|conftest\.py)$|([a-z]Tests?|[._](test|spec))\.\w+$"
)
"""Tests, their helpers and their data, also by the customs of languages whose runners we do not read."""
MAY_BE_A_TEST = re.compile(rf"{LIKE_A_TEST.pattern}|(^|/)test([^/]*/|\.)|\.(test|spec)\.")
"""A wider guess, for where it is cheap to be wrong. It adds names such as `test.js`, `testing/` and `test-d/`."""
_SAMPLE = re.compile(
    r"\{\{|/(node_modules|_?vendor(ed)?|third[_-]?party|Pods|site-packages|(__)?fixtures(__)?|testdata|templates)/"
)
_INSIDE_TESTS = re.compile(r"/(tests?|testing|__tests__)/[^/]")
_EXAMPLE = re.compile(r"/(_?examples?|samples?|demos?|playgrounds?)/")
_ASIDE = re.compile(r"/(docs?|website|bench|benchmarks?|e2e)/")


def is_sample(folder: str) -> bool:
    """Whether a folder holds somebody else's project, or one that tests use as data."""
    return bool(_SAMPLE.search(f"/{folder}/") or _INSIDE_TESTS.search(f"/{folder}"))


def is_aside(folder: str) -> bool:
    """Whether a project's own command usually leaves the folder out."""
    return bool(_EXAMPLE.search(f"/{folder}/") or _ASIDE.search(f"/{folder}/"))


def is_own(path: str) -> bool:
    """Whether a file is the project's own work, and no sample, example or hidden tool's file."""
    return not any(re.search(pattern, f"/{path}") for pattern in (_SAMPLE, _EXAMPLE, r"/(\.[^/]+|deps)/"))
