"""From a proof's passing checks to its differences, and to what of them needs approval."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice

from pytest_agentproof.analysis.differences.changes import ChangedModule, Source
from pytest_agentproof.analysis.differences.examples import call_of
from pytest_agentproof.analysis.differences.findings import DifferenceLog
from pytest_agentproof.analysis.differences.functions import Functions
from pytest_agentproof.analysis.differences.gathering import Call
from pytest_agentproof.analysis.differences.leftovers import compare_leftovers, may_leave_something
from pytest_agentproof.analysis.differences.neighbours import Hints, interleaved
from pytest_agentproof.analysis.differences.replies import Replies
from pytest_agentproof.analysis.differences.requests import Request, arguments_of
from pytest_agentproof.analysis.differences.values import listed
from pytest_agentproof.analysis.differences.visiting import Visitor, both_sides_confined
from pytest_agentproof.analysis.differences.widths import compare_widths
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.judge.attempts import Run
from pytest_agentproof.judge.differences import to_approve
from pytest_agentproof.judge.verdicts import PROOFS, standing
from pytest_agentproof.places import LIKE_A_TEST, PROSE
from pytest_agentproof.record.differences import Differences
from pytest_agentproof.record.options import Depth
from pytest_agentproof.record.report import ChangedFile
from pytest_agentproof.record.steps import Outcome
from pytest_agentproof.record.verdicts import ContractRecord, Edit, OrdinaryTestRecord, Verdict
from pytest_agentproof.runners.checks import Checks
from pytest_agentproof.runners.contracts.runner import ContractRunner
from pytest_agentproof.runners.python.runner import PythonRunner
from pytest_agentproof.runtime.confinement import why_unavailable
from pytest_agentproof.runtime.processes import Stopped

_LITERALS = re.compile(r"""(?<![\w.])(\d{1,9}(?:\.\d{1,6})?)(?![\w.])|["']([^"'\n]{1,30})["']""")
_FAILED = "could not be compared, since the search failed"
_MOST_CONTRACTS = 20
_MOST_REQUESTS = 12
_SECONDS = {"report": 1.5, "require": 15.0}
"""Seconds of CPU for the variants on each side."""


def compare(
    checks: Checks,
    runner: ContractRunner,
    judged: Sequence[ContractRecord | OrdinaryTestRecord],
    runs: Sequence[Run],
    changes: Sequence[ChangedFile],
    depth: Depth,
    announce: Callable[[str], None],
) -> tuple[Differences, list[Edit]]:
    patch, findings = checks.pool.patch, DifferenceLog()
    source = [change for change in changes if change.role == "implementation" and not PROSE.search(change.path)]
    if depth.tests == "off":  # then no runner has said which files are its own
        source = [change for change in source if not LIKE_A_TEST.search(change.path)]
    modules = list(_modules(patch, source))
    source = [change for change in source if change.path not in {each.path for each in modules if each.is_same}]
    if not source:
        return findings.record, []
    announce("comparing the sides on more inputs")
    hints = Hints(is_secret=lambda text: patch.mask(text) != text)
    passing = sorted(filter(_passes, (each for each in judged if each.id in checks.known)), key=_is_no_proof)
    contracts = _reaching([each for each in passing if isinstance(each, ContractRecord)], source)
    unreadable = [module.path for module in modules if not module.old.is_readable]
    for path in unreadable:
        findings.skip(path, "does not compile on the base")
    changed = [module for module in modules if (module.functions or module.used_elsewhere) and module.old.is_readable]
    functions = Functions(checks, changed, findings, _SECONDS[depth.differences])
    if changed:
        tests = [each for each in passing if isinstance(checks.known[each.id][0], PythonRunner)]
        with _skipped_on_failure(findings, "the changed functions"):
            verdicts = {each.id: each.verdict for each in tests}
            functions.compare(_likeliest(checks, tests, runs, changed), verdicts, _calls(runner, contracts), hints)
    code = {each.path: [each.new.blob] for each in patch.changes if each.path in {c.path for c in source}}
    code |= {module.path: module.changed_code for module in changed}
    findings.code_of = _code_behind(contracts, code)
    with _skipped_on_failure(findings, "the contracts"):
        _compare_contracts(runner, contracts, hints.plus(_literals(source)), findings)
    with _skipped_on_failure(findings, "the links and controls"):
        _compare_controls(runner, [each for each in passing if isinstance(each, ContractRecord)], findings, code)
    loaded = {
        item.source for each in contracts if each.id in findings.inputs and each.after for item in each.after.loaded
    }
    compared = [m.path for m in changed if m.functions or functions.has_met_a_constant]
    for change in source:
        if change.path not in {*loaded, *unreadable, *compared}:
            findings.skip(change.path, "has no changed Python function, and no compared contract loads it")
    differences = patch.mask(findings.record)
    blobs = [
        (each.path, each.old.blob, each.new.blob) for each in patch.changes if each.path in {c.path for c in source}
    ]
    due = [subject for (path, _), subject in functions.subjects.items() if path not in loaded]
    due += [each.subject for each in differences.skipped if each.reason.startswith(_FAILED)]
    return differences, to_approve(differences, blobs, due) if depth.differences == "require" else []


@contextlib.contextmanager
def _skipped_on_failure(findings: DifferenceLog, subject: str) -> Iterator[None]:
    """Skip a subject whose comparison raises. The verdicts are known by now, and must not be lost to that."""
    try:
        yield
    except Stopped:
        raise
    except Exception as error:
        findings.skip(subject, f"{_FAILED}: {type(error).__name__}: {error}"[:300])


def _modules(patch: Patch, source: Sequence[ChangedFile]) -> Iterator[ChangedModule]:
    paths = [change.path for change in source if change.path.endswith(".py")]
    old, new = (side.tree.read(paths) for side in (patch.before, patch.after))
    return (ChangedModule(path, Source(old.get(path)), Source(new[path])) for path in paths if path in new)


def _likeliest(
    checks: Checks,
    tests: Sequence[ContractRecord | OrdinaryTestRecord],
    runs: Sequence[Run],
    changed: Sequence[ChangedModule],
) -> list[str]:
    """Return the ids of the tests that may reach the change. Those that ran different changed lines take turns."""
    notes = {f"{module.path}::{name}" for module in changed for name in module.functions}
    used = {name: each.used for run in runs for name, each in run.attempts.items()}
    seen = {each.id for each in tests if notes & (used.get(each.id) or set())}
    # Any test may reach what was not traced, what ran outside any one test, as in a wide fixture, and a constant.
    is_unknown = not seen or any(notes & run.shared for run in runs) or any(each.used_elsewhere for each in changed)
    of_the_patch = {checks.known[each.id][1].file for each in tests if each.verdict is not Verdict.HELD}
    groups = defaultdict[tuple[int, object], defaultdict[object, list[str]]](lambda: defaultdict(list))
    for each in (each for each in tests if each.id in seen or is_unknown or used.get(each.id) is None):
        test, lines = checks.known[each.id][1], frozenset(checks.pool.lines.lines_in(used.get(each.id) or ()))
        signs = [bool(lines) or each.verdict is not Verdict.HELD, each.id in seen, test.file in of_the_patch, True]
        groups[signs.index(True), (each.verdict, lines)][test.file, test.function].append(each.id)
    turns = {key: interleaved(*functions.values()) for key, functions in groups.items()}
    return [name for rank in range(4) for name in interleaved(*(ids for key, ids in turns.items() if key[0] == rank))]


def _calls(runner: ContractRunner, contracts: Sequence[ContractRecord]) -> Iterator[Call]:
    for judged in contracts:
        case = runner.cases[judged.id]
        for step in (step for step in case.contract.when if step.action.key == "call"):
            written = arguments_of(step, case)
            module, _, function = written["call"].partition(":")
            code = call_of(function, listed(written.get("args", [])), written.get("kwargs", {}))
            if "${{" not in code:
                yield Call(module, code, is_pinned=judged.verdict is not Verdict.HELD)


def _passes(judged: ContractRecord | OrdinaryTestRecord) -> bool:
    return (standing(judged.after) if isinstance(judged, ContractRecord) else judged.after) == Outcome.PASSED


def _is_no_proof(judged: ContractRecord | OrdinaryTestRecord) -> bool:
    return judged.verdict not in PROOFS


def _reaching(contracts: list[ContractRecord], source: Sequence[ChangedFile]) -> list[ContractRecord]:
    """Return the contracts that loaded changed code, or all of them if a build or compiler may hide that."""
    paths = {change.path for change in source}
    loads = _loads(contracts)
    reaching = [each for each in contracts if loads[each.id] & paths]
    if paths <= set().union(*loads.values()) or all(path.endswith(".py") for path in paths):
        return reaching
    return [*reaching, *(each for each in contracts if not loads[each.id] & paths)]


def _code_behind(contracts: Sequence[ContractRecord], code: Mapping[str, list[str]]) -> dict[str, object]:
    """For each contract, the changed code that it loaded, and any that may have reached it unseen through a build."""
    loads = _loads(contracts)
    unseen = {path for path in code.keys() - set().union(*loads.values()) if not path.endswith(".py")}
    return {name: {path: code[path] for path in code.keys() & (loaded | unseen)} for name, loaded in loads.items()}


def _loads(contracts: Sequence[ContractRecord]) -> dict[str, set[str]]:
    sides = {each.id: each.after for each in contracts if each.after}
    return {name: {item.source or "" for item in (*side.loaded, *side.inherited)} for name, side in sides.items()}


def _literals(source: Sequence[ChangedFile]) -> Iterator[object]:
    """Yield the literals in the diffs, in any language. Those on changed lines come first."""
    lines = [line for change in source for line in change.diff.splitlines() if not line.startswith("@@")]
    for line in sorted(lines, key=lambda line: line.startswith(" ")):
        for number, text in _LITERALS.findall(line):
            yield text or (float(number) if "." in number else int(number))


def _compare_contracts(
    runner: ContractRunner, contracts: list[ContractRecord], hints: Hints, findings: DifferenceLog
) -> None:
    settings = runner.patch.after.settings
    # What the base cannot do at all has nothing to be compared with.
    contracts = [each for each in contracts if each.verdict is not Verdict.ADDED]
    visitors = {each.id: Visitor(runner, runner.cases[each.id]) for each in contracts}
    held = {each.id for each in contracts if each.verdict is Verdict.HELD}
    contracts = [each for each in contracts if may_leave_something(visitors[each.id].case.contract, settings)]
    if runner.options.url:
        for name in visitors:
            findings.skip(name, "runs against a server that this run did not start")
        return
    try:
        _compare_requests(runner, list(visitors.values()), held, hints, findings)
        for judged in contracts[:_MOST_CONTRACTS]:
            if visitors[judged.id].case.contract.uses_page:
                compare_widths(visitors[judged.id], judged, findings)
            compare_leftovers(visitors[judged.id], findings)
    finally:
        runner.stop_instances()
    for judged in contracts[_MOST_CONTRACTS:]:
        findings.skip(judged.id, f"is past the limit of {_MOST_CONTRACTS} contracts")


def _compare_controls(
    runner: ContractRunner, passing: list[ContractRecord], findings: DifferenceLog, code: object
) -> None:
    """Try the links and buttons of every page, since one may lead to changed code that its page does not load."""
    contracts = [each for each in passing if runner.cases[each.id].contract.uses_page and not runner.options.url]
    if contracts and (reason := _why_not_varied(runner)):
        findings.skip("each link and control", reason)
    elif contracts:
        from pytest_agentproof.analysis.differences.controls import compare_controls  # it imports Playwright

        compare_controls(runner, contracts[:_MOST_CONTRACTS], findings, code)


def _why_not_varied(runner: ContractRunner) -> str:
    if unavailable := why_unavailable():
        return f"is not varied. {unavailable.removesuffix('.')}"
    return "may change state outside its copy: keep that in ${{ state }}" if runner.keeps_state_outside else ""


def _compare_requests(
    runner: ContractRunner, visitors: list[Visitor], held: set[str], hints: Hints, findings: DifferenceLog
) -> None:
    steps = [(visitor, n, step) for visitor in visitors for n, step in enumerate(visitor.case.contract.when)]
    sent = [(visitor, n, request) for visitor, n, step in steps if (request := Request.of(step, visitor.case))]
    pinned = [request for visitor, _, request in sent if visitor.case.id not in held]
    chosen: dict[object, Replies] = {}
    for visitor, index, request in sent:
        body = request.rest.get("json")
        shape = request.subject, *request.query, *(body if isinstance(body, dict) else ())
        chosen.setdefault(shape, Replies(visitor, index, request, pinned, findings))
    reason = _why_not_varied(runner)
    for number, replies in enumerate(chosen.values()):
        if reason or number >= _MOST_REQUESTS:
            findings.skip(replies.request.subject, reason or f"is past the limit of {_MOST_REQUESTS} requests")
    if chosen and not reason:
        with both_sides_confined(runner):
            for replies in islice(chosen.values(), _MOST_REQUESTS):
                replies.compare(hints)
