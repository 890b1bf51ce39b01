"""Evaluating one check against what a step observed."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_agentproof.contract import escaping, jsonpath, limits
from pytest_agentproof.contract.checks import READ_LAST, STRUCTURED, Check
from pytest_agentproof.contract.jsonpath import MISSING
from pytest_agentproof.contract.matchers import is_matcher, operands
from pytest_agentproof.contract.patterns import Undecidable
from pytest_agentproof.contract.scalars import AlwaysText, as_number, as_text, is_number
from pytest_agentproof.contract.source import Span
from pytest_agentproof.drivers.action import Observed
from pytest_agentproof.drivers.observing import Reading, as_data, as_json
from pytest_agentproof.drivers.scene import Scene
from pytest_agentproof.excerpt import shown, typed
from pytest_agentproof.judge.matching import Comparison, NoBaseline
from pytest_agentproof.record.base import Place
from pytest_agentproof.record.masking import Masker
from pytest_agentproof.record.steps import CheckOutcome, CheckRecord
from pytest_agentproof.runners.contracts.baselines import RunBaselines
from pytest_agentproof.runtime.commands import as_lines

_KEPT_CHARACTERS = 20_000


@dataclass
class Checker:
    scene: Scene
    baselines: RunBaselines
    pictures_before: dict[str, Reading] = field(default_factory=dict)
    errors_read: dict[str, int] = field(default_factory=dict)
    """How many of the page's errors this step's checks have seen."""

    def evaluate(self, name: str, check: Check, template: Any, observed: Observed) -> CheckRecord:
        """Evaluate a check once. `template` is the expected value, with its placeholders."""
        expected = escaping.expectation(template, self.scene.variables)
        self.baselines.check = check
        reading = self._read(check, expected, observed)
        if check.subject in READ_LAST and isinstance(reading.actual, list):
            self.errors_read[check.subject] = len(reading.actual)
        images: dict[str, str] = {}
        if check.aspect == "screenshot" and reading.holds is None:
            reading, images = self._against_picture(name, check, reading.actual)
        elif reading.holds is None:
            reading, expected = self._compare(check, expected, reading)
        mask = self.baselines.mask
        return CheckRecord(
            id=name,
            subject=check.label,
            outcome=CheckOutcome.PASSED if reading.holds else CheckOutcome.FAILED,
            expected=bounded(expected, mask),
            actual=None if reading.actual is MISSING else bounded(reading.actual, mask),
            missing=reading.actual is MISSING,
            detail=reading.detail,
            implicit=check.implicit,
            at=place(check.at),
            layout=reading.layout,
            images=images,
        )

    def _read(self, check: Check, expected: Any, observed: Observed) -> Reading:
        if check.on_page:
            from pytest_agentproof.drivers.browser import checks

            return checks.read(check, expected, self.scene, self.pictures_before.get(check.field))
        if check.subject == "file":
            return _file(self.scene.root / self.scene.variables.text(as_text(check.target)), check.aspect)
        if check.subject == "path":
            return select(escaping.json_path(check.target, self.scene.variables), observed)
        if check.subject not in observed:
            # Not even `$absent` holds of something that could not be observed.
            return Reading(MISSING, holds=False, detail=why_not_observed(check.subject, observed))
        return Reading(observed[check.subject], detail=_exception(observed) if check.subject == "raises" else "")

    def _compare(self, check: Check, expected: Any, reading: Reading) -> tuple[Reading, Any]:
        actual = reading.actual
        for depth, key in enumerate(check.keys):
            if not isinstance(actual, dict):
                way = ".".join([check.aspect or check.subject, *check.keys[:depth]])
                detail = f"{way} is missing" if actual is MISSING else f"{way} is {typed(actual)}, not a mapping"
                return reading._replace(actual=MISSING, holds=False, detail=detail), expected
            actual = actual.get(self.scene.variables.text(key), MISSING)
        comparison = Comparison(self.baselines)
        mismatch = comparison.mismatch(_comparable(check, expected, actual), actual)
        if mismatch is None and check.aspect != "changed":
            reading = reading._replace(detail="")
        detail = str(mismatch or "") or reading.detail
        expected = expected if comparison.baseline is MISSING else comparison.baseline
        return reading._replace(actual=actual, holds=mismatch is None, detail=detail), expected

    def may_drift(self, check: Check, template: Any) -> bool:
        return check.field in self.baselines.tolerated and any(operands(template, "$unchanged"))

    def _against_picture(self, name: str, check: Check, actual: bytes) -> tuple[Reading, dict[str, str]]:
        from pytest_agentproof.judge.pictures import difference

        is_stored, tolerance = not is_matcher(check.expected), as_number(self.scene.variables.fill(check.tolerance))
        snapshot = as_text(check.expected) if is_stored else name.rpartition(".")[2]
        if not is_number(tolerance):
            raise Undecidable(f"'tolerance' cannot be {typed(tolerance)}. Fix the variable that supplies it.")
        try:
            expected = self.baselines.picture(snapshot) if is_stored else self.baselines.on_base("", actual)
        except NoBaseline as absent:
            expected, found, detail = None, None, str(absent)
        else:
            found = difference(expected or b"", actual)
            detail = found.words
        holds = found is not None and found.pixels <= tolerance
        if not holds and not is_stored and self.baselines.lenient:
            seen = f"{detail} (picture {hashlib.sha256(actual).hexdigest()[:8]})"
            self.baselines.drift[check.field], holds = ("as on the base", seen), True
        # A picture that still fits is kept, so that noise makes no edit.
        if is_stored and snapshot in self.baselines.updating:
            self.baselines.taken[snapshot, True], holds = expected if holds else actual, True
        images = {}
        pictures = {"expected": expected, "actual": actual, "difference": found and found.picture}
        for kind, png in pictures.items() if not holds and not self.scene.capture.nothing else ():
            if png:
                path, images[kind] = self.scene.capture.file(
                    f"{name.rpartition('.')[0].rpartition('.')[2]}-{snapshot}-{kind}.png"
                )
                path.write_bytes(png)
        return Reading(found.pixels if found else MISSING, holds=holds, detail=detail), images


def _comparable(check: Check, expected: Any, actual: Any) -> Any:
    """Normalise expected text as observed text is normalised. A YAML `|` block, for one, ends in a newline."""
    name = check.aspect or check.subject
    if (check.subject, name) == ("element", "text"):
        return _tidied(expected, lambda text: " ".join(text.split()), lambda text: re.sub(r"\s+", " ", text))
    if name not in ("stdout", "stderr", "text", "aria"):
        return expected

    def lines(text: str) -> str:
        return text.replace("\r\n", "\n")

    # Output that ends in an empty line still ends in a newline here, and may be stated as it is.
    return _tidied(expected, lambda text: text if text == actual else lines(text).removesuffix("\n"), lines)


def _tidied(expected: Any, whole: Callable[[str], str], part: Callable[[str], str]) -> Any:
    if isinstance(expected, str):
        return whole(expected)
    if isinstance(expected, list):
        return [_tidied(item, whole, part) for item in expected]
    if not is_matcher(expected):
        return expected
    ways = {"$contains": part, "$starts_with": part, "$ends_with": lambda text: part(text).removesuffix("\n")}
    ways |= dict.fromkeys(("$not", "$any_of", "$exactly", "$each", "$unordered"), whole)
    return {name: _tidied(each, ways[name], part) if name in ways else each for name, each in expected.items()}


def _file(path: Path, aspect: str) -> Reading:
    if aspect == "exists":
        return Reading(path.exists())
    try:
        if not path.is_file():
            return Reading(MISSING, holds=False, detail="there is no such file")
        if path.stat().st_size > limits.OBSERVED_BYTES:
            raise Undecidable(
                f"{path.name} is past the limit of {limits.OBSERVED_BYTES >> 20} MB. Check it with 'run'."
            )
        text = as_lines(path.read_bytes())
    except OSError as error:
        return Reading(MISSING, holds=False, detail=f"the file cannot be read: {error.strerror}")
    if aspect == "text":
        return Reading(AlwaysText(text))
    document = as_json(text)
    if document is MISSING:
        return Reading(MISSING, holds=False, detail=f"the file is not JSON: {shown(text, 60)}")
    return Reading(document)


def select(path: str, observed: Observed) -> Reading:
    subject = next((name for name in STRUCTURED if name in observed), None)
    if subject is None:
        return Reading(MISSING, holds=False, detail=why_not_observed("json", observed))
    try:
        return Reading(jsonpath.select(path, observed[subject]))
    except jsonpath.BadPath as error:
        raise Undecidable(f"{shown(path)}: {error}. Fix the variable in it.") from None


def why_not_observed(subject: str, observed: Observed) -> str:
    if cause := _exception(observed) or observed.get("error"):
        return str(cause)
    text = observed.get("body", observed.get("stdout"))
    return f"it is not JSON: {shown(text, 60)}" if subject == "json" and text is not None else ""


def _exception(observed: Observed) -> str:
    return f"raised {observed['raises']}: {observed.get('message', '')}" if observed.get("raises") else ""


def bounded(value: Any, mask: Masker) -> Any:
    """A value as the record keeps it: masked, and then cut, so that no secret is cut in half."""
    room = iter(range(_KEPT_CHARACTERS))
    data = mask(as_data(_first_values(value, room)))
    if not isinstance(data, str | list | dict):
        return data
    text = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
    if len(text) > _KEPT_CHARACTERS:
        is_whole = next(room, None) is not None
        size = f"{len(text):,} characters in all" if is_whole else f"{_KEPT_CHARACTERS:,} values or more"
        data = text = f"{text[:_KEPT_CHARACTERS]}… ({size})"
    # JSON can carry half of a surrogate pair, which UTF-8 cannot.
    safe = text.encode(errors="replace").decode()
    return data if safe == text else safe if isinstance(data, str) else json.loads(safe)


def _first_values(value: Any, room: Iterator[int]) -> Any:
    """Copy as many values as `room` has items. The rest would be cut anyway, and need not be masked."""
    if isinstance(value, dict):
        return {key: _first_values(part, room) for (key, part), _ in zip(value.items(), room, strict=False)}
    if isinstance(value, list):
        return [_first_values(part, room) for part, _ in zip(value, room, strict=False)]
    return value


def place(at: Span) -> Place:
    return Place(file=at.file, line=at.line, column=at.column, width=at.width, text=at.text[:2000])
