"""Finding the model call whose actions changed a contract's outcome, by running it on checkpoints."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from pytest_agentproof.agent.recording.exchange import Exchange
from pytest_agentproof.agent.recording.journal import Recording
from pytest_agentproof.agent.recording.lineage import actors
from pytest_agentproof.agent.recording.project import Project
from pytest_agentproof.check.request import ProofRequest
from pytest_agentproof.check.running import check
from pytest_agentproof.contract.project import Role
from pytest_agentproof.errors import Refusal, WrongUsage
from pytest_agentproof.excerpt import shown
from pytest_agentproof.files import remove
from pytest_agentproof.git.repository import Entry
from pytest_agentproof.record.options import Options
from pytest_agentproof.record.steps import SideRecord

PASSED, FAILED, ERROR, FLAKY = "passed", "failed", "error", "flaky"
_EXPECTATIONS = (Role.CONTRACT, Role.DATA, Role.SNAPSHOT)


@dataclass(frozen=True)
class Stretch:
    """A tree, with the first and last call that saw it.

    The run's start counts as call 0, and its end as one more call.
    """

    tree: str
    first: int
    last: int


@dataclass(frozen=True)
class OutcomeChange:
    before: str
    after: str
    """The trees between which the outcome changed."""
    was: str
    became: str
    calls: list[Exchange]
    """The calls that can have caused it: several if they overlapped, or if checkpoints between them did not run."""
    skipped: int
    side: SideRecord | None
    """The contract's run on `after`."""


def stretches(recording: Recording) -> list[Stretch]:
    moments = [(0, recording.first_tree), *((call.number, call.tree) for call in recording.calls if call.tree)]
    moments += [(len(recording.calls) + 1, recording.last_tree)] if recording.whole else []
    runs = ((tree, [number for number, _ in run]) for tree, run in groupby(moments, key=lambda moment: moment[1]))
    return [Stretch(tree, numbers[0], numbers[-1]) for tree, numbers in runs]


def narrow(count: int, outcome: Callable[[int], str]) -> tuple[int, int]:
    """Bisect for two checkpoints, as close as possible, of which only the later has the final outcome.

    A checkpoint at which the contract cannot run says nothing about passing or failing, and is skipped.
    """
    low, high, ends = 0, count - 1, (outcome(0), outcome(count - 1))
    while between := sorted(range(low + 1, high), key=lambda place: abs(2 * place - low - high)):
        place = next((place for place in between if outcome(place) in (PASSED, FAILED, *ends)), None)
        if place is None:
            break
        low, high = (low, place) if outcome(place) == ends[1] else (place, high)
    return low, high


def bisect(
    project: Project, recording: Recording, contract: str, *, every: bool, tell: Callable[[str], None]
) -> "Bisection":
    found = []
    for is_earlier, version in _versions(project, recording):
        bisection = Bisection(project, recording, contract, stretches(recording), version, is_earlier, tell)
        if bisection.knows_contract():
            if bisection.search(every):
                return bisection
            found.append(bisection)
    if not found:
        known = ", ".join(recording.proved.verdicts) if recording.proved else ""
        advice = f"Name one of these: {known[:600]}." if known else "`agentproof lint` lists mistakes."
        raise WrongUsage(
            f"{recording.name} has no readable contract {shown(contract)} at its start or its end. {advice}"
        )
    return found[0]


def _versions(project: Project, recording: Recording) -> Iterator[tuple[bool, dict[str, Entry]]]:
    """The contracts as the run left them, then as it found them."""
    last, first = (_expectations(project, tree) for tree in (recording.last_tree, recording.first_tree))
    yield False, last
    if first != last:
        yield True, first


def _expectations(project: Project, tree: str) -> dict[str, Entry]:
    prefix = project.prefix and f"{project.prefix}/"
    files = project.repository.files(tree).items()
    return {
        path: entry
        for path, entry in files
        if path.startswith(prefix) and project.layout.role(path[len(prefix) :]) in _EXPECTATIONS
    }


def _outcome(side: SideRecord | None) -> str:
    if side is None or side.outcome == ERROR:
        return ERROR
    return FLAKY if side.unstable else PASSED if side.outcome == PASSED else FAILED


def _worst(cases: list[SideRecord | None]) -> SideRecord | None:
    """Return the worst run among a contract's cases, since it passes only when they all do."""
    return max(cases, key=lambda side: (PASSED, FLAKY, ERROR, FAILED).index(_outcome(side)))


@dataclass
class Bisection:
    """Runs one version of the contract on checkpoints, whatever the contract files were at the time."""

    project: Project
    recording: Recording
    contract: str
    points: list[Stretch]
    version: dict[str, Entry]
    is_earlier_version: bool
    """The run edited or removed the contract, and this is the version from the start."""
    tell: Callable[[str], None]
    sides: dict[int, SideRecord | None] = field(default_factory=dict)
    changes: list[OutcomeChange] = field(default_factory=list)

    def knows_contract(self) -> bool:
        """Whether the contract exists.

        The start is tried too, since the agent may have left the settings unreadable.
        """
        return self._run(len(self.points) - 1) or self._run(0)

    def outcome(self, place: int) -> str:
        if place not in self.sides:
            self._run(place)
        return _outcome(self.sides.setdefault(place, None))

    def search(self, every: bool) -> bool:
        """Find one change of outcome, or every one, and return whether there is any."""
        count = len(self.points)
        if every:
            pairs = list(pairwise(range(count)))
        else:
            pairs = [narrow(count, self.outcome)] if self.outcome(0) != self.outcome(count - 1) else []
        self.changes = [self._change(low, high) for low, high in pairs if self.outcome(low) != self.outcome(high)]
        return bool(self.changes)

    def _change(self, low: int, high: int) -> OutcomeChange:
        before, after = self.points[low].tree, self.points[high].tree
        steps = pairwise(self.points[low : high + 1])
        calls = [call for one, other in steps for call in actors(self.recording.calls, one.last, other.first)]
        outcomes = self.outcome(low), self.outcome(high)
        return OutcomeChange(before, after, *outcomes, list(dict.fromkeys(calls)), high - low - 1, self.sides[high])

    def _run(self, place: int) -> bool:
        tree = self.points[place].tree
        overlay = {**dict.fromkeys(_expectations(self.project, tree)), **self.version}
        base, head = self.project.commits(self.recording, self.project.repository.tree_with(tree, overlay))
        options = Options(base=base, head=head, only=(self.contract,), reuse=True)
        checked = check(ProofRequest(self.project.root, options), quiet=True)
        if checked.folder:  # a search would crowd out the runs that the user wants kept
            remove(checked.folder)
        if cases := checked.report.contracts if checked.report else ():
            self._note(0, _worst([case.before or case.after for case in cases]))
            self._note(place, _worst([case.after for case in cases]))
        elif checked.report is None and checked.exit_code not in (2, 4, 5):
            raise Refusal(f"The proof of {self._moment(place)} did not finish:\n{checked.output}")
        return bool(cases)

    def _note(self, place: int, side: SideRecord | None) -> None:
        if place not in self.sides:
            self.sides[place] = side
            self.tell(f"With {self._moment(place)}: {_outcome(side)}")

    def _moment(self, place: int) -> str:
        first = self.points[place].first
        if place == len(self.points) - 1:
            return "the files at the end"
        return f"the files at call {first}" if first else "the files at the start"
