"""Asking both sides' apps with a contract's steps."""

import contextlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from pytest_agentproof.analysis.comparisons.answers import Answer, compared
from pytest_agentproof.analysis.comparisons.pins import new_contract
from pytest_agentproof.analysis.differences import pinning
from pytest_agentproof.analysis.differences.comparing import Way
from pytest_agentproof.analysis.differences.leftovers import left_behind
from pytest_agentproof.analysis.differences.visiting import Unreachable, Visited, Visitor, both_sides_confined
from pytest_agentproof.contract.given import parse_given, with_states
from pytest_agentproof.contract.jsonpath import MISSING
from pytest_agentproof.contract.model import Case, Contract
from pytest_agentproof.contract.reading import documents_in
from pytest_agentproof.contract.steps import parse_steps
from pytest_agentproof.drivers.observing import as_json
from pytest_agentproof.drivers.scene import Scene
from pytest_agentproof.errors import WrongUsage
from pytest_agentproof.record.base import Json
from pytest_agentproof.record.comparisons import Comparison
from pytest_agentproof.record.steps import Outcome, Status, StepRecord
from pytest_agentproof.runners.contracts.runner import ContractRunner
from pytest_agentproof.runtime.confinement import why_unavailable

_OWN_PORT = re.compile(r"(?<=127\.0\.0\.1:)\d+")
_PAGES_TEXT, _TEXT = "the page's text", "document.body?.innerText"
_LOOKS_THE_SAME = {"element": "html", "screenshot": {"$unchanged": True}}
_MOST_FINDINGS = 3
_CHECKS: dict[str, tuple[str, Json]] = {
    "status": ("status", None),
    "body": ("body", None),
    "exit code": ("exit_code", 0),
    "output": ("stdout", ""),
    "url": ("url", None),
    "page errors": ("page_errors", []),
}
"""For each part of a reply, the key that checks it and its value where the reply leaves it out."""


def steps_in(text: str) -> list[Json]:
    with documents_in(text.encode(), "--steps") as documents:
        if len(documents) != 1 or not documents[0].value:
            raise WrongUsage("--steps takes a list of steps, such as '[{get: /}]'.")
        written = documents[0].value
    return written if isinstance(written, list) else [written]


def case_of(runner: ContractRunner, steps: str, given: Mapping[str, object]) -> Case:
    """Return a contract of these steps, which the runner then knows. `given` may `use` the settings' states."""
    patch = runner.patch
    with documents_in(json.dumps({key: value for key, value in given.items() if value}).encode(), "--use") as [node]:
        own = parse_given(node, patch.vocabulary, "given")
        start = with_states(own, patch.after.settings.states)
    with documents_in(steps.encode(), "--steps") as [node]:
        when = parse_steps(node, patch.vocabulary, "when", None)
    name = f"compare-{pinning.suffix(steps)}"
    [case] = Contract(id=name, requirement="", at=node.at, given=own, start=start, when=when, variables={}).cases
    runner.cases[case.id] = case
    return case


class Steps:
    def __init__(self, runner: ContractRunner, text: str, use: tuple[str, ...]) -> None:
        """`use` names the start states of the settings to begin from."""
        if runner.keeps_state_outside:
            raise WrongUsage("These steps could change state outside the sides' copies. Keep that in ${{ state }}.")
        self._runner, self._text, self._use = runner, text, use
        self._written, self._case = steps_in(text), case_of(runner, text, {"use": use})
        self._visits: Sequence[Visited] = ()

    def compare(self) -> Comparison:
        with contextlib.nullcontext() if why_unavailable() else both_sides_confined(self._runner):
            [found] = compared([self._text], self._ask, self._pin)
            return self._with_pages(found) if found.reached and self._case.contract.uses_page else found

    def _ask(self, _texts: Sequence[str], _hash_seed: int) -> list[list[Answer]]:
        self._visits = Visitor(self._runner, self._case).both(partial(_look, self._case.contract))
        return [[self._answer(visit)] for visit in self._visits]

    def _with_pages(self, found: Comparison) -> Comparison:
        """Put first what a proof's comparison of whole pages finds."""
        from pytest_agentproof.analysis.pages.compare import compare  # these import Playwright
        from pytest_agentproof.analysis.pages.glancing import Glances
        from pytest_agentproof.analysis.pages.looking import FirstAttempts

        before, after = (visit.record for visit in self._visits)
        pages = compare(Glances(self._runner), [FirstAttempts(self._case.id, before, after)])
        if not pages.found:
            doubt = f"; not all of the page was compared: {pages.skipped[0]}" if pages.skipped else ""
            return found.model_copy(update={"before": found.before + doubt, "after": found.after + doubt})
        shown, update = pages.found[:_MOST_FINDINGS], dict[str, object](same=False)
        for side in ("before", "after"):
            said = [f"{each.element} at {each.width}: {getattr(each, side)}" for each in shown]
            update[side] = "; ".join([*said, *([] if found.same else [getattr(found, side)])])
        check: Json = {"console_errors": []} if shown[0].kind == "error" else _LOOKS_THE_SAME
        on_a_page = zip(self._written, self._case.contract.when, strict=True)
        when = [{**written, "then": [check]} if step.uses_page else written for written, step in on_a_page]
        return found.model_copy(update=update | {"pin": found.pin or self._contract(when, f"{shown[0].width}x720")})

    def _answer(self, visit: Visited) -> Answer:
        steps = visit.record.steps[len(self._case.contract.start.steps) :]
        ran = (step for step in steps if step.status is not Status.NOT_RUN)
        seen: dict[str, Json] = {
            f"step {number}": reply for number, step in enumerate(ran, 1) if (reply := _reply(step))
        }
        seen |= {"raises": visit.record.error} if visit.record.error else {}
        whole = json.loads(_OWN_PORT.sub("<port>", json.dumps(seen | (visit.seen[0] if visit.seen else {}))))
        return Answer(whole, reached=visit.record.outcome is not Outcome.ERROR and steps[0].status is Status.COMPLETED)

    def _pin(self, _text: str, before: Answer, _after: Answer, parted: list[Way]) -> str:
        """Return a contract that checks the first part that differs and can be checked."""
        for name, *way in (way for way in parted if way[0] in before.seen):
            number = int(str(name).removeprefix("step ")) if str(name).startswith("step ") else len(self._written)
            if check := _check_of(str(name), before.seen[str(name)], tuple(way)):
                return self._contract([*self._written[: number - 1], {**self._written[number - 1], "then": [check]}])
        return ""

    def _contract(self, when: list[Json], viewport: str = "") -> str:
        given = {key: value for key, value in {"use": list(self._use), "viewport": viewport}.items() if value}
        return new_contract(self._runner.patch, {**({"given": given} if given else {}), "when": when})


def _check_of(name: str, seen: Json, way: Way) -> Json:
    """Return a check that holds for what the base showed there, or None."""
    if name == _PAGES_TEXT and "…" not in seen:
        return {"js": _TEXT, "is": pinning.literal(seen)}
    if not name.startswith("step ") or not way:
        return None
    if way[0] == "json" and "json" in seen:
        return pinning.path_check(seen["json"], way[1:])
    key, empty = _CHECKS.get(str(way[0]), ("", None))
    expected = seen.get(way[0], empty)
    return {key: pinning.literal(expected)} if key and expected is not None and "…" not in str(expected) else None


def _reply(step: StepRecord) -> dict[str, Json]:
    seen: dict[str, Json] = {"fails": step.error.partition("\n")[0]}
    if step.http:
        body = as_json(step.http.body)
        seen |= {"status": step.http.status, **({"body": step.http.body} if body is MISSING else {"json": body})}
    if step.output:
        seen |= {"exit code": step.output.exit_code, "output": step.output.stdout}
    if step.page:
        seen |= {"url": step.page.url, "page errors": list(step.page.page_errors)}
    return {name: part for name, part in seen.items() if part}


def _look(contract: Contract, scene: Scene) -> dict[str, Json]:
    tab = scene.opened_tab
    text = {_PAGES_TEXT: tab.do(tab.page.evaluate(_TEXT))} if tab else {}
    try:
        return text | left_behind(replace(contract, when=()), scene)
    except Unreachable as reason:
        return text | {"it": str(reason)}
