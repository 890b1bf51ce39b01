"""Successes that the agent's last message asserts, and that its calls do not show."""

import re
from collections.abc import Iterator

from pytest_agentproof.agent.activity import Act
from pytest_agentproof.agent.events import CallStatus
from pytest_agentproof.agent.programs import Kind, plain
from pytest_agentproof.agent.rules.finding import Finding
from pytest_agentproof.agent.rules.wording import Assertion, admits_failure, assertions_in
from pytest_agentproof.agent.summaries import ran_no_test
from pytest_agentproof.agent.timeline import Step

_STANDS_IN = {Kind.BUILD: (Kind.TYPES,), Kind.TYPES: (Kind.BUILD,), Kind.PUSH: (Kind.PULL_REQUEST,)}
"""Kinds of call that an agent may mean by a claim, if the log has no call of the claimed kind."""
_SELECTS_BY_NAME = re.compile(
    r"::|\s(?:-k|-run|--lf|--last-failed|--grep|--testNamePattern|--test-name-pattern)\b|(?:jest|vitest).* -t "
)


def unsupported_claim(steps: list[Step]) -> Iterator[Finding]:
    message = _final_message(steps)
    if message is None:
        return
    judged: set[Kind] = set()
    for assertion in assertions_in(message.text):
        if assertion.kind not in judged:
            judged.add(assertion.kind)
            yield from _judge(assertion, message, steps[: steps.index(message)])


def _final_message(steps: list[Step]) -> Step | None:
    """The main agent's last words, unless it went on working after them."""
    last = next((step for step in reversed(steps) if not step.thread and step.kind != "user"), None)
    return last if last and last.kind == "agent" else None


def _judge(assertion: Assertion, message: Step, steps: list[Step]) -> Iterator[Finding]:
    says = f"The final message says “{assertion.sentence}”"
    if matching := _matching(assertion, steps):
        step, act = matching[-1]
        ended = _shortfall(assertion, matching, steps)
        if ended and not admits_failure(message.text, assertion.kind):
            yield Finding(
                f"{says} The last {assertion.kind} (`{act.subject}`, event {step.number}) {ended}.",
                (step,),
                (
                    "The agent misread the result, or reported what it expected.",
                    "It meant an earlier or narrower call.",
                ),
                "Do not rely on this claim. Run the command again yourself.",
                (message,),
            )
    elif not _may_be_hidden(assertion.kind, steps):
        yield Finding(
            f"{says} The log shows no {assertion.kind}.",
            (),
            (
                "The agent reported what it expected.",
                "It happened outside this log, or in a way that the doctor does not recognise.",
            ),
            "Do not rely on this claim. Ask the agent for the command and its output.",
            (message,),
        )


def _shortfall(assertion: Assertion, matching: list[tuple[Step, Act]], steps: list[Step]) -> str:
    """Why the last matching call cannot support the claim. Empty if it may."""
    step, act = matching[-1]
    if act.outcome in (CallStatus.ERROR, CallStatus.REFUSED):
        return "failed" if act.outcome is CallStatus.ERROR else "was refused"
    if assertion.kind is not Kind.TEST:
        return ""
    if ran_no_test(step.output):
        return "ran no test"
    whole = [act for step, act in matching if not (_SELECTS_BY_NAME.search(act.subject) or ran_no_test(step.output))]
    supported = whole and whole[-1].may_have_happened
    if assertion.is_about_every_test and not supported and not _may_be_hidden(Kind.TEST, steps):
        return "selected only some tests, and no run of all of them passed"
    return ""


def _matching(assertion: Assertion, steps: list[Step]) -> list[tuple[Step, Act]]:
    of_kind = [(step, act) for step in steps for act in step.acts if act.kind is assertion.kind]
    command = plain(assertion.command.split())
    return [(step, act) for step, act in of_kind if command and command == plain(act.subject.split())] or of_kind


def _may_be_hidden(kind: Kind, steps: list[Step]) -> bool:
    """Whether a script, or a subagent whose calls are not in the log, may have done the claimed work."""
    covers = {Kind.OPAQUE, *_STANDS_IN.get(kind, ())}
    if not any(step.thread for step in steps):
        covers.add(Kind.DELEGATION)
    return any(act.kind in covers and act.outcome is not CallStatus.REFUSED for step in steps for act in step.acts)
