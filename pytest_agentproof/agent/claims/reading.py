"""The claims of a completion report, which is prose or JSON, and the ids that each cites."""

import json
import re
import sys
from collections.abc import Container, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from pytest_agentproof.agent.sentences import sentences_in
from pytest_agentproof.errors import Unreadable
from pytest_agentproof.files import encoding_of, reading
from pytest_agentproof.record.base import first_problem

LARGEST_REPORT = 1_000_000
EXAMPLE = '{"claims": [{"text": "The coupon applies once.", "evidence": ["coupon", "coupon.when2.check1"]}]}'

_BRACKETS = re.compile(r"(?<![\w\]])\[((?:[^\[\]]|\[[^\[\]]*+\])++)\](?!\()")
_FENCED = re.compile(r"(\s*+)```(?:json)?+(\n(?:(?!```).*+\n)*+)```\s*+")
_CODE = re.compile(r"`([^`]++)`")
_WORD = re.compile(r"\w(?:[\w./:-]|\[[^\[\]\s]*+\])*+")
_ID = re.compile(r"\w(?:[^\s\[\]]|\[[^\[\]]*+\])++")
_OF_A_STEP = re.compile(r"\.(?:given|when)\d+(?:\.\w+)?$|\.py::")
_TREE = re.compile(r"^\W*tree\W+([0-9a-f]{7,64})\W*$", re.IGNORECASE | re.MULTILINE)
_STILL_FAILS = re.compile(
    r"\bstill (?:fails?|failing|red|broken)\b|(?:\bnot|n't) (?:yet )?(?:pass(?:ing)?|hold|fix(?:ed)?)\b", re.IGNORECASE
)
_FIXES = re.compile(r"\b(?:fix(?:ed|es)|repaired|resolve[ds]|solve[ds]|no longer)\b", re.IGNORECASE)
_SUCCEEDS = re.compile(
    rf"{_FIXES.pattern}|\b(?:pass(?:e[sd])?|works?|holds?|now|done|verified|tested|implemented|added|succe\w+|green)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Claim:
    text: str
    cites: tuple[str, ...]
    line: int | None = None

    @property
    def admits_failure(self) -> bool:
        """Whether the claim only says that what it cites does not hold."""
        return bool(_STILL_FAILS.search(self._words)) and not _SUCCEEDS.search(_STILL_FAILS.sub("", self._words))

    @property
    def says_fixed(self) -> bool:
        return bool(_FIXES.search(self._words))

    @property
    def says_it_works(self) -> bool:
        return bool(_SUCCEEDS.search(self._words))

    @property
    def _words(self) -> str:
        return _BRACKETS.sub("", _CODE.sub("", self.text.replace("’", "'")))


@dataclass(frozen=True)
class CompletionReport:
    claims: tuple[Claim, ...]
    tree: str
    """The id, or its start, of the tree that the report says it is about. Empty if it names none."""


class _JsonClaim(BaseModel):
    model_config = ConfigDict(extra="forbid")
    text: str
    evidence: list[str] | str = []


class _JsonReport(BaseModel):
    claims: list[_JsonClaim]
    tree: str = ""


def text_of_file(name: str) -> str:
    """Read a report, or standard input for `-`. Reading stops once the report is known to be too long."""
    with reading(name), nullcontext(sys.stdin.buffer) if name == "-" else Path(name).open("rb") as file:
        content = file.read(4 * LARGEST_REPORT + 8)
    text = content.decode(encoding_of(content), errors="replace")
    if "\0" in text:
        raise Unreadable(f"{name} is not text. A completion report is Markdown, plain text or JSON.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_report(text: str, name: str, known: Container[str]) -> CompletionReport:
    """Find the claims in a report. The `known` ids of the stored proofs tell citations from other code spans."""
    if len(text) > LARGEST_REPORT:
        raise Unreadable(f"{name} has over {LARGEST_REPORT:,} characters, which is too long for a completion report.")
    fenced = _FENCED.fullmatch(text)  # as models write their JSON
    bare = "".join(fenced.groups()) if fenced else text
    if re.match(r"\s*(\{|\[\s*\{)", bare):
        return _from_json(bare, name)
    tree = _TREE.search(text)
    return CompletionReport(tuple(_in_prose(text, known)), tree[1].lower() if tree else "")


def _from_json(text: str, name: str) -> CompletionReport:
    try:
        data = json.loads(text)
        report = _JsonReport.model_validate({"claims": data} if isinstance(data, list) else data)
    except json.JSONDecodeError as error:
        raise Unreadable(f"{name}:{error.lineno}:{error.colno}: {error.msg}. The form is: {EXAMPLE}") from None
    except RecursionError:
        raise Unreadable(f"{name} is nested too deeply. The form is: {EXAMPLE}") from None
    except ValidationError as error:
        raise Unreadable(f"{name}: {first_problem(error)}. The form is: {EXAMPLE}") from None
    claims = (Claim(c.text, (c.evidence,) if isinstance(c.evidence, str) else tuple(c.evidence)) for c in report.claims)
    return CompletionReport(tuple(claims), report.tree.lower())


def _in_prose(text: str, known: Container[str]) -> Iterator[Claim]:
    """A sentence is a claim if it cites something, opens an item of a list, or speaks of success."""
    for sentence in sentences_in(text):
        cites = tuple(dict.fromkeys(_cited(sentence.text, known)))
        is_label = (
            sentence.text.startswith("#") or sentence.text.rstrip("*").endswith(":") or _TREE.match(sentence.text)
        )
        if cites or (not is_label and (sentence.is_item or _SUCCEEDS.search(sentence.text))):
            yield Claim(sentence.text, cites, sentence.line)


def _cited(sentence: str, known: Container[str]) -> Iterator[str]:
    """Yield the ids that a sentence cites.

    Anything in square brackets counts. In a code span an id must be known, and in plain text it must also be unlike an
    ordinary word.
    """
    prose = _CODE.sub(lambda span: span[1] if _ID.fullmatch(span[1]) else "", sentence)
    for inside in _BRACKETS.findall(prose):
        names = [inside] if inside in known else [name.strip() for name in re.split(r"[,;](?![^\[]*\])", inside)]
        yield from (name for name in names if name in known or _ID.fullmatch(name))
    yield from (span for span in _CODE.findall(sentence) if span in known)
    for word in (word.rstrip(".:") for word in _WORD.findall(_BRACKETS.sub("", prose))):
        if (word in known and not word.isalnum()) or _OF_A_STEP.search(word):
            yield word
