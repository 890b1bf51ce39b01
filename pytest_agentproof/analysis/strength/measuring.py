"""The strength of a proof: which changed lines ran, what the flips rest on, and which mutants survive."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import islice

from pytest_agentproof.analysis.strength.anchors import Anchors
from pytest_agentproof.analysis.strength.clock import Clock
from pytest_agentproof.analysis.strength.mutants import Mutant, mutants_of
from pytest_agentproof.analysis.strength.reach import Passed, Reach
from pytest_agentproof.analysis.strength.source import LONGEST_LINE, Source, Statement, read_sources
from pytest_agentproof.analysis.strength.special_cases import SpecialCases, Stated
from pytest_agentproof.analysis.strength.suspects import Suspect, aware_of_tests
from pytest_agentproof.analysis.strength.trials import FateOf, Trials
from pytest_agentproof.events import Channel, Progressed
from pytest_agentproof.git.patch import Patch
from pytest_agentproof.judge.strength import gap, graded
from pytest_agentproof.places import LIKE_A_TEST
from pytest_agentproof.record.strength import ChangedLine, Gap, Strength
from pytest_agentproof.record.verdicts import Verdict
from pytest_agentproof.runners.checks import Checks
from pytest_agentproof.syntax import SCRIPTS, text

MOST_MUTANTS = 20
_MOST_SUSPECTS = 10
_MEASURED = (".py", ".go", ".css", *SCRIPTS)
_OTHER_CODE = re.compile(
    r"\.(rs|java|kt|scala|rb|php|cs|swift|c|cc|cpp|h|hpp|pyx|exs?|sh|sql|lua|dart"
    r"|vue|svelte|astro|html?|jinja2?|s[ac]ss|less)$"
)
# No check is meant to run these, so they count only if one loaded them.
_TOOLING = re.compile(
    r"(^|/)(setup\.py|noxfile\.py|conf\.py|[^/]*\.config\.\w+|\.[^/]*|[^/]*\.d\.[cm]?ts|[^/]*\.min\.\w+)$"
    r"|^(docs?|examples?|benchmarks?|\.github)/"
)
_LEFT_OVER = {"fate": "untried", "reason": f"A run tries at most {MOST_MUTANTS} mutants."}
_TOO_MANY_SUSPECTS = f"A run confirms at most {_MOST_SUSPECTS} suspects in a file."
_anchors = lru_cache(maxsize=1)(Anchors)  # files are taken one after the other
_NO_PROOF = "Mutants are tried only where a check shows a fix."
_NO_GO_MUTANTS = "No mutants are made of Go."
_NOT_ALL_RAN = "The tests that may run this file could not run."
_NOTHING_SEEN = (
    "A check passes only with the patch, but no check loaded a changed file. The code may run in another process."
)


@dataclass(frozen=True)
class Flip:
    verdict: Verdict
    text: str
    """The check as it is written, and what it got on the base."""


def measure(
    checks: Checks,
    paths: Sequence[str],
    passed: Sequence[Passed],
    flips: Mapping[str, Flip],
    clock: Clock,
    events: Channel,
    *,
    mutate: bool,
    all_ran: bool,
    fate_of: FateOf,
) -> Strength:
    """Measure the changed source files in `paths`. Without `all_ran`, some suite or file of tests could not run."""
    loaded = frozenset().union(*{each.loaded for each in passed})
    sources, unmeasured = _sources(checks, paths, loaded)
    reach = Reach(checks, sources, passed, loaded)
    reach.complete(clock)
    ran = {(source, each): reach.ran(source, each) for source in sources for each in source.statements}
    if flips and not any(ran.values()) and loaded.isdisjoint(paths):
        reach.unmeasured = dict.fromkeys((each.path for each in sources), _NOTHING_SEEN) | reach.unmeasured
    if not all_ran:
        reach.unmeasured |= {each.path: _NOT_ALL_RAN for each in sources if each.path not in loaded}
    unmeasured |= {
        s.path: reach.unmeasured[s.path] for (s, _), seen in ran.items() if not seen and s.path in reach.unmeasured
    }
    trials = Trials(checks, reach.passed, clock)
    suspicious = list(_suspicious(sources, flips, trials))
    special = (each for each in suspicious if each.kind == "special_case" and not each.unconfirmed)
    stands = not flips or flips.keys() - {name for each in special for name in each.flips}
    reached = (each for each in sources if mutate and stands and any(ran[each, line] for line in each.statements))
    mutants = (each for source in reached for each in mutants_of(source) if ran[source, each.statement])
    ranked = iter(sorted(mutants, key=lambda each: each.rank))
    chosen = list(islice((each for each in ranked if each.parses), MOST_MUTANTS))
    tried: dict[tuple[Source, Statement], ChangedLine] = {}
    with events.progress(lambda: Progressed(title="strength: trying mutants", done=len(tried), total=len(chosen))):
        for each in chosen:
            tried[each.source, each.statement] = _tried(each, reach, trials, fate_of)
    for each in ranked:
        tried[each.source, each.statement] = _line(each.source, each.statement, ran=True).model_copy(update=_LEFT_OVER)
    missed = defaultdict[tuple[Source, int], list[str]](list)
    for source in (each for each in sources if each.path not in reach.unmeasured):
        for part in (each for each in source.parts if not reach.ran(source, each)):
            missed[source, part.line].append(" ".join(text(part.node).split())[:LONGEST_LINE])
    lines = []
    for (source, statement), seen in ran.items():
        reason = _NO_PROOF if not (mutate and stands) else _NO_GO_MUTANTS if source.is_go else ""
        line = tried.get((source, statement)) or _line(source, statement, ran=seen, reason=reason)
        if seen and (parts := missed[source, statement.line]):
            anchor = line.anchor or _anchors(source).of(statement.line)
            line = line.model_copy(update={"missed_parts": tuple(parts), "anchor": anchor})
        lines += [line] if seen or source.path not in unmeasured else []
    return graded(lines, suspicious, unmeasured)


def _is_own(patch: Patch, path: str) -> bool:
    return bool((inside := patch.inside(path)) and not _TOOLING.search(inside) and not LIKE_A_TEST.search(inside))


def _sources(checks: Checks, paths: Sequence[str], loaded: frozenset[str]) -> tuple[list[Source], dict[str, str]]:
    patch, changed = checks.pool.patch, checks.pool.lines.changed
    paths = [path for path in paths if path in changed and (_is_own(patch, path) or path in loaded)]
    wanted = [path for path in paths if path.endswith(_MEASURED)]
    unmeasured = {
        p: f"Lines of {found[0]} files cannot be measured." for p in paths if (found := _OTHER_CODE.search(p))
    }
    sources, unreadable = read_sources(patch, checks.pool.lines, wanted)
    return sources, unmeasured | unreadable


def _suspicious(sources: Sequence[Source], flips: Mapping[str, Flip], trials: Trials) -> Iterator[Gap]:
    stated = {name: Stated(flip.text) for name, flip in flips.items()}
    for source in (each for each in sources if flips and not each.is_style):
        special = SpecialCases(source)
        suspects: dict[Suspect, list[str]] = {each: list(flips) for each in aware_of_tests(source)}
        for name, values in stated.items():
            for each in special.of(values):
                suspects.setdefault(each, []).append(name)
        for number, (each, names) in enumerate(suspects.items()):
            is_tried = number < _MOST_SUSPECTS
            needing, doubt = trials.failing(names, source.path, each.without) if is_tried else ([], _TOO_MANY_SUSPECTS)
            if needing:
                yield _gap_of(each, {name: flips[name].verdict for name in needing})
            elif doubt:
                yield _gap_of(each, {name: flips[name].verdict for name in names}, doubt)


def _gap_of(suspect: Suspect, flips: Mapping[str, Verdict], doubt: str = "") -> Gap:
    source, line = suspect.source, suspect.line
    message = f"Unconfirmed: it looks as if {suspect.finding}. {doubt}" if doubt else suspect.message
    facts = {"flips": flips, "unconfirmed": doubt}
    return gap(suspect.kind, source.path, line, source.line(line), message, anchor=_anchors(source).of(line), **facts)


def _tried(mutant: Mutant, reach: Reach, trials: Trials, fate_of: FateOf) -> ChangedLine:
    source = mutant.source
    ids = reach.checks_of(source, mutant.statement)
    fate, reason = fate_of(ids, source.path, mutant.content, partial(trials.fate, ids, source.path, mutant.content))
    facts: dict[str, object] = {
        "mutant": mutant.text[:LONGEST_LINE],
        "fate": fate,
        "reason": reason,
        "checks": tuple(ids[:3]) if fate == "survived" else (),
    }
    if fate == "survived":
        facts["anchor"] = _anchors(source).of(mutant.line)
    if mutant.line != mutant.statement.line:
        facts |= {"mutated_line": mutant.line, "mutated_text": source.line(mutant.line)[:LONGEST_LINE]}
    return _line(source, mutant.statement, ran=True).model_copy(update=facts)


def _line(source: Source, statement: Statement, *, ran: bool, reason: str = "") -> ChangedLine:
    code, anchor = source.line(statement.line)[:LONGEST_LINE], "" if ran else _anchors(source).of(statement.line)
    return ChangedLine(path=source.path, line=statement.line, text=code, ran=ran, anchor=anchor, reason=reason)
