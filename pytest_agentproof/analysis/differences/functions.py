"""Comparing changed Python functions, by running variants of the checks that reach them on both sides."""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import filterfalse, islice
from typing import Any

from pytest_agentproof.analysis.differences import pinning
from pytest_agentproof.analysis.differences.changes import ChangedModule
from pytest_agentproof.analysis.differences.examples import names_in
from pytest_agentproof.analysis.differences.findings import KEPT, DifferenceLog
from pytest_agentproof.analysis.differences.gathering import Call, Gathered, module_at
from pytest_agentproof.analysis.differences.neighbours import Hints, interleaved
from pytest_agentproof.analysis.differences.ranking import Intended, Suspect, most_telling
from pytest_agentproof.analysis.differences.snippets import Answer, Host, Snippets, Terms
from pytest_agentproof.analysis.differences.trials import Trial
from pytest_agentproof.analysis.differences.variants import Example, Variants
from pytest_agentproof.interpreter import in_background
from pytest_agentproof.judge.approval import digest
from pytest_agentproof.record.differences import Difference
from pytest_agentproof.record.verdicts import Verdict
from pytest_agentproof.runners.checks import Checks
from pytest_agentproof.runtime.commands import SideError
from pytest_agentproof.runtime.confinement import why_unavailable

_VARIANTS_A_SECOND = 2000
_MOST_OF_AN_EXAMPLE = 600
_TESTS_A_SECOND = 40
_EXAMPLES_A_SECOND = 24
_REPEATS = 5
"""With the first run, a tossed coin then shows as a difference once in 2,000 times."""
_MORE_HASH_SEEDS = range(2, 10)
"""A set of two keeps its order under all ten seeds once in 500 times."""
_HANG_SECONDS = 2.0
_BLIND = "has a fix that a test shows and the search does not see, so it may miss other changes too"
_NOT_RUN = "is called, but no input reached the lines that changed"


class Functions:
    def __init__(
        self, checks: Checks, modules: Sequence[ChangedModule], findings: DifferenceLog, seconds: float
    ) -> None:
        """`seconds` is the CPU time that the variants may take on each side."""
        self._checks, self._patch, self._findings, self._seconds = checks, checks.pool.patch, findings, seconds
        self._modules = {module.path: module for module in modules}
        self._snippets = Snippets(checks, modules)
        self._constants = list(interleaved(*(module.constants(module.functions) for module in modules)))
        self._obstacles: dict[str, str] = {}
        named = {module.path: module_at(self._patch, module.path) for module in modules}
        self.subjects = {(m.path, name): f"{named[m.path]}:{name}" for m in modules for name in m.functions}
        self._edited = {
            f"{path}:{line}": subject
            for (path, name), subject in self.subjects.items()
            for line in self._modules[path].edited_lines(name)
        }
        self._unwatched = [f"{named[m.path]}:{name}" for m in modules for name in m.used_elsewhere][:1]
        """A changed constant that other modules use. No line shows who does, so any example may."""

    @property
    def has_met_a_constant(self) -> bool:
        return any(subject in self._findings.inputs for subject in self._unwatched)

    def compare(
        self, tests: Sequence[str], verdicts: Mapping[str, Verdict], calls: Iterable[Call], hints: Hints
    ) -> None:
        """`tests` are ids, the likeliest first."""
        reason = why_unavailable().removesuffix(".")
        try:
            if not reason:
                chosen = tests[: int(_TESTS_A_SECOND * self._seconds)]
                gathered = Gathered(self._checks, list(self._modules.values()), chosen, calls)
                trials = self._variants(self._originals(gathered, verdicts), gathered, hints)
                # An example whose two runs disagreed may change a fixture.
                self._run(trials, Terms(self._seconds, isolated=frozenset(t.host for t in trials if t.times > 1)))
                self._report(trials, has_fix=Verdict.FIXED in verdicts.values())
        except SideError as error:
            reason = f"It could not be run {error}".removesuffix(".")
        for (path, name), subject in self.subjects.items():
            if subject not in self._findings.inputs:
                is_new = name not in self._modules[path].old.functions
                unseen = self._obstacles.get(subject, "is new" if is_new else "is not called by any passing check")
                self._findings.skip(subject, f"is not called. {reason}" if reason else unseen)

    def _originals(self, gathered: Gathered, verdicts: Mapping[str, Verdict]) -> list[Trial]:
        """Run each example on the patch. Return those that reach the change, with their data written out."""
        twice = {host: [code for code in codes for _ in range(2)] for host, codes in gathered.work.items()}
        answers = defaultdict[tuple[Host, str], list[Answer]](list)
        terms = Terms(self._seconds, _HANG_SECONDS, purpose="survey")
        for host, code, answer in self._snippets.run(self._patch.after, twice, terms) if twice else ():
            answers[host, code].append(answer)
        found: dict[tuple[str, str], Trial] = {}
        first_cases: dict[str, str] = {}
        for (host, code), (first, *again) in answers.items():
            if "stopped" in first:
                self._obstacles |= dict.fromkeys(self._reached(first), str(first["stopped"]))
            elif self._reached(first):
                used = names_in(ast.parse(code))
                given = {name: text for name, text in first["given"].items() if name in used}
                # Cases that differ only in what is now written out share one process.
                is_written_out = used.isdisjoint(set(host.parameters) - {"self", *given})
                case = first_cases.setdefault(host.key, host.case) if is_written_out else host.case
                own = {verdicts[name] for name in host.ids if host.case in name}
                trial = Trial(
                    replace(host, case=case, given=()),
                    "\n".join([*(f"{name} = {text}" for name, text in given.items()), code]),
                    times=1 + any(each.get("seen") != first.get("seen") for each in again),
                    is_pinned=bool(own - {Verdict.HELD}) or (host.key, code) in gathered.pinned,
                    after=[first],
                )
                found.setdefault((host.key, trial.code), trial).is_pinned |= trial.is_pinned
        # A call that nobody wrote is a last resort, for a function that no example of the project's reaches.
        real = [each for each in found.values() if (each.host.key, each.code) not in gathered.made_up]
        reached = {subject for each in real for subject in self._reached(each.after[0])}
        return [each for each in found.values() if each in real or not reached.issuperset(self._reached(each.after[0]))]

    def _variants(self, originals: list[Trial], gathered: Gathered, hints: Hints) -> list[Trial]:
        """Make variants. Examples that take different ways go first, and those nearest to the change get the most."""
        edited = {each: len(self._edited.keys() & each.after[0]["lines"]) for each in originals}
        by_way = defaultdict[object, defaultdict[object, list[Trial]]](lambda: defaultdict(list))
        for each in sorted(originals, key=lambda each: (not each.is_pinned, -edited[each])):
            by_way[tuple(each.after[0]["lines"])][each.host.key].append(each)
        ordered = list(interleaved(*(interleaved(*tests.values()) for tests in by_way.values())))
        inside, outside = filter(edited.get, ordered), filterfalse(edited.get, ordered)
        chosen = islice(interleaved(inside, inside, inside, outside), int(_EXAMPLES_A_SECOND * self._seconds))
        weights = {each: 9 if each.is_pinned else 3 if edited[each] else 1 for each in chosen}
        examples = {each: Example(each.code) for each in originals}
        variants = Variants(list(examples.values()), hints.plus(self._constants), gathered.other_calls)
        trials, constants_of = {(each.host.key, each.code): each for each in originals}, cache(self._constants_of)
        for original, weight in weights.items():
            share = min(_MOST_OF_AN_EXAMPLE, int(_VARIANTS_A_SECOND * self._seconds * weight / sum(weights.values())))
            known, options = gathered.names[original.host.file or original.host.name], original.after[0]["options"]
            near = hints.plus(constants_of(self._reached(original.after[0])[0])).plus(self._constants)
            for code, is_odd in islice(variants.of(examples[original], near, known, options), share):
                variant = Trial(original.host, code, original, original.times, is_odd=is_odd)
                trials.setdefault((original.host.key, code), variant)
        for each in originals:
            each.after.clear()
        return list(trials.values())

    def _constants_of(self, subject: str) -> list[Any]:
        """In a patch to many functions, the constants of the others would crowd out an example's own."""
        places = (place for place, each in self.subjects.items() if each == subject)
        return [value for path, name in places for value in self._modules[path].constants([name])]

    def _run(self, trials: Iterable[Trial], terms: Terms, times: int = 0) -> None:
        """Add both sides' answers. An example runs before its variants, which take turns in case the time runs out."""
        by_code, families = {}, defaultdict[Host, defaultdict[Trial, list[str]]](lambda: defaultdict(list))
        for trial in trials:
            by_code[trial.host, trial.code] = trial
            families[trial.host][trial.original or trial].append(trial.code)
        work = {
            host: [code for code in interleaved(*each.values()) for _ in range(times or by_code[host, code].times)]
            for host, each in families.items()
        }
        if not work:
            return
        on_base = in_background(partial(self._snippets.run, self._patch.before, work, terms))
        try:
            for host, code, answer in self._snippets.run(self._patch.after, work, terms):
                by_code[host, code].after.append(answer)
        finally:
            on_base.exception()
        for host, code, answer in on_base.result():
            by_code[host, code].before.append(answer)

    def _reached(self, answer: Answer) -> list[str]:
        """Return the subjects that it ran on the patch, first those with an edited line, and of those the public."""
        found: dict[str, bool] = {}
        for place in answer.get("lines", ()):
            path, _, line = place.rpartition(":")
            subject = self.subjects[path, self._modules[path].function_at(int(line))]
            found[subject] = found.get(subject, False) or place in self._edited
        ranked = sorted(found, key=lambda subject: (not found[subject], bool(re.search(r"[:.]_(?!_)", subject))))
        return ranked or self._unwatched

    def _report(self, trials: list[Trial], *, has_fix: bool) -> None:
        suspects, counts, stops = list[Suspect](), Counter[str](), Counter[tuple[str, str]]()
        ran, words = set[str](), Hints().plus(self._constants).texts
        for trial in (each for each in trials if each.before and each.after):
            # What ends its process tells of no lines, and what differs has met the change somewhere.
            answers = [*trial.after, *(trial.original.after if trial.original and trial.kind() else ())]
            reached = next(filter(None, map(self._reached, answers)), [])
            if reached and trial.is_valid:
                counts.update(reached)
                ran.update(trial.after[0].get("lines", ()))
                suspects += (
                    [Suspect.of(trial, reached[0], kind, self._edited.keys(), words)] if (kind := trial.kind()) else []
                )
            stops.update((subject, trial.stopped) for subject in reached[:1] if trial.stopped)
        for (subject, reason), times in stops.items():
            self._findings.skip(subject, f"{reason}, for {times:,} inputs")
        intended = Intended(suspects)
        chosen = list(most_telling(suspects, intended))
        self._confirm([each.trial for each in chosen])
        self._add(chosen, intended)
        is_blind, unreached = has_fix and not intended.shown, {*self._edited.values()} - set(map(self._edited.get, ran))
        for subject, inputs in counts.items():  # only now, since a search that broke off has compared nothing
            differs = any(each.subject == subject for each in self._findings.found)
            if doubt := _BLIND if is_blind else _NOT_RUN if subject in unreached and not differs else "":
                self._obstacles[subject] = doubt
                self._findings.skip(subject, doubt)
            # Inputs count only if they could have seen the change. For a constant, only a difference shows that.
            if differs or not (doubt or subject in self._unwatched):
                self._findings.count(subject, inputs)

    def _confirm(self, trials: list[Trial]) -> None:
        """Run each trial again from a fresh start, and under other hash seeds where a set's order may explain it."""
        hosts = frozenset(each.host for each in trials)
        terms = Terms(10 * self._seconds, _HANG_SECONDS, hash_seed=1, isolated=hosts, purpose="confirm")
        hanging, known = [each for each in trials if each.hangs], {each: len(each.after) for each in trials}
        for trial in trials:
            trial.times = 1 if trial in hanging or trial.is_pinned else _REPEATS
        self._run([each for each in trials if each not in hanging[KEPT:]], terms)
        for trial in (each for each in trials if min(len(each.before), len(each.after)) <= known[each]):
            trial.before.clear()  # it was not confirmed
        # Each further seed costs a process, so a new order is followed up only where nothing else has changed.
        has_more = any(each.kind(unordered=True) and each.original for each in trials)
        for seed in _MORE_HASH_SEEDS:
            doubtful = [each for each in trials if each.kind() and not each.kind(unordered=True)]
            for trial in doubtful if has_more else ():
                trial.before.clear()
            self._run([] if has_more else doubtful, replace(terms, hash_seed=seed), times=1)

    def _add(self, suspects: list[Suspect], intended: Intended) -> None:
        shuffled = {each.subject for each in suspects if each.trial.is_shuffled}
        code, causes = [module.changed_code for module in self._modules.values()], [each.cause for each in suspects]
        for suspect in suspects:
            trial, unordered = suspect.trial, suspect.subject in shuffled
            if kind := trial.kind(unordered=unordered):
                before, after = trial.outcomes(unordered=unordered)
                found = Difference(
                    subject=suspect.subject,
                    kind=kind,
                    input=self._patch.mask(trial.shown)[:500],
                    before=before,
                    after=after,
                    detail=self._patch.mask(trial.after[0].get("message") or trial.before[0].get("message", ""))[:200],
                    pinned=trial.is_pinned,
                    like_pinned=not trial.is_pinned and intended.is_resembled_by(suspect),
                    odd=trial.is_odd,
                    cause=digest(suspects[causes.index(suspect.cause)].trial.code),
                    test=pinning.of_trial(trial, kind),
                )
                self._findings.add(found, code)
