"""How one version of a contract, or of the settings, differs from another."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from typing import Any

from pytest_agentproof.contract import meaning
from pytest_agentproof.contract.checks import Check
from pytest_agentproof.contract.given import Given
from pytest_agentproof.contract.jsonpath import MISSING
from pytest_agentproof.contract.meaning import canonical
from pytest_agentproof.contract.model import Case, Contract
from pytest_agentproof.contract.scalars import is_number
from pytest_agentproof.contract.settings import Settings
from pytest_agentproof.contract.source import Span
from pytest_agentproof.contract.steps import Step
from pytest_agentproof.grouping import grouped


@dataclass(frozen=True)
class FieldChange:
    field: str
    old: Any
    new: Any
    """Either `old` or `new` may be MISSING."""
    at: Span | None = None
    addition: bool = False
    """The change only adds a demand, so it needs no approval unless running it shows otherwise."""

    @property
    def kind(self) -> str:
        return "added" if self.old is MISSING else "removed" if self.new is MISSING else "changed"


def pair(earlier: Iterable[Contract], later: Iterable[Contract]) -> dict[Contract, Contract | None]:
    """Match each earlier contract with its later version: by id, then by content, then by requirement."""
    pairs: dict[Contract, Contract | None] = dict.fromkeys(earlier)
    free = list(later)
    keys: tuple[Callable[[Contract], str], ...] = (
        lambda contract: contract.id,
        lambda contract: contract.requirement + meaning.of_contract(contract),
        meaning.of_contract,
        lambda contract: contract.requirement,
    )
    for key in keys:
        if not (single := [old for old, new in pairs.items() if new is None]):
            break
        candidates = grouped(reversed(free), key)
        for old in single:
            pairs[old] = found.pop() if (found := candidates.get(key(old))) else None
        taken = set(pairs.values())
        free = [contract for contract in free if contract not in taken]
    return pairs


def pair_cases(earlier: Contract, later: Contract | None) -> dict[Case, Case | None]:
    """Match each earlier case with its later version: by its values, then by its name."""
    if later is None:
        return dict.fromkeys(earlier.cases)
    free = {case.name: case for case in later.cases}
    pairs: dict[Case, Case | None] = dict.fromkeys(earlier.cases)
    tests: tuple[Callable[[Case, Case], bool], ...] = (
        lambda old, new: old.name == new.name and _keeps_values(old, new),
        _keeps_values,
        lambda old, new: old.name == new.name or new.name is None,
    )
    for fits in tests:
        for old in (old for old, new in pairs.items() if new is None):
            found = next((new for new in free.values() if fits(old, new)), None)
            pairs[old] = found and free.pop(found.name)
    return pairs


def _keeps_values(old: Case, new: Case) -> bool:
    return not any(_changed_values(old, new))


def _changed_values(old: Case, new: Case) -> Iterator[FieldChange]:
    for name, value in old.variables.items():
        now = new.variables.get(name, MISSING)
        if now is MISSING or canonical(value, spelled=True) != canonical(now, spelled=True):
            yield FieldChange(f"cases.{old.name}.{name}", value, now, new.contract.at)


def contract_differences(old: Contract, new: Contract) -> list[FieldChange]:
    if old is new:
        return []
    found = []
    if old.requirement != new.requirement:
        found.append(FieldChange("requirement", old.requirement, new.requirement, new.at))
    if new.pending and not old.pending:
        found.append(FieldChange("pending", MISSING, new.pending, new.at))
    for earlier, later in pair_cases(old, new).items():
        gone = [FieldChange(f"cases.{earlier.name}", dict(earlier.variables), MISSING, new.at)]
        found += _changed_values(earlier, later) if later else gone
    found += _given(old.given, new.given, "given", new.at)
    return [*found, *_steps(old.when, new.when, new.at)]


def _given(old: Given, new: Given, field: str, at: Span | None) -> Iterator[FieldChange]:
    written = ({**meaning.of_given(given), **given.values} for given in (old, new))
    yield from _values(field, meaning.of_given(old), meaning.of_given(new), at, *written)
    yield from _steps(old.steps, new.steps, at)


def _steps(old: tuple[Step, ...], new: tuple[Step, ...], at: Span | None) -> Iterator[FieldChange]:
    earlier, later = ([canonical(meaning.of_action(step)) for step in steps] for steps in (old, new))
    for _, old_start, old_end, new_start, new_end in SequenceMatcher(None, earlier, later, False).get_opcodes():
        gone, come = list(old[old_start:old_end]), list(new[new_start:new_end])
        while gone and come:
            yield from _step(gone.pop(0), come.pop(0))
        yield from (FieldChange(step.field, _whole(step), MISSING, at) for step in gone)
        yield from (FieldChange(step.field, MISSING, _whole(step), step.at) for step in come)


def _written(step: Step) -> dict[str, Any]:
    return {**step.arguments, **step.options}


def _whole(step: Step) -> dict[str, Any]:
    checks = [{check.label: check.expected} for check in step.stated]
    return _written(step) | ({"then": checks} if checks else {})


def _step(old: Step, new: Step) -> Iterator[FieldChange]:
    if old.action.key != new.action.key:
        yield FieldChange(old.field, _written(old), _written(new), new.at)
    else:
        actions = (meaning.of_action(old), meaning.of_action(new), new.at, _written(old), _written(new))
        for difference in _values(old.field, *actions):
            saves_more = difference.old is MISSING and difference.field.startswith(f"{old.field}.save")
            yield replace(difference, addition=saves_more)
    yield from _checks(old, new)


def _checks(old: Step, new: Step) -> Iterator[FieldChange]:
    earlier, later = ({meaning.of_check(check): check for check in step.stated} for step in (old, new))
    come = [check for key, check in later.items() if key not in earlier]
    for gone in (check for key, check in earlier.items() if key not in later):
        same_target = (check for check in come if meaning.of_target(check) == meaning.of_target(gone))
        successor = next(same_target, None) or next((check for check in come if check.field == gone.field), None)
        if successor is None:
            yield FieldChange(gone.field, _demand(gone, whole=gone.target is not None), MISSING, new.at)
            continue
        come.remove(successor)
        yield _changed_check(gone, successor)
    implicit = {check.subject: check.expected for check in old.checks if check.implicit}
    for check in come:
        subject = "raises" if check.subject == "message" and "raises" in implicit else check.subject
        if subject in implicit and not _implies(check, implicit[subject]):
            yield FieldChange(check.field, implicit[subject], check.expected, check.at)
        else:
            yield FieldChange(check.field, MISSING, _demand(check, whole=check.target is not None), check.at, True)


def _changed_check(old: Check, new: Check) -> FieldChange:
    if meaning.of_check(replace(old, target=new.target)) == meaning.of_check(new):
        step, then, entry = old.field.partition("then[")
        return FieldChange(f"{step}{then}{entry.partition('.')[0]}.{old.subject}", old.target, new.target, new.at)
    whole = meaning.of_target(new) != meaning.of_target(old) or new.tolerance != old.tolerance
    return FieldChange(old.field, _demand(old, whole=whole), _demand(new, whole=whole), new.at)


def _demand(check: Check, *, whole: bool) -> Any:
    if not whole:
        return check.expected
    subject = {check.subject: check.target} if check.target is not None else {}
    way = ".".join(filter(None, [check.aspect if subject else check.subject, *check.keys])) or "is"
    return subject | {way: check.expected} | ({"tolerance": check.tolerance} if check.tolerance else {})


def _implies(check: Check, implicit: Any) -> bool:
    """Whether the stated check demands at least what the implicit one did."""
    if check.subject == "status" and is_number(check.expected):
        return bool(check.expected < 400)
    return check.subject != "message" and canonical(check.expected) == canonical(implicit)


def _values(field: str, old: Any, new: Any, at: Span | None, old_text: Any, new_text: Any) -> Iterator[FieldChange]:
    """Compare by meaning, and show what was written."""
    if old is not MISSING and new is not MISSING and canonical(old) == canonical(new):
        return
    if not all(isinstance(value, Mapping) for value in (old, new, old_text, new_text)):
        yield FieldChange(field, old_text, new_text, at)
        return
    for key in {**old, **new}:
        meant = [side.get(key, MISSING) for side in (old, new)]
        written = [text.get(key, value) for text, value in zip((old_text, new_text), meant, strict=True)]
        yield from _values(f"{field}.{key}".lstrip("."), meant[0], meant[1], at, *written)


def config_meaning(settings: Settings) -> dict[str, Any]:
    """All of the settings but their steps."""
    stated = meaning.stated(settings.config)
    stated.pop("states", None)
    for process in (stated.setdefault("app", {}), *stated.get("services", {}).values()):
        process.pop("reset", None)
    return {"timeouts": {}, "policy": {}, **stated}


def settings_differences(old: Settings, new: Settings) -> list[FieldChange]:
    if old is new:
        return []
    written: list[Any] = [settings.node.value if settings.node else {} for settings in (old, new)]
    found = [
        replace(difference, at=new.place_of(tuple(difference.field.split("."))))
        for difference in _values("", config_meaning(old), config_meaning(new), None, *written)
    ]
    orders = [
        [name for name in one.config.services if name in other.config.services]
        for one, other in ((old, new), (new, old))
    ]
    if orders[0] != orders[1]:
        found.append(FieldChange("services", orders[0], orders[1], new.place_of(("services",))))
    found += _steps(old.reset, new.reset, new.place_of(("app", "reset")))
    for name, state in old.states.items():
        field, at = f"states.{name}", new.place_of(("states", name))
        gone = [FieldChange(field, old.config.states[name], MISSING, at)]
        found += _given(state, new.states[name], field, at) if name in new.states else gone
    return found
