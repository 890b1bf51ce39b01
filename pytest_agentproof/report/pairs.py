"""A contract's two sides, lined up step by step, check by check and file by file."""

import difflib
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from pytest_agentproof.record.steps import CheckRecord, Loaded, SideRecord, StepRecord

Part = TypeVar("Part", StepRecord, CheckRecord, Loaded)


@dataclass(frozen=True)
class Pair(Generic[Part]):
    before: Part | None
    after: Part | None
    either: Part
    """The after side's, if it has one."""
    names: tuple[str, ...] = ("before", "after")
    """The names of its columns. With one name, only `after` is shown."""

    @property
    def sides(self) -> tuple[Part | None, ...]:
        return (self.before, self.after)[-len(self.names) :]


def _paired(before: dict[str, Part], after: dict[str, Part]) -> list[Pair[Part]]:
    either = after | {key: part for key, part in before.items() if key not in after}
    order = [*before, *after] if len(before) > len(after) else [*after, *before]
    return [Pair(before.get(key), after.get(key), either[key]) for key in dict.fromkeys(order)]


def lines(old: str, new: str) -> list[str]:
    """Two texts as a unified diff, without the header that names files."""
    return list(difflib.unified_diff(old.splitlines(), new.splitlines(), lineterm=""))[2:]


def steps(before: SideRecord | None, after: SideRecord | None) -> list[Pair[StepRecord]]:
    old, new = ({step.id: step for step in side.steps} if side else {} for side in (before, after))
    return _paired(old, new)


def checks(step: Pair[StepRecord]) -> list[Pair[CheckRecord]]:
    old, new = ({check.id: check for check in side.checks} if side else {} for side in (step.before, step.after))
    return [replace(pair, names=step.names) for pair in _paired(old, new)]


def alone(side: SideRecord, name: str, prefix: str) -> list[Pair[StepRecord]]:
    """A third run's steps in a column of their own. Their ids get a prefix, since the contract has the same."""

    def renamed(step: StepRecord) -> StepRecord:
        checks = tuple(check.model_copy(update={"id": prefix + check.id}) for check in step.checks)
        return step.model_copy(update={"id": prefix + step.id, "checks": checks})

    return [Pair(None, step, step, (name,)) for step in map(renamed, side.steps)]


def files(before: SideRecord | None, after: SideRecord | None) -> list[Pair[Loaded]]:
    """Pair the loaded files. Those that differ come first: the project's own, then replies that the app made up."""
    old, new = (_by_name(side.loaded if side else ()) for side in (before, after))
    return sorted(_paired(old, new), key=lambda pair: (not differs(pair), not source_of(pair), pair.either.name))


def _by_name(loaded: Sequence[Loaded]) -> dict[str, Loaded]:
    """Name each load. An address that was loaded again with other bytes gets a row each time, and a served file one."""
    served = {(each.source, each.sha256) for each in loaded if each.kind == "body" and each.source}
    named: dict[str, Loaded] = {}
    times: dict[str, int] = {}
    for each in loaded:
        if each.kind != "body" and (each.source, each.sha256) in served:
            continue
        times[each.name] = times.get(each.name, 0) + 1
        named[f"{times[each.name]} {each.name}"] = each
    return named


def differs(file: Pair[Loaded]) -> bool:
    return file.before is None or file.after is None or file.before.sha256 != file.after.sha256


def source_of(file: Pair[Loaded]) -> str | None:
    return next((side.source for side in reversed(file.sides) if side and side.source), None)


def name_of(file: Pair[Loaded]) -> str:
    return source_of(file) or file.either.name


def differing(loaded: list[Pair[Loaded]], one_sided: Container[str]) -> list[str]:
    """What both sides loaded with other bytes on each, and what either loaded of the files that only it has."""
    known = (
        file for file in loaded if all(side and side.sha256 for side in file.sides) or source_of(file) in one_sided
    )
    return list(dict.fromkeys(name_of(file) for file in known if differs(file)))
