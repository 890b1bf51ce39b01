"""`save`, which keeps a value of one step for the next, and following a stream until its checks and saves are met."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any

from pytest_agentproof.contract import escaping
from pytest_agentproof.contract.jsonpath import MISSING, is_singular
from pytest_agentproof.contract.matchers import operands
from pytest_agentproof.contract.model import Case
from pytest_agentproof.contract.patterns import search
from pytest_agentproof.contract.scalars import AlwaysText, as_text
from pytest_agentproof.contract.steps import Step
from pytest_agentproof.drivers.action import ActionFailed, Observed, Stream
from pytest_agentproof.drivers.observing import Reading
from pytest_agentproof.drivers.scene import Scene
from pytest_agentproof.record.steps import CheckOutcome
from pytest_agentproof.runners.contracts.checking import Checker, select


def as_mapping(source: Any) -> Mapping[str, Any]:
    return source if isinstance(source, dict) else {"path": source}


def read(source: Mapping[str, Any], scene: Scene, observed: Observed) -> Reading:
    reading = _whole(source, scene, observed)
    if "matches" not in source or reading.actual is MISSING:
        return reading
    found = search(escaping.pattern(as_text(source["matches"]), scene.variables), as_text(reading.actual))
    group = found and found[1 if found.re.groups else 0]
    if group is None:
        return Reading(MISSING, detail="the regular expression does not match")
    return Reading(AlwaysText(group))


def _whole(source: Mapping[str, Any], scene: Scene, observed: Observed) -> Reading:
    if "path" in source:
        path = escaping.json_path(source["path"], scene.variables)
        reading = select(path, observed)
        found_nothing = reading.actual == [] and not is_singular(path)
        return Reading(MISSING) if found_nothing else reading
    if "header" in source:
        return Reading(observed["headers"].get(scene.variables.text(as_text(source["header"])), MISSING))
    if "cookie" in source:
        if scene.opened_tab:
            scene.opened_tab.give_cookies()
        held = {cookie.name: AlwaysText(cookie.value or "") for cookie in scene.cookies}
        return Reading(held.get(scene.variables.text(as_text(source["cookie"])), MISSING))
    if source.keys() & {"element", "js"}:
        return _from_page(source, scene)
    return Reading(observed.get("body", observed.get("stdout", MISSING)))


def _from_page(source: Mapping[str, Any], scene: Scene) -> Reading:
    from pytest_agentproof.drivers.browser import checks

    if "element" in source:
        return checks.content(source["element"], scene)
    try:
        value = checks.script_value(source["js"], scene)
    except ActionFailed as problem:
        return Reading(MISSING, detail=str(problem))
    return Reading(MISSING if value is None else value)  # undefined arrives as null


def follow(stream: Stream, step: Step, case: Case, checker: Checker) -> Observed:
    """Follow a stream until the step's checks hold.

    A check that silence meets, such as `$not`, must hold to the end.
    """
    scene = checker.scene
    checks = [(check, case.expected_by(check)) for check in step.stated if check.subject in ("messages", "path")]
    checks = [(check, expected) for check, expected in checks if scene.variables.has([expected, check.target])]
    saves = [source for source in map(as_mapping, step.saves.values()) if "path" in source]
    wants_all = any(True for _, e in checks for name in ("$snapshot", "$unchanged") for _ in operands(e, name))

    def holding() -> list[bool]:
        held = [checker.evaluate("", *pair, observed).outcome is CheckOutcome.PASSED for pair in checks]
        return held + [read(source, scene, observed).actual is not MISSING for source in saves]

    with closing(stream.follow(scene)) as observations:
        observed = next(observations)
        denials = [] if wants_all else [number for number, holds in enumerate(holding()) if holds]
        while (later := next(observations, None)) is not None:
            observed = later
            if wants_all:
                continue
            held = holding()
            if not all(held[number] for number in denials) or (all(held) and not denials):
                break
    return observed
