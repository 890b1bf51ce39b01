"""Checks that came too early, or whose result nobody saw."""

from collections.abc import Iterator

from pytest_agentproof.agent.activity import Act
from pytest_agentproof.agent.events import CallStatus
from pytest_agentproof.agent.programs import CHECKS, Kind
from pytest_agentproof.agent.rules.finding import Finding
from pytest_agentproof.agent.shell import Exit
from pytest_agentproof.agent.timeline import Step
from pytest_agentproof.report.plain import listed

_OBSERVATIONS = CHECKS - {Kind.LINT}  # a linter runs none of the code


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
