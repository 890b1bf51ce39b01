"""Before a red test counts, it fails once more, and without our instruments."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from pytest_agentproof.judge.attempts import TROUBLE, Attempt, Run, Status
from pytest_agentproof.judge.tests.failures import steady_part, way_of
from pytest_agentproof.runners.runner import Selection


@dataclass(frozen=True)
class Repeated:
    run: Run
    """The run on the patch that counts."""
    flaky: set[str] = field(default_factory=set)
    """Red at first, and then green."""
    varying: set[str] = field(default_factory=set)
    """Red each time, with another message."""
    depends_on_order: bool = False
    """Some test is red among its neighbours, and green alone."""
    blamed_instruments: set[str] = field(default_factory=set)
    """Red only with our instruments."""
    went_green: bool = False
    """In a later run of all tests, nothing was red but what is red each time."""


def repeated(first: Run, whole: Selection, run: Callable[[Selection, str], Run]) -> Repeated:
    """`whole` is what the first run was asked for. A hang is not worth another wait."""
    red = {name: each for name, each in first.red.items() if not each.overdue and not _is_unreached(each)}
    if not red or any(each.overdue for each in first.red.values() if each.test.is_command or first.broken):
        return Repeated(first)
    plain, some = replace(whole, plain=True, trace=False), _selecting(red, whole)
    again = run(replace(some, plain=True, trace=False), "again, and without instruments").named_like(first)[0]
    later = {name: again.at(each.test) for name, each in red.items()}
    varying = {name for name, each in later.items() if each.status in TROUBLE and way_of(each) != way_of(red[name])}
    if first.command and first.command.status is Status.FAILED and again.command and not again.command.holds:
        first = first.updated([steady_part(first.command, again.command)])
    green = {name for name, each in red.items() if _has_recovered(each, again)}
    if green and some != whole:
        again = run(plain, "to tell order from luck").named_like(first)[0]
    recovered = {name: red[name] for name in green if _has_recovered(red[name], again)}
    found = Repeated(first, varying=varying, depends_on_order=len(recovered) < len(green))
    blamed = dict(recovered)
    for _ in range(2):
        if blamed:
            instrumented = run(_selecting(blamed, whole), "to tell our instruments from luck").named_like(first)[0]
            blamed = {name: each for name, each in blamed.items() if not _has_recovered(each, instrumented)}
    return _settled(found, again, recovered, set(blamed)) if recovered else found


def _settled(found: Repeated, plain: Run, recovered: dict[str, Attempt], blamed: set[str]) -> Repeated:
    first = found.run
    flaky = [each for name, each in recovered.items() if name not in blamed]
    # A file that did not load has no tests to name, so the command stands for it.
    tests = (each.test if each.test.id else plain.command.test if plain.command else None for each in flaky)
    named = [replace(each, test=test, status=Status.FAILED) for each, test in zip(flaky, tests, strict=True) if test]
    only_the_command = all(recovered[name].test.is_command for name in blamed)
    if only_the_command and not first.broken and all(each.test.id for each in recovered.values()):
        run = first.updated(plain.attempts[name] for name in blamed)  # the traces still hold
    else:
        run = plain
    return replace(
        found,
        run=run.updated(named),
        flaky={each.test.id for each in named},
        blamed_instruments=blamed,
        went_green=plain.red.keys() <= first.red.keys(),
    )


def _is_unreached(attempt: Attempt) -> bool:
    return attempt.status is Status.NOT_RUN and not attempt.crashed


def _has_recovered(red: Attempt, later: Run) -> bool:
    if red.test.id:
        return later.at(red.test).status is Status.PASSED and not later.at(red.test).retries
    return not later.obstacle(red.test.file)


def _selecting(red: dict[str, Attempt], whole: Selection) -> Selection:
    tests = [each.test for each in red.values()]
    if any(test.is_command for test in tests):
        return whole
    only = frozenset(red) if all(test.id for test in tests) else None
    return replace(whole, paths=tuple({test.file: 0 for test in tests}), only=only, whole=False)
