"""Rules about an agent's tool calls: checks that came too early or went unread, loops, and errors of tools."""

from collections.abc import Hashable, Iterator
from itertools import groupby
from operator import eq

from pytest_agentproof.agent.activity import Act
from pytest_agentproof.agent.events import CallStatus
from pytest_agentproof.agent.programs import CHECKS, SOME_FILES, Kind, plain
from pytest_agentproof.agent.rules.finding import Finding, named
from pytest_agentproof.agent.shell import Exit
from pytest_agentproof.agent.timeline import Step
from pytest_agentproof.grouping import grouped
from pytest_agentproof.report.plain import listed

_OBSERVATIONS = CHECKS - {Kind.LINT}  # a linter runs none of the code
_REPEATS = 3
_LONGEST_CYCLE = 6
_EXPLANATIONS = (
    "The agent is stuck, and the results do not change what it tries.",
    "It is polling or retrying on purpose, which is no fault.",
)
_SUGGESTION = "Compare the results. If they are alike, give the agent the fact it lacks, or a limit on retries."
_RECOVERED = ("The agent found the cause and fixed it.", "The failure comes and goes.")
_OPEN = (
    "The agent reached its aim another way, or only meant to probe.",
    "The agent went on as if the call had worked.",
)


def edit_after_last_check(steps: list[Step]) -> Iterator[Finding]:
    last: tuple[Step, Act] | None = None
    edits: dict[Step, list[str]] = {}
    for step in steps:
        for act in step.acts:
            if act.kind in _OBSERVATIONS and act.outcome is not CallStatus.REFUSED:
                last, edits = (step, act), {}
            elif act.kind is Kind.EDIT and act.may_have_happened:
                edits.setdefault(step, []).append(act.subject)
    if not edits:
        return
    files = listed(list(dict.fromkeys(path for paths in edits.values() for path in paths)), 5)
    yield Finding(
        f"Edited after the last {last[1].kind} (`{last[1].subject}`, event {last[0].number}): {files}."
        if last
        else f"The agent edited these files, and never ran a test, a build or a browser: {files}.",
        list(edits),
        (
            "The final code was never checked.",
            "The edits cannot change behaviour, or were tried with a command that the doctor does not "
            "recognise as a check.",
        ),
        "Run the checks on the files as they are now: `agentproof check`.",
        last[:1] if last else (),
    )


def masked_exit(steps: list[Step]) -> Iterator[Finding]:
    for step in steps:
        masked = (act for act in step.acts if act.kind in CHECKS and act.exit > Exit.SHARED)
        if act := next((act for act in masked if act.outcome is CallStatus.UNKNOWN), None):
            yield Finding(
                f"The exit status of `{act.subject}` was lost in `{step.text}`, "
                "and the output does not say whether it passed.",
                (step,),
                (
                    "The check failed, but the shell line around it succeeded.",
                    "It passed, and its summary was filtered out.",
                ),
                "Run it again by itself, or after `set -o pipefail` and without `|| true`.",
            )


def repeated_call(steps: list[Step]) -> Iterator[Finding]:
    for calls in _threads(steps):
        for fingerprint, alike in groupby(calls, key=lambda call: call.fingerprint):
            if len(run := list(alike)) >= _REPEATS and fingerprint is not None:
                fact = (
                    f"{named(run[0])} was called {len(run):,} times in a row with the same arguments: a possible loop."
                )
                yield Finding(fact, run, _EXPLANATIONS, _SUGGESTION)


def cycle(steps: list[Step]) -> Iterator[Finding]:
    for calls in _threads(steps):
        marks = [call.fingerprint for call in calls]
        for period in range(2, _LONGEST_CYCLE + 1):
            for start, repeats in _periodic_stretches(marks, period):
                sequence = " → ".join(named(call) for call in calls[start : start + period])
                fact = f"A sequence of {period} calls was repeated {repeats:,} times, a possible loop: {sequence}."
                yield Finding(fact, calls[start : start + period * repeats], _EXPLANATIONS, _SUGGESTION)


def _periodic_stretches(marks: list[int | None], period: int) -> Iterator[tuple[int, int]]:
    """Yield the start and the number of repeats of each cycle with this period, and with no shorter one."""
    start = 0
    for matches, group in groupby(map(eq, marks, marks[period:])):
        length = len(list(group))
        if matches and (repeats := length // period + 1) >= _REPEATS:
            unit = marks[start : start + period]
            if None not in unit and not any(unit == unit[n:] + unit[:n] for n in range(1, period)):
                yield start, repeats
        start += length


def _threads(steps: list[Step]) -> list[list[Step]]:
    return list(grouped((step for step in steps if step.kind == "call"), lambda call: call.thread).values())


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
