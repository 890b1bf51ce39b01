"""Tools that take turns at the same work, and the table of their times."""

import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from benchmarks.speed.runners import Cost, with_cpu_time

Contender = Callable[[], Cost]


@dataclass(frozen=True)
class Race:
    contenders: dict[str, Contender]
    ratios: list[tuple[str, str, float]]
    """Whose time, over whose, and the target."""
    rounds: int = 1
    """How many times the usual number, for work that is over quickly."""
    before_each: Callable[[str], object] = str
    """Gets a contender's name before each of its turns. Its time does not count."""


def rows(race: Race, rounds: int) -> Iterator[str]:
    costs: dict[str, list[Cost]] = {name: [] for name in race.contenders}
    for _ in range(rounds * race.rounds):  # interleaved, so that a busy minute slows them all
        for name, run in race.contenders.items():
            race.before_each(name)
            costs[name].append(with_cpu_time(run))
    seconds = {name: statistics.median(cost.seconds for cost in taken) for name, taken in costs.items()}
    cpu = {name: statistics.median(cost.cpu_seconds for cost in taken) for name, taken in costs.items()}
    cells = {name: f"{name} | {seconds[name]:.2f} s, {max(c.megabytes for c in costs[name]):.0f} MB" for name in costs}
    for ours, theirs, target in race.ratios:
        ratio = seconds[ours] / seconds[theirs]
        goal = f"{target:g}{'' if ratio <= target else ', missed'}"
        yield f"| {cells[ours]} | {cells[theirs]} | {ratio:.2f} | {cpu[ours] / cpu[theirs]:.2f} | {goal} |"
