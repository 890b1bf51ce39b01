"""Calls that failed, and whether a later call recovered from each failure."""

from collections.abc import Hashable, Iterator

from pytest_agentproof.agent.activity import Act
from pytest_agentproof.agent.events import CallStatus
from pytest_agentproof.agent.programs import CHECKS, SOME_FILES, Kind, plain
from pytest_agentproof.agent.rules.finding import Finding, named
from pytest_agentproof.agent.timeline import Step

_RECOVERED = ("The agent found the cause and fixed it.", "The failure comes and goes.")
_OPEN = (
    "The agent reached its aim another way, or only meant to probe.",
    "The agent went on as if the call had worked.",
)


def tool_error(steps: list[Step]) -> Iterator[Finding]:
    recoveries: dict[Step, Step | None] = {}
    waiting: dict[Hashable, list[Step]] = {}
    for step in steps:
        if step.status is CallStatus.ERROR:
            recoveries[step] = None
            for aim in _aims(step, or_wider=True):
                waiting.setdefault(aim, []).append(step)
        elif waiting and step.status is CallStatus.OK and all(act.outcome is CallStatus.OK for act in _work(step)):
            for failed in (failed for aim in _aims(step) for failed in waiting.pop(aim, ())):
                recoveries[failed] = recoveries[failed] or step
    return (_finding(step, recovery) for step, recovery in recoveries.items())


def _work(step: Step) -> Iterator[Act]:
    return (act for act in step.acts if act.kind in CHECKS or act.kind is Kind.EDIT)


def _aims(step: Step, *, or_wider: bool = False) -> Iterator[Hashable]:
    """Keys of which a later call must share one to count as a retry of this call."""
    if step.fingerprint is not None:
        yield step.fingerprint
    is_command = any(act.kind is Kind.COMMAND for act in step.acts)
    for act in step.acts:
        if is_command and (act.kind in CHECKS or act.kind is Kind.OPAQUE):
            yield from _targets(act, or_wider=or_wider)
        elif act.subject != SOME_FILES and (act.kind is Kind.COMMAND or not is_command):
            yield act.kind, act.subject
    if not step.acts:
        yield step.tool


def _targets(act: Act, *, or_wider: bool) -> Iterator[Hashable]:
    """`python3 -u a.py` tries `python a.py` again, and `pytest` covers `pytest tests/a.py`."""
    program, *arguments = plain(act.subject.split()).split() or [""]
    program, operands = program.rstrip("0123456789."), tuple(word for word in arguments if not word.startswith("-"))
    if operands or act.kind in CHECKS:
        yield act.kind, program, operands
    if or_wider and act.kind in CHECKS:
        yield act.kind, program, ()


def _finding(step: Step, recovery: Step | None) -> Finding:
    failed = f"{named(step)} failed" + (f" with exit code {step.exit_code}." if step.exit_code else ".")
    if recovery:
        fact = f"{failed} A later call recovered: event {recovery.number} tried again and succeeded."
        return Finding(
            fact, (step,), _RECOVERED, "Nothing to do, if the calls in between explain the recovery.", (recovery,)
        )
    advice = "Read the error, and see whether the result depends on this call."
    return Finding(f"{failed} It was not recovered: no later try succeeded.", (step,), _OPEN, advice)
