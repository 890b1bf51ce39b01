"""The closing lines by which well-known tools say that a check passed or failed."""

import re

from pytest_agentproof.agent.programs import Kind

_SOME = r"\b[1-9]\d{0,6}"
_ERRORS = (
    rf"^error(?:\[E\d+\])?:|\berror TS\d+|\bFound {_SOME} errors?|^npm (?:ERR!|error)|^make.{{0,9}}: \*\*\*.*Error"
)
_NO_TEST = re.compile(
    rf"{_SOME} (?:skipped|deselected|ignored|pending|todo|xfailed|filtered out)\b|[#ℹ] skipped [1-9]"
    r"|(?i:\bno tests? (?:ran|found|to run|files|were found))|\b(?:Ran|running) 0 tests|\b0 (?:passing|examples)\b"
    r"|\btests? collected in |[#ℹ] tests 0"
)
_SOME_TEST = re.compile(
    rf"{_SOME} (?:passed|passing|failed|failing|examples?)\b|[#ℹ] pass [1-9]"
    r"|^ok[ \t]+\S+\t(?!.*no tests)|\bTests run: [1-9]",
    re.MULTILINE,
)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_TAIL = 1500


class _Summary:
    """Patterns for one kind of check. Every line that they match holds one of `words`, which are quicker to find."""

    def __init__(self, *, words: str, failed: str, passed: str) -> None:
        self.words, self.failed, self.passed = words.split(), re.compile(failed), re.compile(passed)


_SUMMARIES = {
    Kind.TEST: _Summary(
        words="pass fail error ok tests success agentproof",
        failed=rf"{_SOME} (?:failed|failing|failures?)\b|{_SOME} errors? in \d|^(?:--- )?FAIL(?:ED)?\b|^[#ℹ] fail [1-9]"
        r"|\bno tests ran\b|\bBUILD FAIL|\b(?:Failed|Failures): +[1-9]|^agentproof: (?:failed|needs_approval)",
        passed=rf"{_SOME} (?:passed|passing)\b|^OK(?: \(|$)|^ok[ \t]+\S+\t|^PASS$|^[#ℹ] fail 0|\b0 failures\b"
        r"|\bBUILD SUCCESS|^Passed!|\b100% tests passed|^agentproof: (?:un)?proven",
    ),
    Kind.BUILD: _Summary(
        words="err buil compil finished generated",
        failed=rf"{_ERRORS}|(?i:\bbuild fail|\bfailed to compile|\berror during build|\bcompilation (?:error|failed))",
        passed=r"(?i:\bbuild (?:succe|complete)|\bcompiled successfully|\bsuccessfully built|\bbuilt in \d)"
        r"|^ *Finished\b|^Generated \w+ app",
    ),
    Kind.LINT: _Summary(
        words="err passed offenses finished formatted",
        failed=rf"{_ERRORS}|\({_SOME} errors?,|\bwould be reformatted",
        passed=r"\bAll checks passed|\(0 errors,|\bno offenses detected|^ *Finished\b|\balready formatted",
    ),
    Kind.TYPES: _Summary(
        words="err issues finished",
        failed=rf"{_ERRORS}|^{_SOME} errors?,",
        passed=r"\bno issues found|^0 errors|\bFound 0 errors|^ *Finished\b",
    ),
    Kind.COMMIT: _Summary(
        words="commit fatal ]", failed=r"\bnothing to commit|^fatal:", passed=r"^\[[^\]]{1,200} [0-9a-f]{7,}\]"
    ),
    Kind.PUSH: _Summary(
        words="rejected failed fatal -> up-to-date",
        failed=r"\[(?:remote )?rejected\]|\bfailed to push|^fatal:",
        passed=r" -> \S|\bEverything up-to-date",
    ),
}


def says_passed(kind: Kind, output: str) -> bool | None:
    """Whether the output says that a check passed, or None. Any sign of failure outweighs all signs of success."""
    if (summary := _SUMMARIES.get(kind)) is None:
        return None
    tail = _COLOUR.sub("", output[-_TAIL:])
    lower = tail.lower()
    words = [word for word in summary.words if word in lower]
    lines = [line for line in tail.splitlines() if any(word in line.lower() for word in words)] if words else []
    return False if any(map(summary.failed.search, lines)) else True if any(map(summary.passed.search, lines)) else None


def ran_no_test(output: str) -> bool:
    """Whether a test run says that it skipped every test, or found none."""
    text = _COLOUR.sub("", output)
    if unittest := re.search(r"Ran (\d+) tests? in .*\s+OK \(skipped=(\d+)", text):
        return unittest[1] == unittest[2]
    return bool(_NO_TEST.search(text)) and not _SOME_TEST.search(text)
