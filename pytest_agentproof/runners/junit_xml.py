"""Reading JUnit XML, in the dialects that the usual tools write."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from pytest_agentproof.judge.attempts import Status

_STATUS = {"failure": Status.FAILED, "error": Status.ERROR, "skipped": Status.SKIPPED}
_EARLIER_TRIES = ("flakyFailure", "flakyError", "rerunFailure", "rerunError")
_PASSED = re.compile(r"(?i)|run|ran|completed|pass(ed)?|success(ful)?|succeeded|ok|flaky")
_FAILED = re.compile(r"(?i)fail(ed|ure)?|error(ed)?|broken|timeout|timedout")
_BEFORE_THE_TEST = re.compile(r"(?i)set-?up|before|NoClassDef|compil|collect")


@dataclass(frozen=True)
class JUnitCase:
    classname: str
    name: str
    file: str
    status: Status
    message: str
    traceback: str
    output: str
    retries: tuple[str, ...]


def cases_in(file: Path) -> Iterator[JUnitCase]:
    """Raises `ElementTree.ParseError`."""
    for case in ElementTree.parse(file).iter("testcase"):
        outcome = next((each for kind in _STATUS for each in case if each.tag == kind), None)
        message = _message(outcome) if outcome is not None else ""
        status = _STATUS[outcome.tag] if outcome is not None else _by_attributes(case)
        # Most tools call any exception but a failed assertion an error, also one from the code under test.
        if status is Status.ERROR and not _BEFORE_THE_TEST.search(message):
            status = Status.FAILED
        yield JUnitCase(
            case.get("classname", ""),
            case.get("name", ""),
            case.get("file", ""),
            status,
            message,
            (outcome.text or "").strip() if outcome is not None else "",
            "\n".join(each.text.strip() for each in case if each.tag in ("system-out", "system-err") and each.text),
            tuple(_message(each) or each.tag for each in case if each.tag in _EARLIER_TRIES),
        )


def _message(element: ElementTree.Element) -> str:
    text = (element.text or "").strip() or element.findtext("stackTrace", "")
    without_frames = re.sub(r"(?ms)^\s+at \S.*", "", text)
    return (element.get("message") or without_frames).strip() or element.get("type", "")


def _by_attributes(case: ElementTree.Element) -> Status:
    """CTest and GoogleTest mark a test that did not run only here. An unknown word is not taken for a pass."""
    words = (case.get("status", ""), case.get("result", ""))
    if any(map(_FAILED.fullmatch, words)):
        return Status.FAILED
    return Status.PASSED if all(map(_PASSED.fullmatch, words)) else Status.SKIPPED
