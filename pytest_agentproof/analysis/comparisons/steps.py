"""Asking both sides' apps with a contract's steps."""

import contextlib
import json
import re
from dataclasses import replace
from functools import partial

from pytest_agentproof.analysis.comparisons.answers import Answer
from pytest_agentproof.analysis.differences import pinning
from pytest_agentproof.analysis.differences.comparing import Way
from pytest_agentproof.analysis.differences.leftovers import left_behind
from pytest_agentproof.analysis.differences.visiting import Unreachable, Visited, Visitor, both_sides_confined
from pytest_agentproof.contract.given import parse_given, with_states
from pytest_agentproof.contract.jsonpath import MISSING
from pytest_agentproof.contract.model import Contract
from pytest_agentproof.contract.reading import documents_in
from pytest_agentproof.contract.steps import parse_steps
from pytest_agentproof.drivers.observing import as_json
from pytest_agentproof.drivers.scene import Scene
from pytest_agentproof.errors import WrongUsage
from pytest_agentproof.record.base import Json
from pytest_agentproof.record.steps import Outcome, Status, StepRecord
from pytest_agentproof.runners.contracts.runner import ContractRunner
from pytest_agentproof.runtime.confinement import why_unavailable

_OWN_PORT = re.compile(r"(?<=127\.0\.0\.1:)\d+")


class Steps:
    def __init__(self, runner: ContractRunner, text: str, use: tuple[str, ...]) -> None:
        """`use` names the start states of the settings to begin from."""
        if runner.keeps_state_outside:
            raise WrongUsage("These steps could change state outside the sides' copies. Keep that in ${{ state }}.")
        self._runner, self._use, patch = runner, use, runner.patch
        with documents_in(json.dumps({"use": use} if use else {}).encode(), "--use") as [states]:
            given = parse_given(states, patch.vocabulary, "given")
            start = with_states(given, patch.after.settings.states)
        with documents_in(text.encode(), "--steps") as documents:
            if len(documents) != 1 or not (when := parse_steps(documents[0], patch.vocabulary, "when", None)):
                raise WrongUsage("--steps takes a list of steps, such as '[{get: /}]'.")
            self._written, at = documents[0].value, documents[0].at
        contract = Contract(id="compare", requirement="", at=at, given=given, start=start, when=when, variables={})
        [self._case] = contract.cases
        runner.cases[self._case.id] = self._case

    def ask(self, _hash_seed: int) -> list[Answer]:
        with contextlib.nullcontext() if why_unavailable() else both_sides_confined(self._runner):
            visits = Visitor(self._runner, self._case).both(partial(_look, self._case.contract))
        return list(map(self._answer, visits))

    def _answer(self, visit: Visited) -> Answer:
        steps = visit.record.steps[len(self._case.contract.start.steps) :]
        ran = (step for step in steps if step.status is not Status.NOT_RUN)
        seen: dict[str, Json] = {
            f"step {number}": reply for number, step in enumerate(ran, 1) if (reply := _reply(step))
        }
        seen |= {"raises": visit.record.error} if visit.record.error else {}
        whole = json.loads(_OWN_PORT.sub("<port>", json.dumps(seen | (visit.seen[0] if visit.seen else {}))))
        return Answer(whole, reached=visit.record.outcome is not Outcome.ERROR and steps[0].status is Status.COMPLETED)

    def pin(self, before: Answer, _after: Answer, parted: list[Way]) -> str:
        """Return a contract that checks the first reply that differs."""
        steps = [dict(step) for step in (self._written if isinstance(self._written, list) else [self._written])]
        for name, *way in (way for way in parted if str(way[0]).startswith("step ") and way[0] in before.seen):
            reply, number = before.seen[str(name)], int(str(name).removeprefix("step "))
            if way[:1] == ["json"] or (way == ["status"] and "status" in reply):
                is_body = way[0] == "json" and "json" in reply
                check = pinning.path_check(reply["json"], tuple(way[1:])) if is_body else {"status": reply["status"]}
                when = [*steps[: number - 1], steps[number - 1] | {"then": [check]}]
                given = {"given": {"use": list(self._use)}} if self._use else {}
                return pinning.as_yaml({"requirement": "As before.", **given, "when": when})
        return ""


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
    text = {"the page's text": tab.do(tab.page.evaluate("document.body?.innerText"))} if tab else {}
    try:
        return text | left_behind(replace(contract, when=()), scene)
    except Unreachable as reason:
        return text | {"it": str(reason)}
