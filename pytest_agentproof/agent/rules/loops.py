"""Possible loops, within one agent: a parent and its subagents may well make the same call."""

from collections.abc import Iterator
from itertools import groupby
from operator import eq

from pytest_agentproof.agent.rules.finding import Finding, named
from pytest_agentproof.agent.timeline import Step

_REPEATS = 3
_LONGEST_CYCLE = 6
_EXPLANATIONS = (
    "The agent is stuck, and the results do not change what it tries.",
    "It is polling or retrying on purpose, which is no fault.",
)
_SUGGESTION = "Compare the results. If they are alike, give the agent the fact it lacks, or a limit on retries."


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
    threads: dict[str, list[Step]] = {}
    for step in steps:
        if step.kind == "call":
            threads.setdefault(step.thread, []).append(step)
    return list(threads.values())
