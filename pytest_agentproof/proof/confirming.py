"""The loop that runs contracts and tests again, until nothing about them is in doubt."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from pytest_agentproof.judge.attempts import SideName
from pytest_agentproof.judge.schedule import Rerun, RunHistory, next_step

Wanted: TypeAlias = Mapping[SideName, Sequence[str]]
"""The ids of the checks to run on each side."""
Outcomes: TypeAlias = Mapping[SideName, Mapping[str, str]]


def confirm(histories: Mapping[str, RunHistory], run: Callable[[Rerun, Wanted], Outcomes]) -> None:
    """Add to the histories, which are by id. Checks that need the same kind of run share one."""
    while steps := {name: step for name, history in histories.items() if (step := next_step(history))}:
        rerun = min((step.rerun for step in steps.values()), key=list(Rerun).index)
        wanted: dict[SideName, list[str]] = {}
        for name, step in steps.items():
            for side in step.sides if step.rerun is rerun else ():
                wanted.setdefault(side, []).append(name)
        outcomes = run(rerun, wanted)
        for side, names in wanted.items():
            for name in names:
                histories[name].later[rerun, side].append(outcomes[side][name])
